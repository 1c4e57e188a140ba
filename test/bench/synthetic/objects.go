// Package synthetic makes up clusters, for benchmarks and for tests of the planner.
package synthetic

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/google/uuid"

	"github.com/node-optimizer/node-optimizer/cluster"
)

// LabelPool names a node's pool, and Driver is the CSI driver of all disks.
const (
	LabelPool = "cloud.google.com/gke-nodepool"
	Driver    = "pd.csi.storage.gke.io"
)

// Now is a moment at which everything has settled, and nothing is old.
var Now = time.Date(2026, time.December, 1, 12, 0, 0, 0, time.UTC)

var born = metav1.NewTime(Now.Add(-72 * time.Hour))

// Cluster is a snapshot under construction. Its objects are whole, so that an
// API server would take them.
type Cluster struct{ cluster.Snapshot }

// Meta is the metadata of an object that has been there for days.
func Meta(kind, namespace, name string) metav1.ObjectMeta {
	uid := uuid.NewSHA1(uuid.Nil, []byte(kind+"/"+namespace+"/"+name))
	return metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(uid.String()), CreationTimestamp: born}
}

// Size lists millicores and MiB.
func Size(milliCPU, mebibytes int) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(int64(milliCPU), resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(int64(mebibytes)<<20, resource.BinarySI),
	}
}

// Container is a container with these requests.
func Container(name string, requests corev1.ResourceList) corev1.Container {
	return corev1.Container{Name: name, Image: "registry.example/" + name + ":1", Resources: corev1.ResourceRequirements{Requests: requests}}
}

// Template is for pods of one container, labelled app=name.
func Template(namespace, name string, requests corev1.ResourceList) *corev1.PodTemplateSpec {
	return &corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"app": name}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{Container("main", requests)}},
	}
}

// App selects the pods of a Template.
func App(name string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
}

// In is a term for the nodes with one of the values.
func In(key string, values ...string) corev1.NodeSelectorTerm {
	return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}}}
}

// AddNamespace adds a namespace.
func (c *Cluster) AddNamespace(name string, more labels.Set) {
	namespace := &corev1.Namespace{ObjectMeta: Meta("Namespace", "", name)}
	namespace.Labels = labels.Merge(more, labels.Set{corev1.LabelMetadataName: name})
	c.Namespaces = append(c.Namespaces, namespace)
}

// AddNode adds a Ready node with room for 110 pods.
func (c *Cluster) AddNode(name, pool, zone string, allocatable corev1.ResourceList) *corev1.Node {
	allocatable[corev1.ResourcePods] = resource.MustParse("110")
	node := &corev1.Node{ObjectMeta: Meta("Node", "", name), Status: corev1.NodeStatus{
		Allocatable: allocatable, Capacity: allocatable,
		Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: born}},
	}}
	node.Spec.ProviderID = "gce://example/" + zone + "/" + name
	node.Labels = map[string]string{corev1.LabelHostname: name, corev1.LabelTopologyZone: zone, LabelPool: pool}
	c.Nodes = append(c.Nodes, node)
	return node
}

// AddPod adds a pod without an owner. It is Pending if node is empty.
func (c *Cluster) AddPod(template *corev1.PodTemplateSpec, name, node string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: Meta("Pod", template.Namespace, name), Spec: template.Spec}
	pod.Labels, pod.Annotations, pod.Spec.NodeName = template.Labels, template.Annotations, node
	pod.Status.Phase = corev1.PodPending
	if node != "" {
		pod.Status = corev1.PodStatus{
			Phase: corev1.PodRunning, StartTime: &born,
			Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: born}},
		}
	}
	c.Pods = append(c.Pods, pod)
	return pod
}

func (c *Cluster) addPods(template *corev1.PodTemplateSpec, owner metav1.Object, kind string, nodes []string) []*corev1.Pod {
	for i, node := range nodes {
		c.AddPod(template, fmt.Sprintf("%s-%d", owner.GetName(), i), node).OwnerReferences = ownedBy(owner, kind)
	}
	return c.Pods[len(c.Pods)-len(nodes):]
}

func ownedBy(owner metav1.Object, kind string) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind(kind))}
}

func unnamed(template *corev1.PodTemplateSpec) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: template.Labels, Annotations: template.Annotations}, Spec: template.Spec}
}

// AddDeployment adds a Deployment, its ReplicaSet, and a pod on each of the nodes.
func (c *Cluster) AddDeployment(template *corev1.PodTemplateSpec, nodes []string) []*corev1.Pod {
	const hash = "7c4f"
	replicas := int32(len(nodes))
	deployment := &appsv1.Deployment{
		ObjectMeta: Meta("Deployment", template.Namespace, template.Name),
		Spec:       appsv1.DeploymentSpec{Replicas: &replicas, Selector: App(template.Name), Template: unnamed(template)},
		Status:     appsv1.DeploymentStatus{Replicas: replicas, UpdatedReplicas: replicas, ReadyReplicas: replicas, AvailableReplicas: replicas},
	}
	hashed := *template
	hashed.Labels = labels.Merge(template.Labels, labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: hash})
	set := &appsv1.ReplicaSet{
		ObjectMeta: Meta("ReplicaSet", template.Namespace, template.Name+"-"+hash),
		Spec:       appsv1.ReplicaSetSpec{Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: hashed.Labels}, Template: unnamed(&hashed)},
		Status:     appsv1.ReplicaSetStatus{Replicas: replicas, ReadyReplicas: replicas, AvailableReplicas: replicas},
	}
	set.Labels, set.OwnerReferences = hashed.Labels, ownedBy(deployment, "Deployment")
	c.Deployments, c.ReplicaSets = append(c.Deployments, deployment), append(c.ReplicaSets, set)
	return c.addPods(&hashed, set, "ReplicaSet", nodes)
}

// AddStatefulSet adds a StatefulSet, and a pod on each of the nodes.
func (c *Cluster) AddStatefulSet(template *corev1.PodTemplateSpec, nodes []string) []*corev1.Pod {
	replicas := int32(len(nodes))
	set := &appsv1.StatefulSet{
		ObjectMeta: Meta("StatefulSet", template.Namespace, template.Name),
		Spec:       appsv1.StatefulSetSpec{Replicas: &replicas, Selector: App(template.Name), Template: unnamed(template)},
		Status:     appsv1.StatefulSetStatus{Replicas: replicas, UpdatedReplicas: replicas, ReadyReplicas: replicas, AvailableReplicas: replicas},
	}
	c.StatefulSets = append(c.StatefulSets, set)
	return c.addPods(template, set, "StatefulSet", nodes)
}

// AddDaemonSet adds a DaemonSet that tolerates every taint, and a pod on each node so far.
func (c *Cluster) AddDaemonSet(template *corev1.PodTemplateSpec) {
	template.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	set := &appsv1.DaemonSet{
		ObjectMeta: Meta("DaemonSet", template.Namespace, template.Name),
		Spec:       appsv1.DaemonSetSpec{Selector: App(template.Name), Template: unnamed(template)},
	}
	c.DaemonSets = append(c.DaemonSets, set)
	nodes := make([]string, len(c.Nodes))
	for i, node := range c.Nodes {
		nodes[i] = node.Name
	}
	c.addPods(template, set, "DaemonSet", nodes)
}

// AddBudget lets one of a workload's pods go at a time.
func (c *Cluster) AddBudget(template *corev1.PodTemplateSpec, pods int) {
	one, count := intstr.FromInt32(1), int32(pods)
	c.Budgets = append(c.Budgets, &policyv1.PodDisruptionBudget{
		ObjectMeta: Meta("PodDisruptionBudget", template.Namespace, template.Name),
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: App(template.Name), MaxUnavailable: &one},
		Status:     policyv1.PodDisruptionBudgetStatus{ExpectedPods: count, CurrentHealthy: count, DesiredHealthy: count - 1, DisruptionsAllowed: 1},
	})
}

// AddDisk adds a volume, and a claim of the same name that is bound to it. It
// can be reached from the nodes that match any of the terms, or from all.
func (c *Cluster) AddDisk(namespace, name string, mode corev1.PersistentVolumeAccessMode, from ...corev1.NodeSelectorTerm) *corev1.PersistentVolume {
	size, modes := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("20Gi")}, []corev1.PersistentVolumeAccessMode{mode}
	volume := &corev1.PersistentVolume{ObjectMeta: Meta("PersistentVolume", "", name), Spec: corev1.PersistentVolumeSpec{
		Capacity: size, AccessModes: modes, ClaimRef: &corev1.ObjectReference{Namespace: namespace, Name: name},
		PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: Driver, VolumeHandle: name}},
	}}
	if len(from) > 0 {
		volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: from}}
	}
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: Meta("PersistentVolumeClaim", namespace, name),
		Spec:       corev1.PersistentVolumeClaimSpec{AccessModes: modes, VolumeName: name, Resources: corev1.VolumeResourceRequirements{Requests: size}},
		Status:     corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound},
	}
	claim.Annotations = map[string]string{volumehelpers.AnnBindCompleted: "yes"}
	c.Volumes, c.Claims = append(c.Volumes, volume), append(c.Claims, claim)
	return volume
}

// Mount gives a pod a claim, and leaves alone the pods that share its volumes.
func Mount(spec *corev1.PodSpec, claim string) {
	count := len(spec.Volumes)
	spec.Volumes = append(spec.Volumes[:count:count], corev1.Volume{
		Name:         fmt.Sprintf("disk-%d", count),
		VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}},
	})
}
