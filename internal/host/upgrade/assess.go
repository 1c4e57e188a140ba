package upgrade

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/node-optimizer/node-optimizer/cluster"
)

// Stage is where an upgrade stands, and what comes next.
type Stage struct {
	Status
	// ControlPlanes all go before any of the Workers. Both are empty unless the upgrade is Progressing.
	ControlPlanes, Workers []string
}

// Assess compares the upgrade with the cluster. It changes nothing.
func (u *NodeUpgrade) Assess(nodes []*corev1.Node, serverVersion string) Stage {
	selector, err := metav1.LabelSelectorAsSelector(cmp.Or(u.Spec.NodeSelector, &metav1.LabelSelector{}))
	if err != nil {
		return Stage{Status: Status{Phase: Refused, Message: "spec.nodeSelector: " + err.Error()}}
	}
	var stage Stage
	var pending []*corev1.Node
	for _, node := range nodes {
		if !selector.Matches(labels.Set(node.Labels)) || (len(u.Spec.NodeNames) > 0 && !slices.Contains(u.Spec.NodeNames, node.Name)) {
			continue
		}
		stage.Nodes++
		if reports(node, u.Spec.Version) {
			stage.Upgraded++
		} else {
			pending = append(pending, node)
		}
	}
	switch problem := mismatch(u.Spec.Version, serverVersion, nodes, pending); {
	case stage.Nodes == 0:
		stage.Phase, stage.Message = Refused, "it selects no node"
	case len(pending) == 0:
		stage.Phase, stage.Message = Complete, "every selected node reports "+u.Spec.Version
	case problem != "":
		stage.Phase, stage.Message = Refused, problem
	default:
		for _, node := range pending {
			if cluster.IsControlPlane(node) {
				stage.ControlPlanes = append(stage.ControlPlanes, node.Name)
			} else {
				stage.Workers = append(stage.Workers, node.Name)
			}
		}
		stage.Phase = Progressing
		stage.Message = fmt.Sprintf("to go: control-plane nodes %d, workers %d", len(stage.ControlPlanes), len(stage.Workers))
	}
	return stage
}

// Propose returns the named upgrade as it would be with this spec, whether or not it exists.
func Propose(existing []*NodeUpgrade, name string, spec Spec, retry bool) (*NodeUpgrade, error) {
	at := slices.IndexFunc(existing, func(u *NodeUpgrade) bool { return u.Name == name })
	if at < 0 {
		return &NodeUpgrade{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}, nil
	}
	u, same := *existing[at], equality.Semantic.DeepEqual
	if !u.Settled() && !same([]any{u.Spec.Version, u.Spec.NodeSelector, u.Spec.NodeNames}, []any{spec.Version, spec.NodeSelector, spec.NodeNames}) {
		return nil, fmt.Errorf("NodeUpgrade %s is under way, for other nodes or another version: delete it, or give this one another --name", name)
	}
	if spec.Retry = u.Spec.Retry; retry {
		spec.Retry++
	}
	if !same(u.Spec, spec) {
		u.Spec, u.Status = spec, Status{}
	}
	return &u, nil
}
