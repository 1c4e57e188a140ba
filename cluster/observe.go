package cluster

import (
	"context"
	"fmt"
	"reflect"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
)

// Observe reads a live cluster with a fixed number of paged lists.
func Observe(ctx context.Context, client kubernetes.Interface) (*Snapshot, error) {
	s := &Snapshot{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for _, r := range s.resources(client) {
		group.Go(func() error {
			for options := (metav1.ListOptions{Limit: 500}); ; {
				page, err := r.list(ctx, options)
				if name := (schema.GroupResource{Group: r.Group, Resource: r.plural}); apierrors.IsForbidden(err) {
					return fmt.Errorf("grant the permission to list %s in all namespaces: %w", name, err)
				} else if err != nil {
					return fmt.Errorf("list %s: %w", name, err)
				}
				_ = meta.EachListItem(page, func(o runtime.Object) error {
					reflect.ValueOf(r.objects.add()).Elem().Set(reflect.ValueOf(o).Elem())
					return nil
				})
				if options.Continue = page.(metav1.ListInterface).GetContinue(); options.Continue == "" {
					return r.objects.sort(func(_, _ apiObject) error { return nil })
				}
			}
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return s, nil
}
