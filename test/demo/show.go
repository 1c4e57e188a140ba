package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"text/tabwriter"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/test/sandbox"
)

func (d *demo) heading(text string) { fmt.Fprintf(d.out, "\n=== %s\n\n", text) }

// showNodes reads the API server and the cloud, so that it owes nothing to node-optimizer's own account.
func (d *demo) showNodes(ctx context.Context, title string) error {
	nodes, err := d.box.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	pods, err := d.box.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	count, cpu := map[string]int{}, map[string]int64{}
	for _, pod := range pods.Items {
		if cluster.RoleOf(&pod) != cluster.RoleFinished {
			requests := resourcehelper.PodRequests(&pod, resourcehelper.PodResourcesOptions{})
			count[pod.Spec.NodeName]++
			cpu[pod.Spec.NodeName] += requests.Cpu().MilliValue()
		}
	}
	d.heading(fmt.Sprintf("%s: %d", title, len(nodes.Items)))
	table := tabwriter.NewWriter(d.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NODE\tPOOL\tVM AGE\tPODS\tCPU REQUESTED")
	for _, node := range nodes.Items {
		vm, _ := d.cloud.VM(node.Name)
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%d%%\n", node.Name, vm.Pool, duration.ShortHumanDuration(time.Since(vm.Started)),
			count[node.Name], 100*cpu[node.Name]/node.Status.Allocatable.Cpu().MilliValue())
	}
	return table.Flush()
}

func (d *demo) showWorkloads(report *sandbox.Report) {
	d.heading("Ready pods, as a watch on the API server saw them")
	table := tabwriter.NewWriter(d.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "WORKLOAD\tBEFORE\tLOWEST\tAFTER\tGAP")
	for _, name := range slices.Sorted(maps.Keys(report.Workloads)) {
		w := report.Workloads[name]
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%s\n", name, w.First, w.Lowest, w.Last, w.Gap.Round(time.Millisecond))
	}
	_ = table.Flush()
}
