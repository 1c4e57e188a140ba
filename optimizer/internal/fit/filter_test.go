package fit_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/node-optimizer/node-optimizer/test/bench/synthetic"
)

func TestResources(t *testing.T) {
	withInit := func(policy *corev1.ContainerRestartPolicy) func(*fixture) {
		return func(f *fixture) {
			f.pod("filler", "other", 2500)
			f.web.Spec.InitContainers = []corev1.Container{synthetic.Container("first", synthetic.Size(1000, 0))}
			f.web.Spec.InitContainers[0].RestartPolicy = policy
		}
	}
	holding := func(pod *corev1.Pod, milliCPU int) {
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main", Resources: &corev1.ResourceRequirements{Requests: synthetic.Size(milliCPU, 64)}}}
	}
	shrunk := func(f *fixture) {
		f.owned().Containers = []corev1.Container{synthetic.Container("main", synthetic.Size(5000, 64))}
	}
	runRemovals(t, []removalCase{
		{"exactly enough", "", func(f *fixture) { f.pod("filler", "other", 3000) }},
		{"a millicore short", "0/2 nodes are available: 1 Insufficient cpu, 1 node(s) were unschedulable", func(f *fixture) { f.pod("filler", "other", 3001) }},
		{"memory", "Insufficient memory", func(f *fixture) { f.web.Spec.Containers[0].Resources.Requests = synthetic.Size(1, 9000) }},
		{"pod slots", "Too many pods", func(f *fixture) { f.other.Status.Allocatable[corev1.ResourcePods] = resource.MustParse("0") }},
		{"extended resource", "Insufficient example.com/fpga", func(f *fixture) {
			f.web.Spec.Containers[0].Resources.Requests["example.com/fpga"] = resource.MustParse("1")
		}},
		{"no request on an overcommitted node", "", func(f *fixture) {
			f.pod("filler", "other", 5000)
			f.web.Spec.Containers[0].Resources.Requests = nil
		}},
		{"a finished pod holds nothing", "", func(f *fixture) { f.pod("job", "other", 4000).Status.Phase = corev1.PodSucceeded }},
		{"an init container does not add up", "", withInit(nil)},
		{"a sidecar adds up", "Insufficient cpu", withInit(new(corev1.ContainerRestartPolicyAlways))},
		{"overhead", "Insufficient cpu", func(f *fixture) { f.web.Spec.Overhead = synthetic.Size(3001, 0) }},
		{"pod-level requests", "Insufficient cpu", func(f *fixture) {
			f.web.Spec.Resources = &corev1.ResourceRequirements{Requests: synthetic.Size(5000, 64)}
		}},
		{"a resident being shrunk still holds its share", "Insufficient cpu", func(f *fixture) { holding(f.pod("big", "other", 1000), 3500) }},
		{"a successor does not inherit what the old pod holds", "", func(f *fixture) { holding(f.web, 5000) }},
		{"a shrunk pod comes back at its template's size", "Insufficient cpu", shrunk},
		{"unless the vertical autoscaler sizes it", "", func(f *fixture) {
			shrunk(f)
			f.web.Annotations = map[string]string{"vpaUpdates": "cpu request"}
		}},
	})
}

func TestNodeRules(t *testing.T) {
	taint := func(effect corev1.TaintEffect, tolerations ...corev1.Toleration) func(*fixture) {
		return func(f *fixture) {
			f.other.Spec.Taints, f.web.Spec.Tolerations = []corev1.Taint{{Key: "k", Value: "5", Effect: effect}}, tolerations
		}
	}
	ports := func(ours, theirs corev1.ContainerPort) func(*fixture) {
		return func(f *fixture) {
			f.web.Spec.Containers[0].Ports = []corev1.ContainerPort{ours}
			f.pod("proxy", "other", 1).Spec.Containers[0].Ports = []corev1.ContainerPort{theirs}
		}
	}
	runRemovals(t, []removalCase{
		{"cordoned", "2 node(s) were unschedulable", func(f *fixture) { f.other.Spec.Unschedulable = true }},
		{"not counted on", "cannot be counted on", func(f *fixture) { f.uncounted = []string{"other"} }},
		{"taint", "untolerated taint", taint(corev1.TaintEffectNoExecute)},
		{"tolerated taint", "", taint(corev1.TaintEffectNoSchedule, corev1.Toleration{Key: "k", Value: "5"})},
		{"soft taint", "", taint(corev1.TaintEffectPreferNoSchedule)},
		{"toleration compared with text", "untolerated taint", taint(corev1.TaintEffectNoSchedule, corev1.Toleration{Key: "k", Operator: corev1.TolerationOpGt, Value: "x"})},
		{"selector", "node affinity/selector", func(f *fixture) { f.web.Spec.NodeSelector = map[string]string{zone: "a"} }},
		{"the template's newer selector", "node affinity/selector", func(f *fixture) { f.owned().NodeSelector = map[string]string{zone: "a"} }},
		{"pinned by name", "node affinity/selector", func(f *fixture) {
			f.web.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: synthetic.In("metadata.name", "old").MatchExpressions}},
			}}}
		}},
		{"tolerates the cordon", "tolerates the cordon", func(f *fixture) {
			f.web.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		}},
		{"declared feature", "required features", func(f *fixture) { f.web.Spec.HostNetwork, f.web.Spec.HostUsers = true, new(false) }},
		{"host port", "free ports", ports(corev1.ContainerPort{HostPort: 80, HostIP: "10.0.0.1"}, corev1.ContainerPort{HostPort: 80})},
		{"other protocol", "", ports(corev1.ContainerPort{HostPort: 80}, corev1.ContainerPort{HostPort: 80, Protocol: corev1.ProtocolUDP})},
		{"other address", "", ports(corev1.ContainerPort{HostPort: 80, HostIP: "10.0.0.1"}, corev1.ContainerPort{HostPort: 80, HostIP: "10.0.0.2"})},
	})
}

func TestUnmodelled(t *testing.T) {
	runRemovals(t, []removalCase{
		{"unknown scheduler", `scheduler "volcano"`, func(f *fixture) { f.web.Spec.SchedulerName = "volcano" }},
		{"GKE's scheduler", "", func(f *fixture) { f.web.Spec.SchedulerName = "gke.io/optimize-utilization-scheduler" }},
		{"resource claim", `dynamic resource claim "gpu"`, func(f *fixture) { f.web.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu"}} }},
		{"gang", "gang scheduling", func(f *fixture) { f.web.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{} }},
		{"node name in the template", "bypasses the scheduler", func(f *fixture) { f.owned().NodeName = "old" }},
		{"gate in the template", `scheduling gate "queue"`, func(f *fixture) { f.owned().SchedulingGates = []corev1.PodSchedulingGate{{Name: "queue"}} }},
	})
}
