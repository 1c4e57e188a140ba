package fit

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
)

// waiting is a Pending pod.
type waiting struct {
	id podID
	// expected is where it would land if no plan ran, or nowhere.
	expected nodeID
	// nominated is true if the scheduler is making room for it there.
	nominated bool
}

// queued reports whether the scheduler is looking for a place for the pod.
func queued(p *corev1.Pod) bool {
	return p.Spec.NodeName == "" && p.DeletionTimestamp == nil && len(p.Spec.SchedulingGates) == 0
}

// queuePending leaves the state at rest: each Pending pod is where it is expected.
func (m *Model) queuePending() {
	for id := range m.pods {
		if p := &m.pods[id]; p.home == nowhere {
			w := waiting{id: podID(id), expected: nowhere}
			if n, known := m.nodeIDs[p.Status.NominatedNodeName]; known {
				w.expected, w.nominated = n, true
			}
			m.pending = append(m.pending, w)
		}
	}
	slices.SortStableFunc(m.pending, func(a, b waiting) int {
		podA, podB := m.pods[a.id].Pod, m.pods[b.id].Pod
		return cmp.Or(compareBools(b.nominated, a.nominated),
			cmp.Compare(scheduling.PodPriority(podB), scheduling.PodPriority(podA)),
			podA.CreationTimestamp.Compare(podB.CreationTimestamp.Time))
	})
	by := rigorFor(0, len(m.nodes)).scheduler(0)
	by.keepsHeadroom = false
	for i := range m.pending {
		w := &m.pending[i]
		if !w.nominated {
			q := m.state.ask(w.id)
			w.expected = q.choose(by, nowhere).node
		}
		m.state.move(w.id, w.expected)
	}
}

// rest puts the state back as queuePending left it.
func (s *state) rest() {
	s.rewind(0)
	s.cursor = 0
	for _, w := range s.pending {
		s.move(w.id, w.expected)
	}
}

// admitPending lets the Pending pods take their room. It gives those that had
// a place on a node which is now to be drained, and have none without it.
func (s *state) admitPending(by *scheduler) (stranded []waiting) {
	keepsHeadroom := by.keepsHeadroom
	by.keepsHeadroom = false
	for _, w := range s.pending {
		if w.expected == nowhere {
			continue
		}
		displaced := s.status[w.expected] == draining
		if w.nominated && !displaced {
			s.move(w.id, w.expected)
			continue
		}
		q := s.ask(w.id)
		if to := q.choose(by, nowhere).node; to != nowhere {
			s.move(w.id, to)
		} else if displaced && !s.pods[w.id].daemon {
			stranded = append(stranded, w)
		}
	}
	by.keepsHeadroom = keepsHeadroom
	return stranded
}

// openNode makes a node schedulable. Pods that were waiting for room get there first.
func (s *state) openNode(n nodeID) {
	s.setStatus(n, open)
	for _, w := range s.pending {
		if s.where[w.id] != nowhere {
			continue
		}
		if q := s.ask(w.id); q.verdict(n) == admitted {
			s.move(w.id, n)
		}
	}
}

// PoolsFor lists, sorted, the pools in which a Pending pod could run on a node
// that held only its daemons.
func (m *Model) PoolsFor(pod *corev1.Pod) []string {
	id, known := m.podIDs[pod]
	if !known {
		return nil
	}
	p := &m.pods[id]
	m.prepare(p.class)
	m.prepareStorage(p.storage)
	var pools []string
	suits := make([]bool, len(m.pools))
	for i := range m.nodes {
		n := &m.nodes[i]
		if suits[n.pool] || p.class.filter.verdicts[i] != admitted || p.storage != nil && p.storage.verdict(nodeID(i)) != admitted {
			continue
		}
		if m.holdsBesideDaemons(n, p.class.asks) {
			suits[n.pool], pools = true, append(pools, n.Pool)
		}
	}
	slices.Sort(pools)
	return pools
}

func (m *Model) holdsBesideDaemons(n *node, d *demand) bool {
	size, daemons := n.usage.Allocatable, n.usage.Daemons
	if d.MilliCPU > size.MilliCPU-daemons.MilliCPU || d.Memory > size.Memory-daemons.Memory || daemons.Pods >= size.Pods {
		return false
	}
	return !slices.ContainsFunc(d.extra, func(a amount) bool {
		quantity := n.Status.Allocatable[m.resources.names[a.resource]]
		return a.value > quantity.Value()
	})
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}
