package oracle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/optimizer"
	"github.com/node-optimizer/node-optimizer/test/bench/synthetic"
	"github.com/node-optimizer/node-optimizer/test/sandbox"
)

var (
	cordonTaint = corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
	atOnce      = metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}
	serial      atomic.Int64
)

// stage plays the controllers and the drain, on a control plane that has only a scheduler.
type stage struct {
	*sandbox.Sandbox
	// verdicts has a channel for each pod that is being scheduled, by name.
	verdicts sync.Map
}

// verdict is a pod's node, or else the scheduler's message.
type verdict struct{ node, message string }

// newStage starts a sandbox for one test, which is quicker than deleting the
// thousands of objects that the last one left.
func newStage(t *testing.T) *stage {
	t.Helper()
	started, err := sandbox.Start(t.Context(), sandbox.Options{Bare: true})
	sandbox.Must(t, err)
	t.Cleanup(started.Stop)
	s := &stage{Sandbox: started}
	notice := func(object any) {
		pod := object.(*corev1.Pod)
		v := verdict{node: pod.Spec.NodeName}
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodScheduled && condition.Reason == corev1.PodReasonUnschedulable {
				v.message = condition.Message
			}
		}
		if v == (verdict{}) {
			return
		}
		if waiter, waiting := s.verdicts.LoadAndDelete(pod.Name); waiting {
			waiter.(chan verdict) <- v
		}
	}
	factory := informers.NewSharedInformerFactory(s.Client, 0)
	_, err = factory.Core().V1().Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: notice, UpdateFunc: func(_, object any) { notice(object) },
	})
	sandbox.Must(t, err)
	factory.Start(t.Context().Done())
	factory.WaitForCacheSync(t.Context().Done())
	return s
}

// cordon also sets the taint that the node controller would.
func (s *stage) cordon(ctx context.Context, name string) error {
	nodes := s.Client.CoreV1().Nodes()
	node, err := nodes.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	node.Spec.Unschedulable, node.Spec.Taints = true, append(node.Spec.Taints, cordonTaint)
	_, err = nodes.Update(ctx, node, metav1.UpdateOptions{})
	return err
}

// catchUp returns once the scheduler has seen all that was done to nodes so
// far, which it shows by placing a pod on a node that came after.
func (s *stage) catchUp(ctx context.Context) error {
	name := fmt.Sprint("marker-", serial.Add(1))
	var marker synthetic.Cluster
	node := marker.AddNode(name, "", "", synthetic.Size(1000, 1024))
	node.Labels = map[string]string{"marker": name}
	node.Spec.Taints = []corev1.Taint{{Key: "marker", Effect: corev1.TaintEffectNoSchedule}}
	pod := marker.AddPod(synthetic.Template("default", name, nil), name, "")
	pod.Spec.NodeSelector, pod.Spec.Tolerations = node.Labels, []corev1.Toleration{{Key: "marker"}}
	if err := s.Create(ctx, creatable(node)); err != nil {
		return err
	}
	return sandbox.Until(ctx, func() error {
		v, err := s.offer(ctx, pod)
		if err == nil && v.node == "" {
			return errors.New(v.message)
		}
		return err
	})
}

// offer gives the scheduler a new pod like this one, and takes it back if refused.
func (s *stage) offer(ctx context.Context, like *corev1.Pod) (verdict, error) {
	ctx, cancel := context.WithTimeout(ctx, sandbox.Patience)
	defer cancel()
	pod := creatable(like).(*corev1.Pod)
	pod.Name, pod.Spec.NodeName = fmt.Sprint(pod.Name, "-", serial.Add(1)), ""
	waiter := make(chan verdict, 1)
	s.verdicts.Store(pod.Name, waiter)
	pods := s.Client.CoreV1().Pods(pod.Namespace)
	if _, err := pods.Create(ctx, pod, metav1.CreateOptions{}); err != nil {
		return verdict{}, err
	}
	select {
	case <-ctx.Done():
		return verdict{}, fmt.Errorf("wait for the scheduler to try %s: %w", cluster.Key(pod), ctx.Err())
	case v := <-waiter:
		if v.node != "" {
			return v, nil
		}
		return v, pods.Delete(ctx, pod.Name, atOnce)
	}
}

// schedule asks twice before it takes no for an answer, since the scheduler
// may see a new pod before it sees that the old one has changed.
func (s *stage) schedule(ctx context.Context, like *corev1.Pod) (verdict, error) {
	v, err := s.offer(ctx, like)
	if err != nil || v.node != "" {
		return v, err
	}
	return s.offer(ctx, like)
}

// move replaces a pod as a drain does, and gives the verdict on its successor.
func (s *stage) move(ctx context.Context, pod *corev1.Pod, method cluster.Method) (verdict, error) {
	pods := s.Client.CoreV1().Pods(pod.Namespace)
	if method == cluster.Evict {
		if err := pods.Delete(ctx, pod.Name, atOnce); err != nil {
			return verdict{}, err
		}
		return s.schedule(ctx, pod)
	}
	release := fmt.Appendf(nil, `{"metadata":{"labels":{%q:null}}}`, appsv1.DefaultDeploymentUniqueLabelKey)
	if _, err := pods.Patch(ctx, pod.Name, types.MergePatchType, release, metav1.PatchOptions{}); err != nil {
		return verdict{}, err
	}
	v, err := s.schedule(ctx, pod)
	if err != nil {
		return v, err
	}
	return v, pods.Delete(ctx, pod.Name, atOnce)
}

// carryOut makes the moves in turn, and describes each that left a pod Pending.
func (s *stage) carryOut(ctx context.Context, snapshot *cluster.Snapshot, actions []optimizer.Action) (stranded []string, err error) {
	pods := map[string]*corev1.Pod{}
	for _, pod := range snapshot.Pods {
		pods[cluster.Key(pod)] = pod
	}
	for _, action := range actions {
		for _, move := range action.Moves {
			v, err := s.move(ctx, pods[move.Pod], move.Method)
			switch {
			case err != nil:
				return nil, fmt.Errorf("move %s: %w", move.Pod, err)
			case v.node == "":
				stranded = append(stranded, fmt.Sprintf("%s (%s, expected on %s): %s", move.Pod, move.Method, move.To, v.message))
			case slices.ContainsFunc(actions, func(a optimizer.Action) bool { return a.Node == v.node }):
				stranded = append(stranded, fmt.Sprintf("%s came back to the cordoned node %s", move.Pod, v.node))
			}
		}
	}
	return stranded, nil
}

func appendAll[T runtime.Object](objects []runtime.Object, more []T) []runtime.Object {
	for _, object := range more {
		objects = append(objects, object)
	}
	return objects
}

func each[T any](items []T, do func(int, T) error) error {
	var group errgroup.Group
	group.SetLimit(8)
	for i, item := range items {
		group.Go(func() error { return do(i, item) })
	}
	return group.Wait()
}
