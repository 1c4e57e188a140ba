package cluster_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/node-optimizer/node-optimizer/cluster"
)

func TestAnExpiredListStartsOverOnce(t *testing.T) {
	page := func(name, next string) *corev1.PodList {
		return &corev1.PodList{ListMeta: metav1.ListMeta{Continue: next}, Items: []corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Name: name}}}}
	}
	observe := func(pages ...*corev1.PodList) (*cluster.Snapshot, error) {
		client := fake.NewClientset()
		client.PrependReactor("list", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
			next := pages[0]
			if pages = pages[1:]; next == nil {
				return true, nil, apierrors.NewResourceExpired("too old")
			}
			return true, next, nil
		})
		return cluster.Observe(t.Context(), client)
	}
	s := must(observe(page("stale", "more"), nil, page("b", "more"), page("a", "")))
	if len(s.Pods) != 2 || s.Pods[0].Name != "a" || s.Pods[1].Name != "b" {
		t.Errorf("got %s", asJSON(s.Pods))
	}
	if _, err := observe(page("a", "more"), nil, page("a", "more"), nil); err == nil || !strings.Contains(err.Error(), "list pods") {
		t.Errorf("got %v", err)
	}
}
