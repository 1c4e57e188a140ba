package scale

import (
	"fmt"
	"net/http/httptest"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/test/fakecloud"
	"github.com/node-optimizer/node-optimizer/test/sandbox"
)

// Each run is a process of its own under the chart's service account, as a CronJob's would be.
func TestIdleWorkersFreeTheirNodeAndComeBack(t *testing.T) {
	const namespace = "node-optimizer"
	ctx := t.Context()
	queue := startRedis(t, nil)
	push(t, queue, "jobs", 20)

	box.Setup(t)
	cloud := fakecloud.New(fakecloud.Config{Provider: cluster.ProviderGKE, Pools: []fakecloud.PoolSpec{
		{Name: "system", Size: 1, Min: 1},
		{Name: "workers", Size: 1, Labels: map[string]string{"role": "worker"}},
	}})
	server := httptest.NewServer(cloud.Handler())
	defer server.Close()
	sandbox.Must(t, cloud.SyncNodes(ctx, box.Client))
	go cloud.RunNodes(ctx, box.Client)
	box.Add(t,
		sandbox.Deployment(namespace, "worker", 2, sandbox.Requests("1500m", "1Gi"), sandbox.NodeSelector("role", "worker"), restricted),
		configMap(namespace, map[string]string{"worker": redisEntry(queue.Options().Addr, "jobs", "cooldown_period: 0")}))
	workerNode := must(box.Pods(ctx, namespace, "worker"))[0].Spec.NodeName

	run := func() {
		t.Helper()
		outcome := must(box.Run(ctx, cloud.Env(server.URL),
			"run", "--scale", "--scale-namespace", namespace, "--settle", "0", "--balancer-delay", "0", "--list-prices=false"))
		if outcome.ExitCode != 0 {
			t.Fatalf("%+v", outcome)
		}
	}

	run()
	must(queue.Del(ctx, "jobs").Result())
	var history []int32
	for range 5 {
		if endings := cloud.Endings(); len(endings) > 0 {
			t.Fatalf("a node went while it had a worker: %+v", endings)
		}
		run()
		sandbox.Must(t, box.Settle(ctx, namespace))
		history = append(history, replicas(t, namespace, "worker"))
	}
	if !slices.Equal(history, []int32{1, 1, 1, 1, 0}) {
		t.Fatalf("with an empty queue the workers went %v", history)
	}

	// The run that scaled to zero may have planned before the last pod was gone.
	run()
	if endings := cloud.Endings(); len(endings) != 1 || endings[0].Cause != fakecloud.Removed || cloud.Size("workers") != 0 {
		t.Fatalf("the idle node should have been removed: %+v", endings)
	}
	sandbox.Eventually(t, func() error {
		if _, err := box.Client.CoreV1().Nodes().Get(ctx, workerNode, metav1.GetOptions{}); err == nil {
			return fmt.Errorf("node %s is still there", workerNode)
		}
		return nil
	})

	push(t, queue, "jobs", 1)
	run()
	// This is cluster-autoscaler's part, once it sees the Pending pod.
	must(cloud.Grow("workers", cloud.Zones()[0]))
	sandbox.Must(t, box.Settle(ctx, namespace))
	if pods := must(box.Pods(ctx, namespace, "worker")); len(pods) != 1 || !cluster.PodReady(&pods[0]) {
		t.Fatalf("one worker should be back: %+v", pods)
	}
}

// restricted lets the pods into the chart's namespace.
func restricted(pod *corev1.PodTemplateSpec) {
	pod.Spec.Containers[0].SecurityContext = &corev1.SecurityContext{
		RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false),
		Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
}
