// Command week simulates a week of runs on the fake cloud's model and a virtual
// clock, and prints what each strategy costs. docs/policy.md describes the method.
package main

import (
	"fmt"
	"time"

	"github.com/node-optimizer/node-optimizer/test/fakecloud"
)

const (
	week     = 7 * 24 * time.Hour
	interval = 30 * time.Minute
)

// figures is what a week came to.
type figures struct {
	cost float64
	// moves counts the pods that were evicted or lost with their VM.
	moves int
	// expired counts the VMs that the cloud ended at 24 hours.
	expired int
	// removals counts the VMs that left their pool, and undone those after which
	// the autoscaler added one within the hour.
	removals, undone int
	// pendingMinutes sums the time that pods spent without a node.
	pendingMinutes int
}

func simulate(load load, s strategy) figures {
	w := newWorld(load)
	act := s.start(w)
	for next := start.Add(interval); w.now.Before(start.Add(week)); w.tick() {
		if !w.now.Before(next) {
			next = next.Add(interval)
			act()
		}
	}
	for _, ending := range w.cloud.Endings() {
		if ending.Cause == fakecloud.Expired {
			w.expired++
		}
	}
	return w.figures
}

func main() {
	fmt.Println("| Load | Strategy | Cost, USD | Pod moves | Forced preemptions | Removals | Undone within the hour | Pending pod-minutes |")
	fmt.Println("|---|---|--:|--:|--:|--:|--:|--:|")
	for _, load := range []load{daily, steady, full} {
		for _, s := range append(rivals, ours) {
			f := simulate(load, s)
			fmt.Printf("| %s | %s | %.2f | %d | %d | %d | %d | %d |\n", load.name, s.name, f.cost, f.moves, f.expired, f.removals, f.undone, f.pendingMinutes)
		}
	}
}
