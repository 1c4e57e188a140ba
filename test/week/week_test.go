package main

import "testing"

func TestDailyLoadCostsLeastWithNoForcedPreemption(t *testing.T) {
	got := simulate(daily, ours)
	if got.expired > 0 {
		t.Errorf("%d VMs reached their 24-hour limit", got.expired)
	}
	for _, rival := range rivals {
		if theirs := simulate(daily, rival); theirs.cost <= got.cost {
			t.Errorf("%s costs %.2f, and we cost %.2f", rival.name, theirs.cost, got.cost)
		}
	}
}

func TestNoRemovalIsUndoneAtSteadyLoad(t *testing.T) {
	if got := simulate(steady, ours); got.removals == 0 || got.undone > 0 || got.expired > 0 {
		t.Errorf("want some removals, none undone and no VM expired; got %+v", got)
	}
}
