package main

import (
	"slices"
	"time"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/test/fakecloud"
)

// scaleUp adds VMs for the Pending pods that those on their way will not hold: preemptible ones where it can.
func (w *world) scaleUp() {
	if !slices.ContainsFunc(w.apps, func(a *app) bool { return a.pending() > 0 }) {
		return
	}
	var coming []*node
	expect := func(vm fakecloud.VM) {
		n := w.cloud.Node(vm)
		coming = append(coming, &node{Node: n, vm: vm, room: n.Status.Allocatable.Cpu().MilliValue() - daemonMilliCPU})
	}
	for _, vm := range w.cloud.VMs("") {
		if vm.State == cluster.VMStarting && !w.cannotStart(vm) {
			expect(vm)
		}
	}
	for _, a := range w.apps {
		for range a.pending() {
			if emptiest(coming, a) == nil {
				expect(w.grow(a))
			}
			emptiest(coming, a).used += a.milliCPU
		}
	}
}

func (w *world) grow(a *app) fakecloud.VM {
	pool := preemptiblePool
	if a.onDemand || w.soldOut() {
		pool = onDemandPool
	}
	vm, err := w.cloud.Grow(pool, "")
	must(err)
	w.recentRemovals = slices.DeleteFunc(w.recentRemovals, func(at time.Time) bool { return w.now.Sub(at) > time.Hour })
	if len(w.recentRemovals) > 0 {
		w.undone, w.recentRemovals = w.undone+1, w.recentRemovals[1:]
	}
	return vm
}

// scaleDown removes one node that has been unneeded for a while.
func (w *world) scaleDown() {
	for _, n := range w.nodes {
		light := float64(n.used) < w.scaleDownBelow*float64(n.room) && w.fitsElsewhere(n)
		if n.pods > 0 && !light || n.Annotations[cluster.AnnotationScaleDownDisabled] != "" {
			n.needed = w.now
		}
	}
	for _, n := range w.nodes {
		if w.now.Sub(n.needed) >= unneededFor && w.cloud.Size(n.vm.Pool) > 1 {
			w.evict(n)
			w.remove(n)
			w.reconcile()
			return
		}
	}
}

func (w *world) fitsElsewhere(leaving *node) bool {
	var others []*node
	for _, n := range w.nodes {
		if n != leaving {
			others = append(others, new(*n))
		}
	}
	for _, a := range w.apps {
		for _, pod := range a.pods {
			if pod.Spec.NodeName != leaving.Name {
				continue
			}
			to := emptiest(others, a)
			if to == nil {
				return false
			}
			to.used += a.milliCPU
		}
	}
	return true
}
