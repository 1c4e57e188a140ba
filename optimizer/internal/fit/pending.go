package fit

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/node-optimizer/node-optimizer/cluster"
)

// Model is a cluster as the scheduler sees it. Its methods leave it as it was,
// but are not safe for concurrent use.
type Model struct{}

// New builds the model. In every proof, Pending pods take their room first;
// one that fits nowhere is ignored.
func New(s *cluster.Snapshot, traits func(*corev1.Node) Traits) *Model { panic("pending") }

// Usage gives the figures of a node of the snapshot.
func (m *Model) Usage(node string) Usage { panic("pending") }

// Unmodelled names what the pod's successor would depend on that no proof
// covers, each as a phrase such as `scheduler "volcano"`. Such a pod fits nowhere.
func (m *Model) Unmodelled(pod *corev1.Pod) []string { panic("pending") }

// PoolsFor lists, sorted, the pools in which a Pending pod could run on a node
// that held only its daemons.
func (m *Model) PoolsFor(pod *corev1.Pod) []string { panic("pending") }

// Select takes what it can of each class in turn. All the nodes taken are
// cordoned from the start. Nil limits allow everything. To prove given drains
// in a given order, pass one class that is InOrder.
func (m *Model) Select(classes []Class, limits Limits) *Outcome { panic("pending") }

// Check says why an evacuation could not be made even on its own, or gives nil.
// It is for explaining nodes that something else keeps, and is cheap enough to
// call for every node.
func (m *Model) Check(evacuation Evacuation) *Refusal { panic("pending") }

// String words the causes as the scheduler does: "0/3 nodes are available: …".
func (m Misfit) String() string { panic("pending") }
