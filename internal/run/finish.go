package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/drain"
	"github.com/node-optimizer/node-optimizer/internal/state"
)

// finish cleans up after a last step that took effect. Every part is safe to repeat.
func (s *Session) finish(ctx context.Context, entry *state.Entry, outcome *Outcome) error {
	var err error
	switch entry.Call.Step {
	case state.HandOver:
		if _, err := s.liveNode(ctx, entry); !errors.Is(err, drain.ErrNodeGone) {
			return errors.Join(err, s.handOver(entry, outcome))
		}
		entry.Phase, outcome.Message = state.Finishing, "removed by the autoscaler"
	case state.KeepCordon:
		outcome.Message, err = "left cordoned", s.drainer.Leave(s.undoing, entry.Node)
	case state.DeleteNode:
		outcome.Message = "the Node is deleted; no VM was touched"
	case state.RemoveVM:
		outcome.Message, err = "the VM is deleted", s.deleteNode(s.undoing, entry)
	case state.StopVM:
		outcome.Message, err = "the VM is stopped", s.deleteNode(s.undoing, entry)
	case state.RecreateVM:
		err = s.finishRecreate(ctx, entry, outcome)
	case state.Maintain:
		outcome.Message = "the node is back and Ready"
		if err = s.cleanUpHost(entry); err == nil {
			err = s.restore(entry.Node)
		}
	}
	if err != nil {
		return err
	}
	if err := s.askHooks(s.undoing, entry, drain.Hook.After); err != nil {
		return err
	}
	addition := s.state.Addition(entry.Addition)
	if addition != nil && !entry.Surplus {
		outcome.NewNode = addition.Node
	}
	if entry.PoolNodes > 0 && !entry.Named && (entry.Operation == cluster.Remove || addition != nil && addition.Pool != entry.Pool) {
		s.state.Shrank(entry.Pool, entry.PoolNodes-1, time.Now())
	}
	if outcome.Status == Done {
		delete(s.state.Nodes, entry.Node)
	}
	return nil
}

func (s *Session) handOver(entry *state.Entry, outcome *Outcome) error {
	outcome.Message = "left to the autoscaler until " + entry.Call.Deadline.UTC().Format(time.RFC3339)
	if err := s.drainer.HandOver(s.undoing, entry.Node); err != nil {
		return err
	}
	entry.Phase = state.HandedOver
	return s.save()
}

// finishRecreate waits for the VM that the group makes in place of the old one.
// On GKE that has the old name, and its Node may be the old object with our cordon.
func (s *Session) finishRecreate(ctx context.Context, entry *state.Entry, outcome *Outcome) error {
	call := entry.Call
	s.Note(entry.Node, "waiting", "for the new VM to join")
	var cloud *cluster.Cloud
	err := s.awaitJoin(ctx, call.Deadline.Add(s.Limits.Join-s.Limits.Cloud), func() (done bool, err error) {
		if cloud, err = s.provider.Observe(ctx); err != nil {
			return false, err
		}
		for _, vm := range successors(cloud, call) {
			node, err := s.nodeOf(ctx, vm.ProviderID)
			if err != nil {
				return false, err
			}
			if node != nil && (node.UID != entry.UID || bootOf(node) != call.Boot) {
				outcome.NewNode = node.Name
				return s.serves(ctx, node)
			}
		}
		return false, nil
	})
	switch {
	case errors.Is(err, errNoJoin) && cloud != nil:
		outcome.Status, outcome.Message = Failed, "the old VM is gone, but "+err.Error()
	case err != nil:
		return err
	default:
		outcome.Message = "the new node is Ready"
	}
	if _, _, sameName := cloud.Find(call.VM.ProviderID); sameName != nil {
		// A kubelet registers only when it starts, so deleting this Node would lose the new VM.
		return s.restore(entry.Node)
	}
	return s.deleteNode(s.undoing, entry)
}

// successors lists the running VMs that the group has made since the call.
func successors(cloud *cluster.Cloud, call *state.Call) []cluster.VM {
	if _, _, vm := cloud.Find(call.VM.ProviderID); vm != nil && (vm.ID != call.VM.ID || vm.Started.After(call.VM.Started)) {
		return slices.DeleteFunc([]cluster.VM{*vm}, func(vm cluster.VM) bool { return vm.State != cluster.VMRunning })
	}
	_, group := findGroup(cloud, call.VM.Group)
	if group == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(group.VMs), func(vm cluster.VM) bool {
		return vm.State != cluster.VMRunning || slices.Contains(call.Members, vm.ID)
	})
}

// bootOf changes when a Node comes to stand for another machine.
func bootOf(node *corev1.Node) string {
	boot := node.Status.NodeInfo.BootID
	for _, condition := range node.Status.Conditions {
		if boot == "" && condition.Type == corev1.NodeReady {
			boot = fmt.Sprint(condition.LastTransitionTime.Unix())
		}
	}
	return boot
}
