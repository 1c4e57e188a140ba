package upgrade

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/internal/host"
)

const orderFormat = 1

// order holds all that a later process needs, even if the NodeUpgrade has changed or gone.
type order struct {
	Format     int      `json:"format"`
	Name       string   `json:"name"`
	Generation int64    `json:"generation"`
	Version    string   `json:"version"`
	Image      string   `json:"image"`
	Args       []string `json:"args,omitempty"`
	BootID     string   `json:"bootID,omitempty"`
}

func (o order) text() string {
	text, _ := json.Marshal(o) // Strings and numbers always encode.
	return string(text)
}

// Request is what Upgrader.Order takes.
func (u *NodeUpgrade) Request() string {
	return order{Format: orderFormat, Name: u.Name, Generation: u.Generation, Version: u.Spec.Version, Image: u.Spec.Image, Args: u.Spec.Args}.text()
}

func parse(node, text string) (order, host.Task, error) {
	var o order
	if err := json.Unmarshal([]byte(text), &o); err != nil {
		return o, host.Task{}, fmt.Errorf("read the upgrade in the journal: %w", err)
	}
	if o.Format > orderFormat {
		return o, host.Task{}, fmt.Errorf("the upgrade in the journal has format %d: use the newer node-optimizer that wrote it", o.Format)
	}
	return o, host.Task{Kind: string(cluster.Upgrade), Node: node, Key: text, Container: corev1.Container{
		Image: o.Image,
		Args:  o.Args,
		Env:   []corev1.EnvVar{{Name: "NODE_NAME", Value: node}, {Name: "KUBERNETES_VERSION", Value: o.Version}},
	}}, nil
}

// Upgrader is the last step of an upgrade.
type Upgrader struct {
	Pods  *host.Pods
	Store Store
}

// Order notes the node's boot id, since the image may reboot it.
func (*Upgrader) Order(node *corev1.Node, request string) (string, error) {
	o, _, err := parse(node.Name, request)
	o.BootID = node.Status.NodeInfo.BootID
	return o.text(), err
}

// Start creates the pod that runs the image.
func (u *Upgrader) Start(ctx context.Context, node, text string) error {
	_, task, err := parse(node, text)
	if err != nil {
		return err
	}
	return u.Pods.Start(ctx, task)
}

// Check waits until the image has ended, and the node is Ready with the version.
func (u *Upgrader) Check(ctx context.Context, name, text string) (started, done bool, failure string, err error) {
	o, task, err := parse(name, text)
	if err != nil {
		return false, false, "", err
	}
	pod, node, err := u.Pods.Look(ctx, task)
	if err != nil {
		return false, false, "", err
	}
	started, done, failure = o.progress(pod, node)
	return started, done, failure, nil
}

func (o order) progress(pod *corev1.Pod, node *corev1.Node) (started, done bool, failure string) {
	arrived := reports(node, o.Version)
	if pod == nil {
		return arrived, arrived && cluster.NodeReady(node), ""
	}
	if failure := host.Failure(pod); failure != "" {
		return true, false, failure
	}
	// The kubelet may report the version while the image still has work to do.
	ended := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed || host.Rebooted(node, o.BootID)
	return true, ended && arrived && cluster.NodeReady(node), ""
}

// Cleanup deletes the pod. If that ran and the node is not upgraded, it first
// halts the rollout, so that no crash can lose the failure.
func (u *Upgrader) Cleanup(ctx context.Context, name, text string) error {
	o, task, err := parse(name, text)
	if err != nil {
		return err
	}
	pod, node, err := u.Pods.Look(ctx, task)
	why := ""
	switch {
	case apierrors.IsNotFound(err):
		why = "the node vanished during its upgrade"
	case err != nil:
		return err
	default:
		if started, done, failure := o.progress(pod, node); started && !done {
			why = cmp.Or(failure, fmt.Sprintf("the upgrade did not finish in time: the node reports %s, Ready is %t, and its pod is %s",
				node.Status.NodeInfo.KubeletVersion, cluster.NodeReady(node), phase(pod)))
		}
	}
	if why != "" {
		if err := u.Store.Halt(ctx, o.Name, o.Generation, name, why); err != nil {
			return err
		}
	}
	return u.Pods.Delete(ctx, task)
}

func phase(pod *corev1.Pod) string {
	if pod == nil {
		return "gone"
	}
	return string(pod.Status.Phase)
}
