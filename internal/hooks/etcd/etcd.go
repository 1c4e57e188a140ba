// Package etcd is a hook that keeps etcd's quorum while control-plane nodes go or restart.
package etcd

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/drain"
	"github.com/node-optimizer/node-optimizer/internal/hooks"
)

const notConfigured = "a control-plane node goes only with its etcd member: set --etcd-endpoints, --etcd-cacert, --etcd-cert and --etcd-key"

// Hook removes the etcd member of a node that goes, and moves leadership off one that restarts.
type Hook struct {
	hooks.Passive
	Client kubernetes.Interface
	// Without Endpoints, no control-plane node may be removed.
	Endpoints []string
	TLS       *tls.Config
	// MinMembers is how many voting members must remain after a working one is removed.
	MinMembers int
}

// memo names the node's member. Member is 0 where etcd runs on other machines.
type memo struct {
	Cluster uint64 `json:"cluster,string"`
	Member  uint64 `json:"member,string"`
}

// Name implements drain.Hook.
func (*Hook) Name() string { return "etcd" }

// Applies implements drain.Hook.
func (h *Hook) Applies(_ context.Context, target drain.Target) (bool, error) {
	guarded := target.Operation.EndsVM() || (target.Operation.Restarts() && len(h.Endpoints) > 0)
	return guarded && cluster.IsControlPlane(target.Node), nil
}

// MayDrain finds the node's member, and refuses if etcd cannot spare it.
func (h *Hook) MayDrain(ctx context.Context, target drain.Target) (drain.Verdict, error) {
	if len(h.Endpoints) == 0 {
		return hooks.Refuse(notConfigured), nil
	}
	m, err := h.list(ctx)
	if err != nil {
		return drain.Verdict{}, err
	}
	found := m.on(target.Node)
	if len(found) > 1 {
		return hooks.Refuse("etcd members %s and %s both seem to be on this node: remove the stale one with etcdctl", found[0], found[1]), nil
	}
	note := memo{Cluster: m.clusterID}
	if len(found) == 1 {
		note.Member = found[0].ID
	} else if verdict, err := h.runsNoMember(ctx, target.Node.Name); verdict.Answer != drain.Go {
		return verdict, err
	}
	if target.Operation.EndsVM() {
		if verdict, err := h.anotherServes(ctx, target.Node.Name); verdict.Answer != drain.Go {
			return verdict, err
		}
	}
	if verdict := h.spare(ctx, m, m.byID(note.Member), target); verdict.Answer != drain.Go {
		return verdict, nil
	}
	return hooks.Remember(note)
}

// runsNoMember guards against endpoints of another etcd cluster.
func (h *Hook) runsNoMember(ctx context.Context, node string) (drain.Verdict, error) {
	pods, err := h.Client.CoreV1().Pods(metav1.NamespaceSystem).List(ctx,
		metav1.ListOptions{LabelSelector: "component=etcd", FieldSelector: "spec.nodeName=" + node})
	if err != nil {
		return drain.Verdict{}, fmt.Errorf("look for etcd's pod: %w", err)
	}
	for i := range pods.Items {
		if cluster.PodReady(&pods.Items[i]) {
			return hooks.Refuse("the node runs %s, but no member has its name or address: are --etcd-endpoints those of this cluster?", cluster.Key(&pods.Items[i])), nil
		}
	}
	return hooks.Go(), nil
}

// anotherServes guards the last API server, which outside etcd would not miss.
func (h *Hook) anotherServes(ctx context.Context, leaving string) (drain.Verdict, error) {
	nodes, err := h.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return drain.Verdict{}, fmt.Errorf("list nodes: %w", err)
	}
	for i := range nodes.Items {
		if node := &nodes.Items[i]; node.Name != leaving && cluster.IsControlPlane(node) && cluster.NodeReady(node) {
			return hooks.Go(), nil
		}
	}
	return hooks.Refuse("no other control-plane node is Ready: add one first"), nil
}

// spare says whether the cluster can do without the member, which is nil if the node has none.
func (h *Hook) spare(ctx context.Context, m *membership, leaving *member, target drain.Target) drain.Verdict {
	h.examine(ctx, m)
	others := m.votersBut(leaving)
	for _, other := range others {
		if other.sick != nil {
			return hooks.Refuse("quorum would be at risk: etcd member %s is not healthy (%v)", other, other.sick)
		}
	}
	switch {
	case leaving == nil || leaving.IsLearner:
	case target.Operation.Restarts() && len(others) < 2:
		return hooks.Refuse("etcd would lose its quorum while the node is down: it needs 3 voting members, and has %d", len(others)+1)
	case leaving.sick != nil && !cluster.NodeReady(target.Node):
		// A dead member only raises the quorum, so the cluster is safer without it.
	case target.Operation.EndsVM() && len(others) < h.MinMembers:
		return hooks.Refuse("quorum would be at risk: etcd would be left with %d voting members; add one first, or lower --etcd-min-members from %d", len(others), h.MinMembers)
	}
	return hooks.Go()
}

// Drained moves leadership away, and then removes the member if the node goes.
// Any earlier, the node's API server would be cut off in mid-drain.
func (h *Hook) Drained(ctx context.Context, target drain.Target) (drain.Verdict, error) {
	m, leaving, err := h.look(ctx, target)
	if err != nil || leaving == nil {
		return hooks.Go(), err
	}
	if verdict := h.spare(ctx, m, leaving, target); verdict.Answer != drain.Go {
		return verdict, nil
	}
	survivor := m.votersBut(leaving)[0]
	if leaving.leader {
		err := h.call(ctx, leaving.ClientURLs, func(ctx context.Context, client *clientv3.Client) error {
			_, err := client.MoveLeader(ctx, survivor.ID)
			return err
		})
		if err != nil {
			return hooks.Wait("moving etcd's leadership to %s: %v", survivor, err), nil
		}
		return hooks.Wait("moved etcd's leadership to %s", survivor), nil
	}
	if !target.Operation.EndsVM() {
		return hooks.Go(), nil
	}
	err = h.call(ctx, survivor.ClientURLs, func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.MemberRemove(ctx, leaving.ID)
		return err
	})
	if err != nil && !errors.Is(err, rpctypes.ErrMemberNotFound) {
		// The call may have gone through. The next look tells.
		return hooks.Wait("removing etcd member %s: %v", leaving, err), nil
	}
	return hooks.Go(), nil
}

// After waits for the member of a restarted node.
func (h *Hook) After(ctx context.Context, target drain.Target) (drain.Verdict, error) {
	if !target.Operation.Restarts() {
		return hooks.Go(), nil
	}
	_, back, err := h.look(ctx, target)
	if err != nil || back == nil || back.IsLearner {
		return hooks.Go(), err
	}
	if err := h.probe(ctx, back); err != nil {
		return hooks.Wait("etcd member %s is not healthy yet (%v)", back, err), nil
	}
	return hooks.Go(), nil
}

// Undo has nothing to take back, but a node whose member is gone cannot serve again.
func (h *Hook) Undo(ctx context.Context, target drain.Target) (drain.Verdict, error) {
	note, err := hooks.Recall[memo](target)
	if err != nil || note.Member == 0 || !target.Operation.EndsVM() {
		return hooks.Go(), err
	}
	_, leaving, err := h.look(ctx, target)
	if err == nil && leaving == nil {
		return drain.Verdict{}, fmt.Errorf("the node's etcd member has been removed, which %w", drain.ErrIrreversible)
	}
	return hooks.Go(), err
}

// look lists the members afresh. The memo's member is nil if it is not among them.
func (h *Hook) look(ctx context.Context, target drain.Target) (*membership, *member, error) {
	note, err := hooks.Recall[memo](target)
	if err != nil {
		return nil, nil, err
	}
	m, err := h.list(ctx)
	if err != nil {
		return nil, nil, err
	}
	if m.clusterID != note.Cluster {
		return nil, nil, fmt.Errorf("the work began on etcd cluster %x, but --etcd-endpoints lead to %x", note.Cluster, m.clusterID)
	}
	return m, m.byID(note.Member), nil
}
