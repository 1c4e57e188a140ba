package fit

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/node-optimizer/node-optimizer/test/bench/synthetic"
)

func TestHold(t *testing.T) {
	for _, size := range strings.Fields(os.Getenv("N")) {
		nodes, _ := strconv.Atoi(size)
		for _, shape := range synthetic.Shapes {
			seeds := max(2, 400/nodes)
			var worth, fill float64
			bad, bad2, plans, moves, work, pods := 0, 0, 0, 0, 0, 0
			for seed := range seeds {
				g, _ := synthetic.Generate(shape, nodes, uint64(seed+1))
				m := New(&g.Snapshot, func(n *corev1.Node) Traits { return Traits{Destination: true} })
				var total, used float64
				for _, n := range m.nodes {
					total += float64(n.usage.Allocatable.MilliCPU)
					used += float64(n.usage.Requested.MilliCPU)
				}
				fill += used / total
				pods += len(m.pods)
				var class Class
				for _, n := range m.nodes {
					e := Evacuation{Node: n.Name}
					for _, id := range n.residents {
						if !m.pods[id].daemon {
							e.Movers = append(e.Movers, Mover{Pod: m.pods[id].Pod})
						}
					}
					class.Candidates = append(class.Candidates, &Candidate{Evacuations: []Evacuation{e}, Worth: 100 * float64(n.usage.Allocatable.MilliCPU) / total})
				}
				out := m.Select([]Class{class}, nil)
				work += m.state.work
				var plan []*job
				for _, d := range out.Drains {
					worth += d.Candidate.Worth
					j := m.newJob(d.Candidate)
					for i, mv := range d.Moves {
						j.drains[0].movers[i] = mover{id: m.podIDs[mv.Pod]}
					}
					plan = append(plan, j)
				}
				moves += movesOf(plan)
				was := bad
				for i := range 50 {
					r := rigorFor(movesOf(plan), len(m.nodes))
					r.small = false
					tr := trial{state: m.state, by: r.scheduler(1000 + i)}
					tr.by.noise, tr.by.spreads, tr.by.margin, tr.by.strict = 8, true, 0, true
					if i%2 == 1 {
						tr.by.noise = 60
					}
					if len(tr.run(plan, false)) > 0 {
						if i%2 == 1 {
							bad2++
						} else {
							bad++
						}
					}
				}
				if bad > was {
					plans++
				}
			}
			fmt.Printf("%s-%d pods %d fill %.2f freed %.1f moves %d work %dM  bad %d (plans %d) harsh %d of %d\n", shape, nodes, pods/seeds, fill/float64(seeds), worth/float64(seeds), moves/seeds, work/seeds/1e6, bad, plans, bad2, 25*seeds)
		}
	}
}
