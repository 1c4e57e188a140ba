package optimizer

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/node-optimizer/node-optimizer/cluster"
)

// now is a Tuesday.
var now = time.Date(2026, 12, 1, 12, 0, 0, 0, time.UTC)

func ago(d time.Duration) metav1.Time { return metav1.NewTime(now.Add(-d)) }

// scene builds a cluster on GKE, and the policy to plan it by.
type scene struct {
	cluster.Snapshot
	policy Policy
}

// newScene has nodes of 4 CPUs in the pool "main" and the zone "a".
func newScene(nodes ...string) *scene {
	s := &scene{policy: DefaultPolicy()}
	s.Facts.Cloud = &cluster.Cloud{Provider: cluster.ProviderGKE}
	for _, name := range nodes {
		s.addNode(name, "main", "a", 4)
	}
	return s
}

func objectMeta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: namespace, Name: name, UID: types.UID("uid-" + name), CreationTimestamp: ago(3 * time.Hour),
		Labels: map[string]string{}, Annotations: map[string]string{},
	}
}

func (s *scene) addNode(name, pool, zone string, cpus int64) *corev1.Node {
	node := &corev1.Node{ObjectMeta: objectMeta("", name), Spec: corev1.NodeSpec{ProviderID: "gce://p/" + zone + "/" + name}}
	node.Labels = map[string]string{corev1.LabelHostname: name, corev1.LabelTopologyZone: zone, "cloud.google.com/gke-nodepool": pool}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	node.Status.NodeInfo.KubeletVersion = "v1.34.3-gke.100"
	node.Status.Allocatable = corev1.ResourceList{
		corev1.ResourceCPU: *resource.NewQuantity(cpus, resource.DecimalSI), corev1.ResourcePods: resource.MustParse("110"),
		corev1.ResourceMemory: *resource.NewQuantity(cpus<<32, resource.BinarySI),
	}
	s.Nodes = append(s.Nodes, node)
	if s.pool(pool) == nil {
		s.Facts.Cloud.Pools = append(s.Facts.Cloud.Pools, cluster.Pool{
			Name: pool, Autoscaled: true, MachineType: fmt.Sprint("type-", cpus), Capacity: cluster.OnDemand, Groups: []cluster.Group{{ID: pool + "-group"}},
		})
	}
	group := &s.pool(pool).Groups[0]
	group.Size++
	group.VMs = append(group.VMs, cluster.VM{ProviderID: node.Spec.ProviderID, Zone: zone, State: cluster.VMRunning})
	return node
}

func (s *scene) pool(name string) *cluster.Pool {
	for i, pool := range s.Facts.Cloud.Pools {
		if pool.Name == name {
			return &s.Facts.Cloud.Pools[i]
		}
	}
	return nil
}

func (s *scene) node(name string) *corev1.Node {
	return s.Nodes[slices.IndexFunc(s.Nodes, func(n *corev1.Node) bool { return n.Name == name })]
}

func (s *scene) vm(name string) *cluster.VM {
	_, _, vm := s.Facts.Cloud.Find(s.node(name).Spec.ProviderID)
	return vm
}

func (s *scene) pod(name string) *corev1.Pod {
	return s.Pods[slices.IndexFunc(s.Pods, func(p *corev1.Pod) bool { return p.Name == name })]
}

func (s *scene) taint(node, key string, effect corev1.TaintEffect) {
	s.node(node).Spec.Taints = append(s.node(node).Spec.Taints, corev1.Taint{Key: key, Effect: effect})
}

func (s *scene) kill(node string) {
	s.node(node).Status.Conditions[0].Status = corev1.ConditionUnknown
	for _, pod := range s.Pods {
		if pod.Spec.NodeName == node {
			sicken(pod)
		}
	}
}

func sicken(pod *corev1.Pod) { pod.Status.Conditions[0].Status = corev1.ConditionFalse }

// claim marks a node as a run does before it looks again.
func (s *scene) claim(name string) {
	node := s.node(name)
	node.Spec.Unschedulable = true
	node.Annotations[cluster.AnnotationScaleDownDisabled] = "true"
	node.Annotations[cluster.AnnotationClaim] = fmt.Sprintf(`{"version":1,"uid":%q,"draining":true,"cordoned":true,"scaleDownDisabled":{}}`, node.UID)
}

func ownedByKind(apiVersion, kind, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name, UID: types.UID("uid-" + name), Controller: new(true)}}
}

func (s *scene) addPod(name, node string, milliCPU int64, owners []metav1.OwnerReference) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: objectMeta("shop", name)}
	pod.OwnerReferences = owners
	pod.Spec = corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "app", Resources: corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(milliCPU, resource.DecimalSI)},
	}}}}
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	s.Pods = append(s.Pods, pod)
	return pod
}

func (s *scene) addPending(name string, milliCPU int64, age time.Duration) *corev1.Pod {
	pod := s.addPod(name, "", milliCPU, nil)
	pod.CreationTimestamp = ago(age)
	pod.Status = corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable},
	}}
	return pod
}

// addDeployment has one pod, NAME-0 and so on, on each of the nodes.
func (s *scene) addDeployment(name string, milliCPU int64, nodes ...string) *appsv1.Deployment {
	count := int32(len(nodes))
	deployment := &appsv1.Deployment{ObjectMeta: objectMeta("shop", name), Spec: appsv1.DeploymentSpec{Replicas: &count}}
	deployment.Status = appsv1.DeploymentStatus{Replicas: count, UpdatedReplicas: count}
	set := &appsv1.ReplicaSet{ObjectMeta: objectMeta("shop", name+"-5d9c"), Spec: appsv1.ReplicaSetSpec{Replicas: &count}}
	set.OwnerReferences = ownedByKind("apps/v1", "Deployment", name)
	s.Deployments, s.ReplicaSets = append(s.Deployments, deployment), append(s.ReplicaSets, set)
	for i, node := range nodes {
		pod := s.addPod(fmt.Sprint(name, "-", i), node, milliCPU, ownedByKind("apps/v1", "ReplicaSet", set.Name))
		pod.Labels = map[string]string{"app": name, appsv1.DefaultDeploymentUniqueLabelKey: "5d9c"}
	}
	return deployment
}

func (s *scene) addStatefulSet(name string, nodes ...string) *appsv1.StatefulSet {
	set := &appsv1.StatefulSet{ObjectMeta: objectMeta("shop", name), Spec: appsv1.StatefulSetSpec{Replicas: new(int32(len(nodes)))}}
	s.StatefulSets = append(s.StatefulSets, set)
	for i, node := range nodes {
		s.addPod(fmt.Sprint(name, "-", i), node, 100, ownedByKind("apps/v1", "StatefulSet", name)).Labels["app"] = name
	}
	return set
}

func (s *scene) addBudget(name, app string, healthy, desired int32) *policyv1.PodDisruptionBudget {
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: objectMeta("shop", name)}
	budget.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
	budget.Status = policyv1.PodDisruptionBudgetStatus{CurrentHealthy: healthy, DesiredHealthy: desired, DisruptionsAllowed: max(healthy-desired, 0)}
	s.Budgets = append(s.Budgets, budget)
	return budget
}

func (s *scene) addQuota(name corev1.ResourceName, used, hard string) *corev1.ResourceQuota {
	quota := &corev1.ResourceQuota{ObjectMeta: objectMeta("shop", "compute"), Status: corev1.ResourceQuotaStatus{
		Hard: corev1.ResourceList{name: resource.MustParse(hard)}, Used: corev1.ResourceList{name: resource.MustParse(used)},
	}}
	s.Quotas = append(s.Quotas, quota)
	return quota
}

func (s *scene) addPrice(machineType string, capacity cluster.Capacity, hourly float64) {
	s.Facts.Prices = append(s.Facts.Prices, cluster.Price{MachineType: machineType, Capacity: capacity, Hourly: hourly, Currency: "USD", Source: "list"})
}

func (s *scene) uncapped() *scene {
	s.policy.MaxNodes = intstr.FromString("100%")
	return s
}

func (s *scene) choose() *Plan { return Choose(&s.Snapshot, s.policy, now) }

func (s *scene) named(operation cluster.Operation, nodes ...string) *Plan {
	return ForNamed(&s.Snapshot, s.policy, now, operation, nodes)
}

// checkSaved makes sure that a saved snapshot keeps every field that the rules read.
func (s *scene) checkSaved(t *testing.T) {
	t.Helper()
	var file bytes.Buffer
	expect(t, "write", s.Write(&file), nil)
	saved, err := cluster.Read(&file)
	if err != nil {
		t.Fatal(err)
	}
	before, after := s.choose(), Choose(saved, s.policy, now)
	expect(t, "codes from the saved snapshot", codes(after, "victim"), codes(before, "victim"))
	expect(t, "moves from the saved snapshot", moves(after), moves(before))
}

// codes gives the distinct codes that keep a node, sorted.
func codes(plan *Plan, node string) string {
	var found []string
	for _, kept := range plan.Kept {
		for _, blocker := range kept.Blockers {
			if kept.Node == node {
				found = append(found, blocker.Code)
			}
		}
	}
	slices.Sort(found)
	return strings.Join(slices.Compact(found), " ")
}

// actions words a plan's actions, such as "replace n1 (old) +main".
func actions(plan *Plan) string {
	var lines []string
	for _, action := range plan.Actions {
		line := fmt.Sprintf("%s %s (%s)", action.Action, action.Node, action.Reason)
		if action.NewNode != nil {
			line += " +" + action.NewNode.Pool
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, ", ")
}

// moves words all the moves of a plan, sorted, such as "web-0:evict+gap".
func moves(plan *Plan) string {
	var lines []string
	for _, action := range plan.Actions {
		for _, move := range action.Moves {
			line := strings.TrimPrefix(move.Pod, "shop/") + ":" + string(move.Method)
			if move.Gap {
				line += "+gap"
			}
			if move.To == "" {
				line += "+unplaced"
			}
			lines = append(lines, line)
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, " ")
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func warns(plan *Plan, text string) bool {
	return slices.ContainsFunc(plan.Warnings, func(warning string) bool { return strings.Contains(warning, text) })
}
