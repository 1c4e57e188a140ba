package fit

import (
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// passingTaints are the prefixes of taints that tell of one node's condition
// or fate, and which a new node of its pool will not have.
var passingTaints = []string{
	"node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "ToBeDeletedByClusterAutoscaler",
	"DeletionCandidateOfClusterAutoscaler", "karpenter.sh/disrupt", "weave.works/kured", "aws-node-termination-handler/",
	"cloud.google.com/impending-node-termination", "node-optimizer.io/",
}

// withNewNodes gives a model that also holds the nodes which the evacuations
// would add, or m itself if there are none.
func (m *Model) withNewNodes(evacuations []Evacuation) *Model {
	var added []NewNode
	named := map[string]bool{}
	for _, e := range evacuations {
		if e.NewNode != nil && !named[e.NewNode.Name] {
			added, named[e.NewNode.Name] = append(added, *e.NewNode), true
		}
	}
	if len(added) == 0 {
		return m
	}
	s, nodes := *m.snapshot, slices.Clone(m.nodes)
	s.Pods, s.CSINodes = slices.Clip(s.Pods), slices.Clip(s.CSINodes)
	for _, wanted := range added {
		like := m.nodeIDs[wanted.Like]
		clone := node{Node: cloneNode(m.nodes[like].Node, wanted.Name), Traits: m.nodes[like].Traits, planned: true}
		clone.Destination = true
		nodes = append(nodes, clone)
		s.Pods = append(s.Pods, m.daemonsOf(clone.Node, like)...)
		if csiNode := m.volumes.csiNodes[like]; csiNode != nil {
			renamed := *csiNode
			renamed.Name = wanted.Name
			s.CSINodes = append(s.CSINodes, &renamed)
		}
	}
	return build(&s, nodes)
}

func cloneNode(like *corev1.Node, name string) *corev1.Node {
	clone := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: maps.Clone(like.Labels)}, Status: like.Status}
	// Storage drivers repeat a node's name under keys of their own.
	for key, value := range like.Labels {
		if key == corev1.LabelHostname || value == like.Name {
			clone.Labels[key] = name
		}
	}
	for _, taint := range like.Spec.Taints {
		if !slices.ContainsFunc(passingTaints, func(prefix string) bool { return strings.HasPrefix(taint.Key, prefix) }) {
			clone.Spec.Taints = append(clone.Spec.Taints, taint)
		}
	}
	return clone
}

// daemonsOf copies the daemons of the model node, which show what admission
// adds to them, and makes those that it lacks from their DaemonSets.
func (m *Model) daemonsOf(clone *corev1.Node, like nodeID) []*corev1.Pod {
	var daemons []*corev1.Pod
	copied := map[objectKey]bool{}
	for _, id := range m.nodes[like].residents {
		if p := &m.pods[id]; p.daemon && p.DeletionTimestamp == nil {
			twin := *p.Pod
			twin.Spec.NodeName = clone.Name
			daemons = append(daemons, &twin)
			if owner := metav1.GetControllerOfNoCopy(p.Pod); owner != nil {
				copied[objectKey{p.Namespace, owner.Name}] = true
			}
		}
	}
	for _, set := range m.snapshot.DaemonSets {
		template := &set.Spec.Template
		daemon := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
		if copied[objectKey{set.Namespace, set.Name}] || len(template.Spec.Containers) == 0 ||
			!toleratesAll(template.Spec.Tolerations, clone) || !selects(nodeaffinity.GetRequiredNodeAffinity(daemon), clone) {
			continue
		}
		daemon.Namespace, daemon.Name, daemon.Spec.NodeName = set.Namespace, set.Name+"-"+clone.Name, clone.Name
		daemon.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))}
		daemons = append(daemons, daemon)
	}
	return daemons
}
