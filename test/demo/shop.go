package main

import (
	"errors"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/test/fakecloud"
	"github.com/node-optimizer/node-optimizer/test/sandbox"
)

const (
	day         = 24 * time.Hour
	generalSize = 8
	labelTeam   = "example.com/pool"
)

func pools() []fakecloud.PoolSpec {
	pool := func(name string, size, minimum int, ages ...time.Duration) fakecloud.PoolSpec {
		return fakecloud.PoolSpec{Name: name, Size: size, Min: minimum, Max: 12, Ages: ages, Labels: map[string]string{labelTeam: name}}
	}
	batch := pool("batch", 3, 0, 9*time.Hour, 5*time.Hour, 3*time.Hour)
	batch.Capacity = cluster.Spot
	return []fakecloud.PoolSpec{
		pool("general", generalSize, 3, 12*day, 12*day, 11*day, 9*day, 6*day, 4*day, 2*day, 2*day),
		batch,
		// Its one node is overdue, and its pods may run nowhere else, so a new VM has to come first.
		pool("payments", 1, 1, 45*day),
	}
}

// checkPools fails unless the run both shrank a pool and replaced the old node.
func checkPools(cloud *fakecloud.Cloud) error {
	if cloud.Size("general") >= generalSize {
		return errors.New("no VM was removed")
	}
	ended := slices.ContainsFunc(cloud.Endings(), func(ending fakecloud.Ending) bool { return ending.VM.Pool == "payments" })
	if !ended || cloud.Size("payments") != 1 {
		return errors.New("the old VM was not replaced")
	}
	return nil
}

// workloads is a web shop after its peak: five busy nodes, and three that hold little.
func workloads(cloud *fakecloud.Cloud) []runtime.Object {
	nodes := func(pool string) (names []string) {
		for _, vm := range cloud.VMs(pool) {
			names = append(names, vm.Name)
		}
		return names
	}
	general := nodes("general")
	busy, quiet := general[:5], general[5:]
	app := func(pool, cpu, memory string, on []string, more ...sandbox.PodOption) []sandbox.PodOption {
		return append([]sandbox.PodOption{
			sandbox.Requests(cpu, memory), sandbox.NodeSelector(labelTeam, pool), sandbox.On(on...),
			sandbox.StartDelay(2 * time.Second), sandbox.StopDelay(time.Second),
		}, more...)
	}
	invoices := sandbox.Job("shop", "invoices", sandbox.NodeSelector(labelTeam, "batch"), sandbox.RunFor(5*time.Second))
	return []runtime.Object{
		sandbox.DaemonSet("kube-system", "kube-proxy", sandbox.Requests("100m", "128Mi")),
		sandbox.DaemonSet("kube-system", "log-agent", sandbox.Requests("100m", "200Mi"), hostLogs),
		sandbox.Deployment("kube-system", "coredns", 2, app("general", "100m", "128Mi", []string{busy[0], quiet[0]})...),
		sandbox.MaxUnavailable("kube-system", "coredns", "1"),
		sandbox.Deployment("kube-system", "metrics-server", 1, app("general", "100m", "200Mi", quiet[1:], scratch("tmp-dir"))...),

		sandbox.Deployment("shop", "storefront", 5, app("general", "1", "2Gi", busy, meshSidecar)...),
		sandbox.MinAvailable("shop", "storefront", "80%"),
		sandbox.Service("shop", "storefront"),
		sandbox.Deployment("shop", "catalog", 5, app("general", "900m", "3Gi", busy, meshSidecar)...),
		sandbox.Deployment("shop", "cart", 3, app("general", "250m", "512Mi", quiet[:2], meshSidecar)...),
		sandbox.Service("shop", "cart"),
		// kubectl drain would wait for ever on this one.
		sandbox.Deployment("shop", "checkout", 1, app("general", "400m", "1Gi", quiet, meshSidecar)...),
		sandbox.MinAvailable("shop", "checkout", "1"),
		sandbox.Service("shop", "checkout"),
		// Its data would be lost, so its node stays.
		sandbox.Deployment("shop", "search-index", 1, app("general", "500m", "2Gi", quiet[2:], scratch("index"))...),

		sandbox.Deployment("shop", "thumbnails", 6, app("batch", "1200m", "2Gi", nodes("batch"))...),
		&batchv1.CronJob{ObjectMeta: invoices.ObjectMeta, Spec: batchv1.CronJobSpec{
			Schedule: "* * * * *", JobTemplate: batchv1.JobTemplateSpec{Spec: invoices.Spec},
		}},

		sandbox.Deployment("payments", "gateway", 2, app("payments", "1", "2Gi", nodes("payments"), meshSidecar)...),
		sandbox.MinAvailable("payments", "gateway", "1"),
	}
}

func mount(pod *corev1.PodTemplateSpec, name string, source corev1.VolumeSource) {
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
	last := &pod.Spec.Containers[len(pod.Spec.Containers)-1]
	last.VolumeMounts = append(last.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: "/mnt/" + name})
}

func scratch(name string) sandbox.PodOption {
	return func(pod *corev1.PodTemplateSpec) {
		mount(pod, name, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	}
}

func hostLogs(pod *corev1.PodTemplateSpec) {
	mount(pod, "logs", corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/var/log"}})
}

func meshSidecar(pod *corev1.PodTemplateSpec) {
	pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{
		Name: "istio-proxy", Image: "example.com/istio-proxy:1",
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("128Mi"),
		}},
	})
	scratch("istio-data")(pod)
	scratch("workload-socket")(pod)
}
