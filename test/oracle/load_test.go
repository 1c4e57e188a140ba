package oracle

import (
	"cmp"
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/test/bench/synthetic"
)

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
	if err := each(objects, func(_ int, object runtime.Object) error { return s.Create(ctx, creatable(object)) }); err != nil {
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
	_, err := s.Client.CoreV1().Namespaces().Apply(ctx, wanted, metav1.ApplyOptions{FieldManager: "oracle"})
	return err
}

func (s *stage) loadPod(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	if pod.Spec.NodeName == "" || cluster.RoleOf(pod) == cluster.RoleFinished {
		return pod, nil
	}
	pods := s.Client.CoreV1().Pods(pod.Namespace)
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
