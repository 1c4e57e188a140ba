//go:build unix

package chaos

import (
	"context"
	"net/http/httptest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/test/fakecloud"
	"github.com/node-optimizer/node-optimizer/test/hooks"
	"github.com/node-optimizer/node-optimizer/test/hooks/scene"
	"github.com/node-optimizer/node-optimizer/test/host"
	"github.com/node-optimizer/node-optimizer/test/sandbox"
)

const (
	namespace = scene.Namespace
	pool      = "main"
	poolSize  = 2
)

// A scenario is one job for the binary: on the first VM of a cloud's pool, or else a scene with no cloud.
type scenario struct {
	name string

	provider string
	flags    []string
	// shrinks is true if the job leaves the pool a VM smaller, crowded if the other node has no room.
	shrinks, crowded, hooked bool

	scene scene.Scenario
}

func allScenarios() []scenario {
	var all []scenario
	for _, s := range []scenario{
		{name: "remove", flags: []string{"--reasons=underused"}, shrinks: true},
		{name: "recreate", flags: []string{"--reasons=old"}},
		{name: "add-first", flags: []string{"--reasons=old"}, crowded: true},
		{name: "stop", flags: []string{"--reasons=underused", "--termination=stop"}, shrinks: true},
	} {
		for _, provider := range []string{cluster.ProviderGKE, cluster.ProviderEKS} {
			s := s
			s.name, s.provider = s.name+"-"+provider, provider
			all = append(all, s)
		}
	}
	return append(all,
		scenario{name: "hook", provider: cluster.ProviderEKS, flags: []string{"--reasons=underused"}, shrinks: true, hooked: true},
		scenario{name: "longhorn", scene: hooks.RemoveStorageNode},
		scenario{name: "etcd", scene: hooks.RemoveControlPlane},
		scenario{name: "reboot", scene: host.Reboot},
		scenario{name: "upgrade", scene: host.Upgrade},
	)
}

// A stage is a scenario that has been set up.
type stage struct {
	*scene.Scene
	box *sandbox.Sandbox
	// vms and hook are nil in a scenario without them.
	vms  *fleet
	hook *outsideHook
	// env leads to the cloud and the hook without the proxy.
	env []string
}

func (s scenario) set(ctx context.Context, box *sandbox.Sandbox, seed int) (stage, error) {
	if s.scene != nil {
		set, err := s.scene(ctx, box)
		return stage{Scene: set, box: box}, err
	}
	if err := box.Reset(ctx); err != nil {
		return stage{}, err
	}
	cloud := fakecloud.New(fakecloud.Config{
		Provider: s.provider, Lag: 300 * time.Millisecond, PageSize: 10, RecreateKeepsNode: seed%2 == 1,
		Pools: []fakecloud.PoolSpec{{Name: pool, Size: poolSize, Min: 1, Max: poolSize + 2, Ages: []time.Duration{1000 * time.Hour}}},
	})
	vms := cloud.VMs(pool)
	if err := cloud.SyncNodes(ctx, box.Client); err != nil {
		return stage{}, err
	}
	if err := box.Create(ctx, s.workloads(vms[0].Name, vms[1].Name, seed)...); err != nil {
		return stage{}, err
	}
	if err := box.Settle(ctx); err != nil {
		return stage{}, err
	}

	set := stage{box: box, vms: &fleet{box: box, cloud: cloud, target: vms[0], bystander: vms[1], shrinks: s.shrinks, adds: s.crowded}}
	servers := []*httptest.Server{httptest.NewServer(cloud.Handler())}
	set.env = cloud.Env(servers[0].URL)
	if s.hooked {
		set.hook = &outsideHook{}
		servers = append(servers, httptest.NewServer(set.hook))
		set.env = append(set.env, hookSetting+servers[1].URL)
	}
	set.vms.hook = set.hook
	cloud.BeforeEnd(func(ending fakecloud.Ending) { set.vms.witness(ctx, ending) })
	syncing, stop := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() { defer close(stopped); cloud.RunNodes(syncing, box.Client) }()
	set.Scene = &scene.Scene{
		Args:  append([]string{"run", "--selector=" + corev1.LabelHostname + "=" + vms[0].Name}, s.flags...),
		Check: set.vms.check,
		Stop: func() {
			stop()
			<-stopped
			for _, server := range servers {
				server.Close()
			}
		},
	}
	return set, nil
}

// workloads has a pod to surge and two to evict in turn. Budgets come with some seeds only,
// since a budget would also stop an eviction that the drain's own rules should have stopped.
func (s scenario) workloads(target, other string, seed int) []runtime.Object {
	on, stops := sandbox.On(target), sandbox.StopDelay(200*time.Millisecond)
	objects := []runtime.Object{
		// A quicker successor could outrun an eviction that came too early, and hide it.
		sandbox.Deployment(namespace, "single", 1, on, stops, sandbox.StartDelay(2*time.Second)),
		sandbox.Deployment(namespace, "pair", 2, on, stops, sandbox.StartDelay(500*time.Millisecond)),
	}
	switch seed % 4 {
	case 1:
		objects = append(objects, sandbox.MinAvailable(namespace, "single", "1"), sandbox.Service(namespace, "single"))
	case 2:
		objects = append(objects, sandbox.MaxUnavailable(namespace, "pair", "1"))
	}
	if s.crowded {
		objects = append(objects,
			sandbox.DaemonSet(namespace, "agent", sandbox.Requests("10m", "16Mi")),
			sandbox.Pod(namespace, "ballast", sandbox.On(other), sandbox.Requests("3850m", "1Gi")))
	}
	return objects
}
