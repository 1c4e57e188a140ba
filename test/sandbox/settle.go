package sandbox

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-optimizer/node-optimizer/cluster"
)

// Settle waits until every Deployment, StatefulSet and DaemonSet has just the pods that it
// wants, all Ready, and every budget has counted them. With no namespace given it looks at all.
func (s *Sandbox) Settle(ctx context.Context, namespaces ...string) error {
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	for _, namespace := range namespaces {
		for _, check := range []func(context.Context, string) error{s.deploymentsSettled, s.setsSettled, s.budgetsSettled} {
			if err := Until(ctx, func() error { return check(ctx, namespace) }); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Sandbox) deploymentsSettled(ctx context.Context, namespace string) error {
	deployments, err := s.Client.AppsV1().Deployments(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, d := range deployments.Items {
		err = errors.Join(err, settled(&d, d.Status.ObservedGeneration, *d.Spec.Replicas, d.Status.Replicas, d.Status.UpdatedReplicas, d.Status.AvailableReplicas))
	}
	return err
}

func (s *Sandbox) setsSettled(ctx context.Context, namespace string) error {
	sets, err := s.Client.AppsV1().StatefulSets(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	daemons, err := s.Client.AppsV1().DaemonSets(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, set := range sets.Items {
		err = errors.Join(err, settled(&set, set.Status.ObservedGeneration, *set.Spec.Replicas, set.Status.Replicas, set.Status.ReadyReplicas))
	}
	for _, d := range daemons.Items {
		err = errors.Join(err, settled(&d, d.Status.ObservedGeneration, d.Status.DesiredNumberScheduled, d.Status.NumberReady))
	}
	return err
}

func (s *Sandbox) budgetsSettled(ctx context.Context, namespace string) error {
	budgets, err := s.Client.PolicyV1().PodDisruptionBudgets(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, budget := range budgets.Items {
		selected, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		if err != nil {
			return err
		}
		pods, err := s.Client.CoreV1().Pods(budget.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selected.String()})
		if err != nil {
			return err
		}
		ready := int32(0)
		for _, pod := range pods.Items {
			if cluster.PodReady(&pod) {
				ready++
			}
		}
		if err := settled(&budget, budget.Status.ObservedGeneration, ready, budget.Status.CurrentHealthy); err != nil {
			return err
		}
	}
	return nil
}

func settled(object metav1.Object, observed int64, want int32, counts ...int32) error {
	for _, count := range counts {
		if count != want || observed < object.GetGeneration() {
			return fmt.Errorf("%T %s wants %d pods, and its status counts %v", object, cluster.Key(object), want, counts)
		}
	}
	return nil
}

// Pods lists the pods of the workload of this name.
func (s *Sandbox) Pods(ctx context.Context, namespace, name string) ([]corev1.Pod, error) {
	pods, err := s.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: LabelApp + "=" + name})
	if err != nil {
		return nil, err
	}
	return pods.Items, nil
}
