package fit

import (
	"math"
	"slices"
)

// query is the search for one pod's place, as the cluster stands.
type query struct {
	*state
	id       podID
	pod      *pod
	asks     *demand
	verdicts []reason
	gates    []gate
	// cpu and memory are the least that must be free. A pod that asks for none
	// fits even a node that is overcommitted.
	cpu, memory float64
	// intricate is true if more than CPU, memory and the node filter matter.
	intricate bool
}

func (s *state) ask(id podID) query {
	p := &s.pods[id]
	s.prepare(p.class)
	s.prepareStorage(p.storage)
	q := query{state: s, id: id, pod: p, asks: p.class.asks, verdicts: p.class.filter.verdicts, gates: s.raiseGates(id)}
	q.cpu, q.memory = leastFree(q.asks.MilliCPU), leastFree(q.asks.Memory)
	q.intricate = len(q.gates) > 0 || len(q.asks.extra) > 0 || p.storage != nil
	return q
}

func leastFree(request int64) float64 {
	if request == 0 {
		return math.Inf(-1)
	}
	return float64(request)
}

// verdict gives the first reason against a node, its cordon aside.
func (q *query) verdict(n nodeID) reason {
	found := q.verdicts[n]
	if r := &q.rooms[n]; r.cpu < q.cpu || r.memory < q.memory || r.pods < 1 {
		found = first(found, noRoom)
	}
	if q.intricate {
		found = first(found, q.intricateVerdict(n))
	}
	return found
}

func (q *query) intricateVerdict(n nodeID) reason {
	found := admitted
	for i := range q.gates {
		found = first(found, q.gates[i].verdict(n))
	}
	for _, a := range q.asks.extra {
		if q.extra[a.resource][n] < a.value {
			found = first(found, noRoom)
		}
	}
	if storage := q.pod.storage; storage != nil {
		found = first(found, storage.verdict(n))
		if slices.ContainsFunc(storage.attaches, func(v *attachable) bool { return q.exceedsAttachments(v.driver, n) }) {
			found = first(found, tooManyVolumes)
		}
	}
	return found
}

func (q *query) exceedsAttachments(driver int, n nodeID) bool {
	attaches, free := q.pod.storage.attaches, q.attachments[driver][n]
	if int(free) >= len(attaches) {
		return false
	}
	var added int32
	for _, volume := range attaches {
		if volume.driver == driver && !q.isAttached(volume, n) {
			added++
		}
	}
	return added > 0 && added > free
}

// choice is the result of a search.
type choice struct {
	// node is nowhere unless some destination has room.
	node nodeID
	// slots is how many such pods the destinations could take, counted no
	// further than the scheduler's margin.
	slots int
}

// choose picks a node as the scheduler does: the best of the first so many
// that pass. The spared node, if any, is exempt from its pool's headroom.
func (q *query) choose(by *scheduler, spared nodeID) choice {
	var (
		open, rooms, verdicts = q.open, q.rooms, q.verdicts
		cpu, memory           = float64(q.asks.MilliCPU), float64(q.asks.Memory)
		bonus                 = q.pod.class.filter.bonus
		weights               = by.weightsFor(q.pod.class)
		noise                 = by.nextNoise()
		guarded               = by.keepsHeadroom && slices.ContainsFunc(q.poolRooms, func(p poolRoom) bool { return p.lacks(q.asks.Load) })
		found                 = choice{node: nowhere}
		best                  = math.Inf(-1)
		at, seen, passed      = q.cursor, 0, 0
	)
	for ; seen < len(open) && passed < by.sample; seen, at = seen+1, at+1 {
		if at >= len(open) {
			at = 0
		}
		n := open[at]
		r := &rooms[n]
		if r.cpu < q.cpu || r.memory < q.memory || r.pods < 1 || verdicts[n] != admitted ||
			q.intricate && q.intricateVerdict(n) != admitted ||
			guarded && n != spared && q.poolRooms[q.nodes[n].pool].lacks(q.asks.Load) {
			continue
		}
		if r.destination {
			passed++
			if found.slots <= by.margin {
				found.slots += int(min(float64(r.pods), max(r.cpu, 1)/max(cpu, 0), max(r.memory, 1)/max(memory, 0)))
			}
		} else if !by.strays {
			continue
		}
		score := weights.score(r, cpu, memory) + float64(by.noise*noise[n%noiseSpan])
		if bonus != nil {
			score += bonus[n]
		}
		if score > best {
			best, found.node = score, n
		}
	}
	q.cursor = at
	q.work += seen + searchOverhead
	if passed == 0 {
		found.node = nowhere
	}
	return found
}

// searchOverhead is the work of a search and a move, beyond looking at nodes.
const searchOverhead = 20

// comesBack counts the nodes under drain on which the scheduler may put a pod
// that tolerates the cordon.
func (q *query) comesBack() int {
	count := 0
	if q.pod.class.filter.toleratesCordon && q.pod.home != nowhere {
		for n, status := range q.status {
			if status == draining && q.verdict(nodeID(n)) == admitted {
				count++
			}
		}
	}
	return count
}
