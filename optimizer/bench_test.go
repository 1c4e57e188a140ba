package optimizer

import (
	"fmt"
	"testing"
	"time"

	"github.com/node-optimizer/node-optimizer/cluster"
)

// BenchmarkPlan plans 5,000 nodes and 150,000 pods: with one node a run, where
// most of the work is to explain the nodes that stay, and for 20 named nodes.
func BenchmarkPlan(b *testing.B) {
	const nodes = 5000
	s := newScene()
	for i := range nodes {
		s.addNode(fmt.Sprintf("n%04d", i), fmt.Sprint("p", i%4), fmt.Sprint("z", i%3), 4<<(i%4/2))
	}
	for i := range 3 * nodes {
		homes := make([]string, 10)
		for j := range homes {
			homes[j] = s.Nodes[(i*7+j*j*131)%nodes].Name
		}
		name := fmt.Sprint("app", i)
		s.addDeployment(name, int64(20+i%90), homes...)
		if i%4 == 0 {
			s.addBudget(name, name, 10, 9)
		}
	}
	s.pool("p1").Capacity = cluster.Spot
	s.addPrice("type-4", cluster.OnDemand, 0.2)
	s.addPrice("type-4", cluster.Spot, 0.1)
	s.addPrice("type-8", cluster.OnDemand, 0.4)
	s.policy.MaxAge = time.Hour
	for _, reason := range []Reason{Underused, Old, Cheaper} {
		b.Run(string(reason), func(b *testing.B) {
			s.policy.Reasons = []Reason{reason}
			for b.Loop() {
				if len(s.choose().Actions) != 1 {
					b.Fatal("no node was chosen")
				}
			}
		})
	}
	var names []string
	for _, node := range s.Nodes[:20] {
		names = append(names, node.Name)
	}
	for _, operation := range []cluster.Operation{cluster.Reboot, cluster.Replace} {
		b.Run(string(operation)+"-20", func(b *testing.B) {
			for b.Loop() {
				if len(s.named(operation, names...).Actions) != len(names) {
					b.Fatal("a node was refused")
				}
			}
		})
	}
}
