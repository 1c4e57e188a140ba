package fit

// census keeps count, by node, of a set of pods that outnumbers the nodes, so
// that placing one replica of a huge workload need not visit all the others.
type census struct {
	counts []int32
	// living leaves out terminating pods, as a spread constraint does.
	living bool
}

type censusKey struct {
	pods   sliceKey[podID]
	living bool
}

func (s *state) censusOf(r *rule) *census {
	key := censusKey{keyOfSlice(r.pods), r.spread != nil}
	return cached(s.censuses, key, func() *census {
		c := &census{counts: make([]int32, len(s.nodes)), living: key.living}
		for _, id := range r.pods {
			p := &s.pods[id]
			p.censuses = append(p.censuses, c)
			if n := s.where[id]; n != nowhere {
				c.add(p, n, 1)
			}
		}
		return c
	})
}

func (c *census) add(p *pod, n nodeID, count int32) {
	if !c.living || !p.terminatesOn(n) {
		c.counts[n] += count
	}
}

func (p *pod) terminatesOn(n nodeID) bool { return p.terminating && n == p.home }
