// Package scene is the form in which the flows of hooks and hosts are given to tests, and to the fault test.
package scene

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/node-optimizer/node-optimizer/test/sandbox"
)

// Namespace holds the workloads of a scene.
const Namespace = "shop"

// Scene is a cluster that is ready for one command.
type Scene struct {
	// Args is the command line. It may be run until it succeeds, and again after that.
	Args []string
	// Check fails if a promise was broken at any time, or the work is not done.
	Check func(context.Context) error
	// Stop ends the stand-ins, and takes away what would disturb another scene.
	Stop func()
}

// Scenario empties the sandbox and sets a scene, with provider none.
type Scenario func(context.Context, *sandbox.Sandbox) (*Scene, error)

// Set empties the sandbox, and makes the objects and a Deployment "web" with a pod on each of the nodes named.
func Set(ctx context.Context, box *sandbox.Sandbox, objects []runtime.Object, webOn ...string) error {
	if err := box.Reset(ctx); err != nil {
		return err
	}
	web := sandbox.Deployment(Namespace, "web", int32(len(webOn)), sandbox.On(webOn...))
	if err := box.Create(ctx, append(objects, web)...); err != nil {
		return err
	}
	return box.Settle(ctx, Namespace)
}

// Nodes makes nodes. Those whose name starts with "cp" are control planes.
func Nodes(names ...string) []runtime.Object {
	var nodes []runtime.Object
	for _, name := range names {
		node := sandbox.Node(name, "4", "8Gi")
		if strings.HasPrefix(name, "cp") {
			node.Labels["node-role.kubernetes.io/control-plane"] = ""
		}
		nodes = append(nodes, node)
	}
	return nodes
}

// Serving fails unless just these nodes exist, with none of them cordoned.
func Serving(ctx context.Context, box *sandbox.Sandbox, want ...string) error {
	nodes, err := box.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	var got []string
	for _, node := range nodes.Items {
		if node.Spec.Unschedulable {
			node.Name += " (cordoned)"
		}
		got = append(got, node.Name)
	}
	return Equal("the nodes", got, want)
}

// Equal fails if the lists differ.
func Equal(what string, got, want []string) error {
	if !slices.Equal(got, want) {
		return fmt.Errorf("%s are %q, want %q", what, got, want)
	}
	return nil
}

// Loop is the heartbeat of a stand-in. Its lock guards the stand-in's state.
type Loop struct {
	sync.Mutex
	stop   func()
	broken error
}

// Start calls tick, under the lock, until Stop. A tick that fails is simply followed by the next.
func (l *Loop) Start(tick func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	l.stop = func() { cancel(); running.Wait() }
	running.Go(func() {
		for ctx.Err() == nil {
			l.Lock()
			_ = tick(ctx)
			l.Unlock()
			time.Sleep(100 * time.Millisecond)
		}
	})
}

// Stop ends the loop.
func (l *Loop) Stop() { l.stop() }

// Breach records a broken promise. The caller holds the lock.
func (l *Loop) Breach(format string, args ...any) {
	if err := fmt.Errorf(format, args...); !strings.Contains(fmt.Sprint(l.broken), err.Error()) {
		l.broken = errors.Join(l.broken, err)
	}
}

// Err names the promises that were broken.
func (l *Loop) Err() error {
	l.Lock()
	defer l.Unlock()
	return l.broken
}

var quick = []string{"NODEOPT_LEASE_DURATION=4s", "NODEOPT_CALL_EXPIRY=10s", "NODEOPT_BACKOFF=0", "NODEOPT_MAX_FAILURES=0", "NODEOPT_TIMEOUT=2m"}

// Expect runs the binary, and ends the test unless it exits with the code and says all of the words.
func Expect(t *testing.T, box *sandbox.Sandbox, code int, args []string, words ...string) sandbox.Result {
	t.Helper()
	result, err := box.Run(t.Context(), quick, args...)
	sandbox.Must(t, err)
	said := strings.Join(strings.Fields(result.Stdout+result.Stderr), " ")
	if result.ExitCode != code || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(said, word) }) {
		t.Fatalf("%q: exit %d, want %d and %q\n%s%s", args, result.ExitCode, code, words, result.Stdout, result.Stderr)
	}
	return result
}

// Background starts the binary. It is killed when the test ends.
func Background(t *testing.T, box *sandbox.Sandbox, args ...string) *sandbox.Process {
	t.Helper()
	cmd, err := box.Command(t.Context(), quick, args...)
	sandbox.Must(t, err)
	cmd.Stderr = t.Output()
	process, err := sandbox.Spawn(cmd)
	sandbox.Must(t, err)
	t.Cleanup(process.Kill)
	return process
}

// Play sets the scene, runs its command twice, and checks it and that no workload had a gap.
func Play(t *testing.T, box *sandbox.Sandbox, scenario Scenario) {
	t.Helper()
	s, err := scenario(t.Context(), box)
	sandbox.Must(t, err)
	defer s.Stop()
	monitor, err := box.Monitor(t.Context(), Namespace)
	sandbox.Must(t, err)
	for range 2 {
		Expect(t, box, 0, s.Args)
		sandbox.Must(t, s.Check(t.Context()))
	}
	report, err := monitor.Stop(t.Context())
	sandbox.Must(t, err)
	sandbox.Must(t, report.Err())
}
