package sandbox

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
)

// Owners come before what they own, so that nothing is made again.
var swept = []string{
	"horizontalpodautoscalers.v2.autoscaling", "cronjobs.v1.batch", "deployments.v1.apps", "statefulsets.v1.apps",
	"daemonsets.v1.apps", "jobs.v1.batch", "replicasets.v1.apps", "replicationcontrollers.v1.",
	"poddisruptionbudgets.v1.policy", "services.v1.", "networkpolicies.v1.networking.k8s.io", "resourcequotas.v1.",
	"limitranges.v1.", "persistentvolumeclaims.v1.", "persistentvolumes.v1.", "volumeattachments.v1.storage.k8s.io",
	"storageclasses.v1.storage.k8s.io", "csinodes.v1.storage.k8s.io", "csidrivers.v1.storage.k8s.io",
	"configmaps.v1.", "leases.v1.coordination.k8s.io", "pods.v1.", "nodes.v1.",
}

// Reset deletes the nodes, workloads, storage, ConfigMaps, Leases and Events, and all objects of the
// further resources given. Namespaces, RBAC, admission rules and CRDs stay.
func (s *Sandbox) Reset(ctx context.Context, more ...schema.GroupVersionResource) error {
	client, err := metadata.NewForConfig(s.Config)
	if err != nil {
		return err
	}
	resources := slices.Clone(more)
	for _, name := range swept {
		resource, _ := schema.ParseResourceArg(name)
		resources = append(resources, *resource)
	}
	// A controller that lags can make something again, so sweep until nothing is found.
	err = Until(ctx, func() error {
		var found []schema.GroupVersionResource
		for _, resource := range resources {
			count, err := sweep(ctx, client.Resource(resource))
			if err != nil {
				return err
			}
			if count > 0 {
				found = append(found, resource)
			}
		}
		if resources = found; len(found) > 0 {
			return fmt.Errorf("objects remain of %v", found)
		}
		return nil
	})
	if err != nil || s.options.Frugal {
		return err
	}
	_, err = sweep(ctx, client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "events"}))
	return err
}

// sweep deletes all that is not the API server's own, and tells how much that was.
func sweep(ctx context.Context, client metadata.Getter) (int, error) {
	list, err := client.List(ctx, metav1.ListOptions{})
	if err != nil {
		return 0, err
	}
	items := slices.DeleteFunc(list.Items, func(item metav1.PartialObjectMetadata) bool {
		return item.Namespace == metav1.NamespaceDefault && item.Name == "kubernetes" ||
			item.Namespace == metav1.NamespaceSystem && strings.Contains(item.Name, "apiserver")
	})
	now := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), PropagationPolicy: new(metav1.DeletePropagationBackground)}
	for _, item := range items {
		objects := client.Namespace(item.Namespace)
		err := objects.Delete(ctx, item.Name, now)
		if err == nil && len(item.Finalizers) > 0 {
			_, err = objects.Patch(ctx, item.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return 0, err
		}
	}
	return len(items), nil
}
