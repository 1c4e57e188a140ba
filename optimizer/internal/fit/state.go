package fit

import (
	"math"
	"slices"
)

type status uint8

const (
	// absent is a node that is gone, or not yet added.
	absent status = iota
	open
	// cordoned is by someone else, and draining by the plan.
	cordoned
	draining
)

// room is what is free on a node, in one cache line.
type room struct {
	cpu, memory int64
	pods        int32
	destination bool
	// perCPU and perMemory turn an amount into a share of the node. The shares
	// that are free, and the gap between them, are kept ready for scoring.
	perCPU, perMemory                float64
	cpuShare, memoryShare, imbalance float64
}

func (r *room) add(cpu, memory int64, pods int32) {
	r.cpu, r.memory, r.pods = r.cpu+cpu, r.memory+memory, r.pods+pods
	r.cpuShare, r.memoryShare = float64(float64(r.cpu)*r.perCPU), float64(float64(r.memory)*r.perMemory)
	r.imbalance = math.Abs(r.cpuShare - r.memoryShare)
}

// holds is how many pods of a size there is room for.
func (r *room) holds(size Load) int64 {
	count := int64(r.pods)
	if size.MilliCPU > 0 {
		count = min(count, r.cpu/size.MilliCPU)
	}
	if size.Memory > 0 {
		count = min(count, r.memory/size.Memory)
	}
	return max(0, count)
}

// poolRoom is by how much a pool's open destinations exceed their headroom.
type poolRoom struct {
	cpu, memory int64
	// guarded is true if the pool has any headroom to keep.
	guarded bool
	// received counts the successors that the pool holds.
	received int
}

// state is the cluster part way through a simulation. Every change is
// journalled, so that it can be rewound at no more cost than it took.
type state struct {
	*Model
	where  []nodeID
	status []status
	// open lists the open nodes, in order.
	open  []nodeID
	rooms []room
	// extra is by resource and node, and attachments by driver and node.
	extra       [][]int64
	attachments [][]int32
	poolRooms   []poolRoom
	// guests lists the pods that came to each node, even if they have left again.
	guests   [][]podID
	censuses map[censusKey]*census
	journal  []change

	// cursor is where in open the next search starts.
	cursor int
	// uncounted is how many open nodes are not destinations.
	uncounted int64
	// These are reused from one search to the next.
	gates        []gate
	siblingGates [2]gate
	passed       []nodeID
	losses       []float64
	// work counts the steps taken, and stands in for a clock.
	work int
}

// change is a pod's former node or, if pod is noPod, a node's former status.
type change struct {
	pod    podID
	node   nodeID
	status status
}

const noPod podID = -1

func newState(m *Model) *state {
	s := &state{
		Model: m, where: slices.Repeat([]nodeID{nowhere}, len(m.pods)), status: make([]status, len(m.nodes)),
		rooms: make([]room, len(m.nodes)), attachments: m.freeAttachments(),
		poolRooms: make([]poolRoom, len(m.pools)), guests: make([][]podID, len(m.nodes)), passed: make([]nodeID, len(m.nodes)),
		censuses: map[censusKey]*census{}, losses: make([]float64, len(m.nodes)),
		siblingGates: [2]gate{{counts: make([]int32, len(m.nodes))}, {counts: make([]int32, len(m.nodes))}},
	}
	for _, name := range m.resources.names {
		free := make([]int64, len(m.nodes))
		for n := range free {
			quantity := m.nodes[n].Status.Allocatable[name]
			free[n] = quantity.Value()
		}
		s.extra = append(s.extra, free)
	}
	for i := range m.nodes {
		n, size := &m.nodes[i], m.nodes[i].usage.Allocatable
		s.rooms[i] = room{destination: n.Destination, perCPU: 1 / float64(max(1, size.MilliCPU)), perMemory: 1 / float64(max(1, size.Memory))}
		s.rooms[i].add(size.MilliCPU, size.Memory, int32(min(size.Pods, math.MaxInt32)))
		s.poolRooms[n.pool].guarded = s.poolRooms[n.pool].guarded || n.Headroom > 0
		switch {
		case n.planned:
		case isCordoned(n.Node):
			s.setStatus(nodeID(i), cordoned)
			s.settleResidents(nodeID(i))
		default:
			s.setStatus(nodeID(i), open)
			s.settleResidents(nodeID(i))
		}
		s.journal = s.journal[:0]
	}
	return s
}

func (s *state) settleResidents(n nodeID) {
	for _, id := range s.nodes[n].residents {
		s.move(id, n)
	}
}

// move puts a pod on a node, or nowhere.
func (s *state) move(id podID, to nodeID) {
	s.journal = append(s.journal, change{pod: id, node: s.where[id]})
	if to != nowhere && to != s.pods[id].home {
		s.guests[to] = append(s.guests[to], id)
	}
	s.relocate(id, to)
}

func (s *state) setStatus(n nodeID, to status) {
	s.journal = append(s.journal, change{pod: noPod, node: n, status: s.status[n]})
	s.restate(n, to)
}

// mark names the present moment for rewind. The snapshot's own is 0.
func (s *state) mark() int { return len(s.journal) }

func (s *state) rewind(mark int) {
	for _, c := range slices.Backward(s.journal[mark:]) {
		if c.pod == noPod {
			s.restate(c.node, c.status)
			continue
		}
		if n := s.where[c.pod]; n != nowhere && n != s.pods[c.pod].home {
			s.guests[n] = s.guests[n][:len(s.guests[n])-1]
		}
		s.relocate(c.pod, c.node)
	}
	s.journal = s.journal[:mark]
}

func (s *state) relocate(id podID, to nodeID) {
	from := s.where[id]
	s.where[id] = nowhere
	if from != nowhere {
		s.charge(id, from, -1)
	}
	if to != nowhere {
		s.charge(id, to, 1)
	}
	s.where[id] = to
}

// charge books a pod, which is nowhere meanwhile, on a node (1) or off it (-1).
func (s *state) charge(id podID, n nodeID, sign int64) {
	p, r, pool := &s.pods[id], &s.rooms[n], &s.poolRooms[s.nodes[n].pool]
	d := p.demandOn(n)
	cpu, memory := sign*d.MilliCPU, sign*d.Memory
	r.add(-cpu, -memory, -int32(sign))
	if r.destination && s.status[n] == open {
		pool.cpu -= cpu
		pool.memory -= memory
	}
	if p.home != nowhere && p.home != n {
		pool.received += int(sign)
	}
	for _, a := range d.extra {
		s.extra[a.resource][n] -= sign * a.value
	}
	for _, c := range p.censuses {
		c.add(p, n, int32(sign))
	}
	if p.storage == nil {
		return
	}
	for _, volume := range p.storage.attaches {
		if !s.isAttached(volume, n) {
			s.attachments[volume.driver][n] -= int32(sign)
		}
	}
}

func (p *pod) demandOn(n nodeID) *demand {
	if n == p.home {
		return p.holds
	}
	return p.class.asks
}

func (s *state) isAttached(volume *attachable, n nodeID) bool {
	return slices.ContainsFunc(volume.users, func(user podID) bool { return s.where[user] == n })
}

func (s *state) restate(id nodeID, to status) {
	wasOpen := s.status[id] == open
	s.status[id] = to
	if wasOpen == (to == open) {
		return
	}
	at, _ := slices.BinarySearch(s.open, id)
	sign := int64(1)
	if wasOpen {
		s.open, sign = slices.Delete(s.open, at, at+1), -1
	} else {
		s.open = slices.Insert(s.open, at, id)
	}
	if n, r := &s.nodes[id], &s.rooms[id]; r.destination {
		kept := func(size int64) int64 { return int64(n.Headroom * float64(size)) }
		pool := &s.poolRooms[n.pool]
		pool.cpu += sign * (r.cpu - kept(n.usage.Allocatable.MilliCPU))
		pool.memory += sign * (r.memory - kept(n.usage.Allocatable.Memory))
	} else {
		s.uncounted += sign
	}
}

// lacks reports whether the pool would be short of its headroom with the load added.
func (p *poolRoom) lacks(load Load) bool {
	return p.guarded && (p.cpu < load.MilliCPU || p.memory < load.Memory)
}
