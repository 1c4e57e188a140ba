package fit

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// siblings is the scheduler's liking for nodes and zones that hold few replicas
// of a pod's workload. It outweighs the scores for resources, and so sends pods
// to nodes that are nearly full.
type siblings struct {
	byNode, byZone rule
	// slack is added to every node's count, and weakens the differences.
	slack int32
}

const (
	spreadPoints = 200
	// defaultSlack comes from the default constraints' maxSkew of 3 and 5.
	defaultSlack = 6
)

// siblingsOf takes a pod's own soft rules to be about its replicas, as most are.
func (m *Model) siblingsOf(c *class) *siblings {
	spec := &c.sample.Spec
	soft := func(c corev1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable == corev1.ScheduleAnyway }
	asked := slices.ContainsFunc(spec.TopologySpreadConstraints, soft) || spec.Affinity != nil && spec.Affinity.PodAntiAffinity != nil &&
		len(spec.Affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0
	if len(c.pods) < 2 || !asked && len(spec.TopologySpreadConstraints) > 0 {
		return nil
	}
	s := &siblings{
		byNode: rule{pods: c.pods, topology: m.relations.perNode, self: true},
		byZone: rule{pods: c.pods, topology: m.topology(corev1.LabelTopologyZone), self: true},
	}
	if !asked {
		s.slack = defaultSlack
	}
	return s
}

// crowding gives, for each of the nodes, the points that it loses for the
// replicas that are there already.
func (q *query) crowding(nodes []nodeID) []float64 {
	s := q.pod.class.siblings
	if s == nil {
		return nil
	}
	byNode, byZone := &q.siblingGates[0], &q.siblingGates[1]
	q.raise(byNode, &s.byNode, q.id)
	q.raise(byZone, &s.byZone, q.id)
	// The weights are rounded, as the logarithm may differ between processors.
	weight := func(domains int) int32 { return int32(math.Round(16 * math.Log(float64(domains+2)))) }
	perNode, perZone, slack := weight(len(nodes)), weight(min(len(nodes), s.byZone.topology.count)), 16*s.slack
	losses, most := q.losses[:len(nodes)], int32(1)
	for i, n := range nodes {
		loss := slack + perNode*byNode.counts[n]
		if zone := byZone.domains[n]; zone >= 0 {
			loss += perZone * byZone.counts[zone]
		}
		losses[i], most = float64(loss), max(most, loss)
	}
	scale := spreadPoints / float64(most)
	for i := range losses {
		losses[i] *= scale
	}
	return losses
}
