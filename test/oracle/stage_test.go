package oracle

import (
	"cmp"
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
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	volumehelpers "k8s.io/component-helpers/storage/volume"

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
	// verdicts has a channel for each pod that is being scheduled, by name.
	verdicts sync.Map
}

// verdict is a pod's node, or else the scheduler's message.
type verdict struct{ node, message string }

func newStage(t *testing.T) *stage {
	t.Helper()
	s := &stage{}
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
	factory := informers.NewSharedInformerFactory(box.Client, 0)
	_, err := factory.Core().V1().Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: notice, UpdateFunc: func(_, object any) { notice(object) },
	})
	sandbox.Must(t, err)
	factory.Start(t.Context().Done())
	factory.WaitForCacheSync(t.Context().Done())
	return s
}

// load creates what the scheduler reads of a snapshot, Pending pods aside. It
// gives a copy whose pods have the API server's defaults and changes.
func (s *stage) load(ctx context.Context, snapshot *cluster.Snapshot) (*cluster.Snapshot, error) {
	var objects []runtime.Object
	objects = appendAll(objects, snapshot.CSINodes)
	objects = appendAll(objects, snapshot.Attachments)
	objects = appendAll(objects, snapshot.Volumes)
	objects = appendAll(objects, snapshot.Claims)
	objects = appendAll(objects, snapshot.Nodes)
	// The scheduler spreads the pods of a ReplicaSet that it can see.
	for _, set := range snapshot.ReplicaSets {
		template := synthetic.Template("", "", nil)
		template.Labels = cmp.Or(set.Spec.Selector, synthetic.App(set.Name)).MatchLabels
		objects = append(objects, &appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{Namespace: set.Namespace, Name: set.Name},
			Spec:       appsv1.ReplicaSetSpec{Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: *template},
		})
	}
	for _, namespace := range snapshot.Namespaces {
		if err := s.putNamespace(ctx, namespace); err != nil {
			return nil, err
		}
	}
	if err := each(objects, func(_ int, object runtime.Object) error { return box.Create(ctx, creatable(object)) }); err != nil {
		return nil, err
	}
	stored := *snapshot
	stored.Pods = make([]*corev1.Pod, len(snapshot.Pods))
	return &stored, each(snapshot.Pods, func(i int, pod *corev1.Pod) (err error) {
		stored.Pods[i], err = s.loadPod(ctx, pod)
		return err
	})
}

func (s *stage) putNamespace(ctx context.Context, namespace *corev1.Namespace) error {
	wanted := corev1apply.Namespace(namespace.Name).WithLabels(namespace.Labels)
	_, err := box.Client.CoreV1().Namespaces().Apply(ctx, wanted, metav1.ApplyOptions{FieldManager: "oracle"})
	return err
}

func (s *stage) loadPod(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	if pod.Spec.NodeName == "" || cluster.RoleOf(pod) == cluster.RoleFinished {
		return pod, nil
	}
	pods := box.Client.CoreV1().Pods(pod.Namespace)
	stored, err := pods.Create(ctx, creatable(pod).(*corev1.Pod), metav1.CreateOptions{})
	if err == nil && len(pod.Status.ContainerStatuses) > 0 {
		stored.Status.ContainerStatuses = pod.Status.ContainerStatuses
		_, err = pods.UpdateStatus(ctx, stored, metav1.UpdateOptions{})
	}
	if err == nil && pod.DeletionTimestamp != nil {
		// With no kubelet, it stays Terminating.
		err = pods.Delete(ctx, pod.Name, metav1.DeleteOptions{})
	}
	if err != nil {
		return nil, fmt.Errorf("load pod %s: %w", cluster.Key(pod), err)
	}
	merged := *pod
	merged.Spec = stored.Spec
	return &merged, nil
}

// creatable puts back what a snapshot leaves out and an API server insists on.
func creatable(object runtime.Object) runtime.Object {
	object = object.DeepCopyObject()
	meta := object.(metav1.Object)
	meta.SetUID("")
	meta.SetResourceVersion("")
	meta.SetDeletionTimestamp(nil)
	size := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	switch object := object.(type) {
	case *corev1.Pod:
		for _, containers := range [][]corev1.Container{object.Spec.Containers, object.Spec.InitContainers} {
			for i := range containers {
				containers[i].Image = cmp.Or(containers[i].Image, "registry.example/app:1")
			}
		}
		for i := range object.OwnerReferences {
			object.OwnerReferences[i].APIVersion = cmp.Or(object.OwnerReferences[i].APIVersion, "apps/v1")
		}
	case *corev1.PersistentVolume:
		object.Spec.Capacity, object.Spec.AccessModes = size, []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	case *corev1.PersistentVolumeClaim:
		object.Spec.Resources.Requests = size
		metav1.SetMetaDataAnnotation(&object.ObjectMeta, volumehelpers.AnnBindCompleted, "yes")
	}
	return object
}

// cordon also sets the taint that the node controller would.
func (s *stage) cordon(ctx context.Context, name string) error {
	nodes := box.Client.CoreV1().Nodes()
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
	if err := box.Create(ctx, creatable(node)); err != nil {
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
	pods := box.Client.CoreV1().Pods(pod.Namespace)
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
	pods := box.Client.CoreV1().Pods(pod.Namespace)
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
