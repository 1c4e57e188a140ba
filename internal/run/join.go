package run

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/providers"
)

var errNoJoin = errors.New("the new VM was not Ready with its daemons in time (--join-timeout)")

// awaitJoin polls until the deadline, through errors that may pass.
func (s *Session) awaitJoin(ctx context.Context, deadline time.Time, joined func() (bool, error)) error {
	return poll(ctx, func() (bool, error) {
		overdue := time.Now().After(deadline)
		done, err := joined()
		switch {
		case errors.Is(err, providers.ErrNoCapacity):
			return false, err
		case err != nil && overdue:
			return false, fmt.Errorf("%w: %w", errNoJoin, err)
		case !done && overdue:
			return false, errNoJoin
		}
		return done && err == nil, nil
	})
}

func (r *Runner) listNodes(ctx context.Context) (nodes []*corev1.Node, err error) {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return r.Client.CoreV1().Nodes().List(ctx, options)
	})
	err = pages.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		if node, ok := object.(*corev1.Node); ok {
			nodes = append(nodes, node)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("list nodes: %w", err)
	}
	return nodes, nil
}

// nodeOf returns a VM's Node, or nil if it has none.
func (s *Session) nodeOf(ctx context.Context, providerID string) (*corev1.Node, error) {
	nodes, err := s.listNodes(ctx)
	for _, node := range nodes {
		if node.Spec.ProviderID == providerID {
			return node, nil
		}
	}
	return nil, err
}

// serves reports whether a new node is Ready, with a Ready pod of each DaemonSet that belongs on it.
func (s *Session) serves(ctx context.Context, node *corev1.Node) (bool, error) {
	if !cluster.NodeReady(node) || cluster.StartingMark(node) != "" {
		return false, nil
	}
	pods, err := s.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node.Name})
	if err != nil {
		return false, fmt.Errorf("list the pods of %s: %w", node.Name, err)
	}
	daemonSets, err := s.Client.AppsV1().DaemonSets("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return false, fmt.Errorf("list DaemonSets: %w", err)
	}
	running := map[string]bool{}
	for i := range pods.Items {
		if owner := metav1.GetControllerOf(&pods.Items[i]); owner != nil && cluster.PodReady(&pods.Items[i]) {
			running[string(owner.UID)] = true
		}
	}
	for i := range daemonSets.Items {
		set := &daemonSets.Items[i]
		// One that runs nowhere, for want of an image perhaps, is not this node's fault.
		broken := set.Status.DesiredNumberScheduled > 1 && set.Status.NumberReady == 0
		if !running[string(set.UID)] && !broken && set.DeletionTimestamp == nil && belongs(&set.Spec.Template.Spec, node) {
			return false, nil
		}
	}
	return true, nil
}

func belongs(daemon *corev1.PodSpec, node *corev1.Node) bool {
	matches, _ := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: *daemon}).Match(node)
	_, repelled := schedulinghelper.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, daemon.Tolerations, func(taint *corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && taint.Key != corev1.TaintNodeUnschedulable
	}, true)
	return matches && !repelled && (daemon.NodeName == "" || daemon.NodeName == node.Name)
}

func findGroup(cloud *cluster.Cloud, id string) (*cluster.Pool, *cluster.Group) {
	for p := range cloud.Pools {
		for g := range cloud.Pools[p].Groups {
			if cloud.Pools[p].Groups[g].ID == id {
				return &cloud.Pools[p], &cloud.Pools[p].Groups[g]
			}
		}
	}
	return nil, nil
}
