package host

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-optimizer/node-optimizer/cluster"
)

// Rebooter is the last step of a reboot. Its order is the boot id that has to go.
type Rebooter struct {
	Pods *Pods
	// Image is node-optimizer's own.
	Image string
	// Command is the host's program that reboots it, with its arguments.
	Command []string
}

func (r *Rebooter) task(node, bootID string) Task {
	args := append([]string{"host", "reboot", "--root=" + mountPath, "--boot-id=" + bootID, "--"}, r.Command...)
	return Task{Kind: string(cluster.Reboot), Node: node, Key: bootID, Container: corev1.Container{Image: r.Image, Args: args}}
}

// Order notes the node's boot id.
func (*Rebooter) Order(node *corev1.Node, _ string) (string, error) {
	return node.Status.NodeInfo.BootID, nil
}

// Start creates the pod that reboots the host.
func (r *Rebooter) Start(ctx context.Context, node, bootID string) error {
	return r.Pods.Start(ctx, r.task(node, bootID))
}

// Check waits for a new boot id on a Ready node. The pod's end says nothing of success.
func (r *Rebooter) Check(ctx context.Context, name, bootID string) (started, done bool, failure string, err error) {
	pod, node, err := r.Pods.Look(ctx, r.task(name, bootID))
	switch {
	case err != nil:
		return false, false, "", err
	case Rebooted(node, bootID):
		return true, cluster.NodeReady(node), "", nil
	case pod == nil:
		return false, false, "", nil
	}
	return true, false, Failure(pod), nil
}

// Cleanup deletes the pod.
func (r *Rebooter) Cleanup(ctx context.Context, node, bootID string) error {
	return r.Pods.Delete(ctx, r.task(node, bootID))
}

// Look returns the task's pod, if it has one, and then its node, which is thus no older.
func (p *Pods) Look(ctx context.Context, task Task) (*corev1.Pod, *corev1.Node, error) {
	pod, err := p.Find(ctx, task)
	if err != nil {
		return nil, nil, err
	}
	node, err := p.Client.CoreV1().Nodes().Get(ctx, task.Node, metav1.GetOptions{})
	if err != nil {
		return nil, nil, fmt.Errorf("read node %s: %w", task.Node, err)
	}
	return pod, node, nil
}

// Rebooted reports whether the node has booted since it had this boot id.
func Rebooted(node *corev1.Node, bootID string) bool {
	return node.Status.NodeInfo.BootID != "" && node.Status.NodeInfo.BootID != bootID
}
