package fit_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/optimizer/internal/fit"
	"github.com/node-optimizer/node-optimizer/test/bench/synthetic"
)

const (
	host = corev1.LabelHostname
	zone = corev1.LabelTopologyZone
)

// fixture starts as the nodes "old" in zone a and "other" in zone b, of 4 CPUs
// each, and the pod "web" of 1 CPU on "old".
type fixture struct {
	synthetic.Cluster
	old, other *corev1.Node
	web        *corev1.Pod
	method     fit.Method
	headroom   float64
	uncounted  []string
}

func newFixture() *fixture {
	f := &fixture{}
	f.old, f.other = f.node("old", "a", 4000), f.node("other", "b", 4000)
	f.web = f.pod("web", "old", 1000)
	return f
}

func (f *fixture) node(name, inZone string, milliCPU int) *corev1.Node {
	return f.AddNode(name, "main", inZone, synthetic.Size(milliCPU, 8192))
}

func (f *fixture) pod(app, node string, milliCPU int) *corev1.Pod {
	return f.AddPod(synthetic.Template("shop", app, synthetic.Size(milliCPU, 64)), fmt.Sprint(app, "-", len(f.Pods)), node)
}

// owned puts web under a Deployment, and gives the template of its successors.
func (f *fixture) owned() *corev1.PodSpec {
	f.Pods = nil
	f.web = f.AddDeployment(synthetic.Template("shop", "web", synthetic.Size(1000, 64)), []string{"old"})[0]
	return &f.ReplicaSets[0].Spec.Template.Spec
}

func (f *fixture) disk(pod *corev1.Pod, name string, from ...corev1.NodeSelectorTerm) *corev1.PersistentVolume {
	synthetic.Mount(&pod.Spec, name)
	return f.AddDisk("shop", name, corev1.ReadWriteOnce, from...)
}

func (f *fixture) attachLimit(node string, limit int32) {
	f.CSINodes = append(f.CSINodes, &storagev1.CSINode{
		ObjectMeta: synthetic.Meta("CSINode", "", node),
		Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{
			{Name: synthetic.Driver, Allocatable: &storagev1.VolumeNodeResources{Count: &limit}},
		}},
	})
}

func (f *fixture) model() *fit.Model {
	return fit.New(&f.Snapshot, func(n *corev1.Node) fit.Traits {
		return fit.Traits{Pool: n.Labels[synthetic.LabelPool], Destination: !slices.Contains(f.uncounted, n.Name), Headroom: f.headroom}
	})
}

func (f *fixture) removal(node string) *fit.Candidate {
	e := fit.Evacuation{Node: node}
	for _, pod := range f.Pods {
		if pod.Spec.NodeName == node && cluster.RoleOf(pod) == cluster.RoleMover {
			e.Movers = append(e.Movers, fit.Mover{Pod: pod, Method: f.method})
		}
	}
	return &fit.Candidate{Evacuations: []fit.Evacuation{e}, Worth: 1}
}

func (f *fixture) prove(candidates ...*fit.Candidate) *fit.Outcome {
	return f.model().Select([]fit.Class{{Candidates: candidates, InOrder: true}}, nil)
}

// removalCase says whether "old" can go: it can if cause is empty.
type removalCase struct {
	name, cause string
	change      func(*fixture)
}

func runRemovals(t *testing.T, cases []removalCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			f := newFixture()
			c.change(f)
			removal := f.removal("old")
			out := f.prove(removal)
			said := fmt.Sprint(out.Refused[removal])
			if goes := len(out.Drains) == 1; goes != (c.cause == "") || !strings.Contains(said, c.cause) {
				t.Errorf("goes: %v, refusal: %s; want the cause %q", goes, said, c.cause)
			}
		})
	}
}

func drained(out *fit.Outcome) string {
	var nodes []string
	for _, drain := range out.Drains {
		nodes = append(nodes, drain.Node)
	}
	return strings.Join(nodes, " ")
}

func term(app, key string) corev1.PodAffinityTerm {
	return corev1.PodAffinityTerm{LabelSelector: synthetic.App(app), TopologyKey: key}
}

func repel(pod *corev1.Pod, terms ...corev1.PodAffinityTerm) *corev1.PodAffinityTerm {
	pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}}
	return &terms[0]
}

func attract(pod *corev1.Pod, terms ...corev1.PodAffinityTerm) {
	pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}}
}

func spread(pod *corev1.Pod, key string) *corev1.TopologySpreadConstraint {
	pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
		{LabelSelector: synthetic.App("web"), TopologyKey: key, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule},
	}
	return &pod.Spec.TopologySpreadConstraints[0]
}
