package index

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/node-optimizer/node-optimizer/cluster"
)

type budget struct {
	object   *policyv1.PodDisruptionBudget
	selector labels.Selector
}

// budgetIndex files each budget of a namespace under one label that it requires.
type budgetIndex struct {
	keys    []string
	byLabel map[[2]string][]budget
	others  []budget
}

func (c *Cluster) indexBudgets() {
	c.budgets = map[string]*budgetIndex{}
	demand := map[[3]string]int{}
	for _, object := range c.Budgets {
		if object.Spec.Selector != nil {
			for key, value := range object.Spec.Selector.MatchLabels {
				demand[[3]string{object.Namespace, key, value}]++
			}
		}
	}
	for _, object := range c.Budgets {
		selector, err := metav1.LabelSelectorAsSelector(object.Spec.Selector)
		if object.Spec.Selector == nil || err != nil {
			continue // The Eviction API has such a budget match nothing.
		}
		index := c.budgets[object.Namespace]
		if index == nil {
			index = &budgetIndex{byLabel: map[[2]string][]budget{}}
			c.budgets[object.Namespace] = index
		}
		required := object.Spec.Selector.MatchLabels
		if len(required) == 0 {
			index.others = append(index.others, budget{object, selector})
			continue
		}
		rarest := slices.MinFunc(slices.Sorted(maps.Keys(required)), func(a, b string) int {
			return demand[[3]string{object.Namespace, a, required[a]}] - demand[[3]string{object.Namespace, b, required[b]}]
		})
		if !slices.Contains(index.keys, rarest) {
			index.keys = append(index.keys, rarest)
		}
		label := [2]string{rarest, required[rarest]}
		index.byLabel[label] = append(index.byLabel[label], budget{object, selector})
	}
}

// BudgetsOf gives the disruption budgets that select the pod.
func (c *Cluster) BudgetsOf(pod *corev1.Pod) []*policyv1.PodDisruptionBudget {
	index := c.budgets[pod.Namespace]
	if index == nil {
		return nil
	}
	var found []*policyv1.PodDisruptionBudget
	match := func(budgets []budget) {
		for _, b := range budgets {
			if b.selector.Matches(labels.Set(pod.Labels)) {
				found = append(found, b.object)
			}
		}
	}
	for _, key := range index.keys {
		match(index.byLabel[[2]string{key, pod.Labels[key]}])
	}
	match(index.others)
	return found
}

// Healthy counts the Ready pods of a budget, whose own status can lag.
func (c *Cluster) Healthy(budget *policyv1.PodDisruptionBudget) int32 {
	if c.healthy == nil {
		c.healthy = map[*policyv1.PodDisruptionBudget]int32{}
		for _, pod := range c.Pods {
			for _, b := range c.BudgetsOf(pod) {
				if cluster.PodReady(pod) {
					c.healthy[b]++
				}
			}
		}
	}
	return c.healthy[budget]
}

// hashUser is an object whose selector names pod-template-hash.
type hashUser struct {
	object   string
	selector labels.Selector
}

func (c *Cluster) indexHashUsers() {
	const hash = appsv1.DefaultDeploymentUniqueLabelKey
	c.hashUsers = map[string][]hashUser{}
	add := func(kind string, object metav1.Object, namespace string, selector *metav1.LabelSelector) {
		if selector == nil || selector.MatchLabels[hash] == "" &&
			!slices.ContainsFunc(selector.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool { return r.Key == hash }) {
			return
		}
		if parsed, err := metav1.LabelSelectorAsSelector(selector); err == nil {
			c.hashUsers[namespace] = append(c.hashUsers[namespace], hashUser{kind + " " + cluster.Key(object), parsed})
		}
	}
	for _, service := range c.Services {
		add("Service", service, service.Namespace, &metav1.LabelSelector{MatchLabels: service.Spec.Selector})
	}
	for _, budget := range c.Budgets {
		add("PodDisruptionBudget", budget, budget.Namespace, budget.Spec.Selector)
	}
	for _, policy := range c.NetworkPolicies {
		add("NetworkPolicy", policy, policy.Namespace, &policy.Spec.PodSelector)
		for _, peer := range peersOf(policy) {
			namespace := policy.Namespace
			if peer.NamespaceSelector != nil {
				namespace = metav1.NamespaceAll
			}
			add("NetworkPolicy", policy, namespace, peer.PodSelector)
		}
	}
}

func peersOf(policy *networkingv1.NetworkPolicy) []networkingv1.NetworkPolicyPeer {
	var peers []networkingv1.NetworkPolicyPeer
	for _, rule := range policy.Spec.Ingress {
		peers = append(peers, rule.From...)
	}
	for _, rule := range policy.Spec.Egress {
		peers = append(peers, rule.To...)
	}
	return peers
}

// HashUser names an object that would see the pod differently without its
// pod-template-hash label, or gives "".
func (c *Cluster) HashUser(pod *corev1.Pod) string {
	if len(c.hashUsers) == 0 {
		return ""
	}
	released := labels.Set(maps.Clone(pod.Labels))
	delete(released, appsv1.DefaultDeploymentUniqueLabelKey)
	for _, namespace := range []string{pod.Namespace, metav1.NamespaceAll} {
		for _, user := range c.hashUsers[namespace] {
			if user.selector.Matches(labels.Set(pod.Labels)) != user.selector.Matches(released) {
				return user.object
			}
		}
	}
	return ""
}
