// Package limits keeps count of what a plan takes from each pool, group and
// zone, and says when one more change would pass a limit.
package limits

import (
	"fmt"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/optimizer/internal/index"
	"github.com/node-optimizer/node-optimizer/optimizer/internal/keep"
)

// Change is work on one or more nodes of one group and zone.
type Change struct {
	Nodes []*index.Node
	// Shrinks is true if the nodes' group ends up smaller.
	Shrinks bool
	// Like is set if a node like this one is added first.
	Like *index.Node
}

// Bounds are the policy's limits, in nodes.
type Bounds struct {
	PerRun  int
	PerPool map[*index.Pool]int
	PerZone map[string]int
	// PoolFloor is a minimum on top of the cloud's own.
	PoolFloor map[*index.Pool]int
	// CapacityFloor is the least count of serving nodes of a capacity.
	CapacityFloor map[cluster.Capacity]int
}

// Ledger counts the changes that are taken.
type Ledger struct {
	Bounds
	serving map[cluster.Capacity]int
	inZone  map[*cluster.Group]map[string]int
	// touched counts the nodes worked on, lost those removed and gained those
	// added, each by pool, group, zone, capacity and so on. Losses and gains never
	// offset each other, since either change may be given up in mid-run.
	touched, lost, gained map[any]int
}

type (
	wholeRun     struct{}
	controlPlane struct{}
	groupZone    struct {
		group *cluster.Group
		zone  string
	}
)

// New starts an empty ledger.
func New(c *index.Cluster, bounds Bounds) *Ledger {
	l := &Ledger{
		Bounds: bounds, serving: map[cluster.Capacity]int{}, inZone: map[*cluster.Group]map[string]int{},
		touched: map[any]int{}, lost: map[any]int{}, gained: map[any]int{},
	}
	for capacity := range bounds.CapacityFloor {
		l.serving[capacity] = c.Serving(capacity)
	}
	for _, pool := range c.Pools {
		for g := range pool.Groups {
			if group := &pool.Groups[g]; group.Rebalances {
				l.inZone[group] = map[string]int{}
				for _, zone := range group.Zones {
					l.inZone[group][zone] = 0
				}
				for _, vm := range group.VMs {
					if vm.State == cluster.VMRunning || vm.State == cluster.VMStarting {
						l.inZone[group][vm.Zone]++
					}
				}
			}
		}
	}
	return l
}

// Book records a change, or with a sign of -1 takes it back.
func (l *Ledger) Book(c Change, sign int) {
	for _, node := range c.Nodes {
		count(l.touched, sign, wholeRun{}, node.Pool, node.Zone)
		if cluster.IsControlPlane(node.Node) {
			count(l.touched, sign, controlPlane{})
		}
		if c.Shrinks {
			count(l.lost, sign, node.Pool, node.Group, node.Capacity, groupZone{node.Group, node.Zone})
		}
	}
	if c.Like != nil && c.Shrinks {
		count(l.gained, sign, c.Like.Pool, c.Like.Group, groupZone{c.Like.Group, c.Like.Zone})
	}
}

func count(counts map[any]int, sign int, keys ...any) {
	for _, key := range keys {
		counts[key] += sign
	}
}

// Breach is a limit that a change would pass. Its words are made only on demand.
type Breach struct {
	Code   keep.Code
	format string
	name   string
	limit  int
}

// Blocker words the breach.
func (b Breach) Blocker(object string) keep.Blocker {
	return keep.Blocker{Code: b.Code, Object: object, Message: fmt.Sprintf(b.format, b.name, b.limit)}
}

// Breaches lists the limits that the change would pass, on top of those taken.
func (l *Ledger) Breaches(c Change) []Breach {
	var found []Breach
	check := func(passed bool, code keep.Code, format, name string, limit int) {
		if passed {
			found = append(found, Breach{code, format, name, limit})
		}
	}
	node, n := c.Nodes[0], len(c.Nodes)
	pool, group := node.Pool, node.Group
	const capped = "the limit for %s is reached (%d)"
	check(l.touched[wholeRun{}]+n > l.PerRun, keep.CapReached, capped, "one run", l.PerRun)
	check(l.touched[pool]+n > l.PerPool[pool], keep.CapReached, "the limit for pool %s is reached (%d)", pool.Name, l.PerPool[pool])
	check(l.touched[node.Zone]+n > l.PerZone[node.Zone], keep.CapReached, "the limit for zone %s is reached (%d)", node.Zone, l.PerZone[node.Zone])
	check(l.touched[controlPlane{}] > 0 && cluster.IsControlPlane(node.Node), keep.CapReached, capped, "control-plane nodes", 1)

	if c.Shrinks && group != nil {
		floor := max(pool.Min, l.PoolFloor[pool])
		belowPool := pool.Size()-l.lost[pool]-n < floor
		check(belowPool, keep.PoolMinimum, "pool %s would fall below its minimum of %d", pool.Name, floor)
		check(!belowPool && group.Size-l.lost[group]-n < group.Min, keep.PoolMinimum,
			"the node's group in pool %s would fall below its minimum of %d", pool.Name, group.Min)
		fullest := l.fullestOtherZone(node)
		check(l.inZone[group] != nil && l.inZone[group][node.Zone]-l.lost[groupZone{group, node.Zone}]-n < fullest-1, keep.ZoneBalance,
			"zone %s would fall two behind another that has %d, and the cloud would end a VM to even them out", node.Zone, fullest)
	}
	if floor := l.CapacityFloor[node.Capacity]; c.Shrinks && floor > 0 {
		left := l.serving[node.Capacity] - l.lost[node.Capacity] - n
		if c.Like != nil && c.Like.Capacity == node.Capacity {
			left++
		}
		check(left < floor, keep.CapacityFloor, "the %s nodes would fall below their floor of %d", string(node.Capacity), floor)
	}
	if like := c.Like; like != nil && like.Group != nil {
		const full = "a new node must come first, and pool %s is at its maximum of %d"
		abovePool := like.Pool.Max > 0 && like.Pool.Size()+l.gained[like.Pool] >= like.Pool.Max
		check(abovePool, keep.PoolMaximum, full, like.Pool.Name, like.Pool.Max)
		check(!abovePool && like.Group.Max > 0 && like.Group.Size+l.gained[like.Group] >= like.Group.Max,
			keep.PoolMaximum, full, like.Pool.Name, like.Group.Max)
		check(c.Shrinks && !l.GrowsEvenly(like), keep.ZoneBalance,
			"a new node would put zone %s %d ahead of another, and the cloud would end a VM to even them out", like.Zone, 2)
	}
	return found
}

// GrowsEvenly reports whether one more node like this one leaves the cloud nothing to rebalance.
func (l *Ledger) GrowsEvenly(like *index.Node) bool {
	sizes := l.inZone[like.Group]
	for zone, size := range sizes {
		if zone != like.Zone && sizes[like.Zone]+l.gained[groupZone{like.Group, like.Zone}] > size {
			return false
		}
	}
	return true
}

// fullestOtherZone does not count on removals from other zones, since any of them may be given up in mid-run.
func (l *Ledger) fullestOtherZone(node *index.Node) int {
	fullest := 0
	for zone, size := range l.inZone[node.Group] {
		if zone != node.Zone {
			fullest = max(fullest, size)
		}
	}
	return fullest
}
