package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// load gives, for the hours since the start, the share of their peak replicas that the elastic workloads want.
type load struct {
	name  string
	share func(hours float64) float64
}

var (
	// daily is at 30% overnight, climbs from 06:00 to 10:00 and falls from 17:00 to 22:00.
	daily = load{"daily", func(hours float64) float64 {
		hour := math.Mod(hours, 24)
		return 0.3 + 0.7*max(0, min(1, (hour-6)/4, (22-hour)/5))
	}}
	// steady leaves nodes to remove: it falls to 60% in its second hour, and stays there.
	steady = load{"steady", func(hours float64) float64 { return max(0.6, min(1, 2-hours)) }}
	// full leaves none, as the autoscaler grows the cluster to just what it needs.
	full = load{"full", func(float64) float64 { return 1 }}
)

// app is a Deployment.
type app struct {
	name string
	// milliCPU is what a pod requests. Memory is in proportion and never the scarcer.
	milliCPU int64
	peak     int
	elastic  bool
	onDemand bool
	pods     []*corev1.Pod
}

// newApps gives 30 Deployments: 5 single replicas, 5 more of fixed size and 20
// that follow the load. One in four must run on on-demand nodes.
func newApps() []*app {
	random := rand.New(rand.NewPCG(1, 1)) //nolint:gosec // The week has to be the same each time.
	apps := make([]*app, 30)
	for i := range apps {
		a := &app{name: fmt.Sprintf("app-%02d", i), milliCPU: []int64{100, 200, 250, 400, 600}[random.IntN(5)], peak: 1, onDemand: i%4 == 0}
		if a.elastic = i >= 10; a.elastic {
			a.peak = 6 + random.IntN(10)
		} else if i >= 5 {
			a.peak = 3
		}
		apps[i] = a
	}
	return apps
}

func (a *app) wanted(l load, now time.Time) int {
	if !a.elastic {
		return a.peak
	}
	return int(math.Ceil(float64(a.peak) * l.share(now.Sub(start).Hours())))
}

func meta(name, ownerKind, owner string) metav1.ObjectMeta {
	m := metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name)}
	if owner != "" {
		m.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: ownerKind, Name: owner, UID: types.UID(owner), Controller: new(true)}}
	}
	return m
}

func (a *app) controllers() (*appsv1.Deployment, *appsv1.ReplicaSet) {
	replicas := new(int32(len(a.pods))) //nolint:gosec // A few dozen.
	return &appsv1.Deployment{ObjectMeta: meta(a.name, "", ""), Spec: appsv1.DeploymentSpec{Replicas: replicas}},
		&appsv1.ReplicaSet{ObjectMeta: meta(a.name+"-1", "Deployment", a.name), Spec: appsv1.ReplicaSetSpec{Replicas: replicas}}
}

func (a *app) newPod(serial int, now time.Time) *corev1.Pod {
	pod := newPod(meta(fmt.Sprintf("%s-%06d", a.name, serial), "ReplicaSet", a.name+"-1"), a.milliCPU, now)
	pod.Labels = map[string]string{"app": a.name, appsv1.DefaultDeploymentUniqueLabelKey: "1"}
	if a.onDemand {
		pod.Spec.NodeSelector = map[string]string{labelOnDemand: "true"}
	}
	return pod
}

func newPod(m metav1.ObjectMeta, milliCPU int64, now time.Time) *corev1.Pod {
	m.CreationTimestamp = metav1.NewTime(now)
	requests := corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(milliCPU, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(2*milliCPU<<20, resource.BinarySI),
	}
	return &corev1.Pod{
		ObjectMeta: m,
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Resources: corev1.ResourceRequirements{Requests: requests}}}},
		Status: corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable},
		}},
	}
}

func bind(pod *corev1.Pod, node string) {
	pod.Spec.NodeName = node
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
}
