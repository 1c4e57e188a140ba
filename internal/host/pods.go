// Package host does work on a node's host, through a short-lived pod on that node.
package host

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

const (
	// LabelTask says what a host pod does: check, reboot or upgrade.
	LabelTask = "node-optimizer.io/host-task"
	// mountPath is where a pod has the host's files.
	mountPath = "/host"
	grantHint = "the chart makes the namespace and grants this with reboots.enabled or upgrades.enabled"
)

// Pods makes the pods that work on hosts.
type Pods struct {
	Client kubernetes.Interface
	// Namespace must admit privileged pods.
	Namespace   string
	PullSecrets []string
}

// Task is one piece of work on a host.
type Task struct {
	Kind string
	Node string
	// Key tells this task from earlier ones of its kind on the node.
	Key       string
	Container corev1.Container
}

// name is the same for the same task, so that starting it twice starts it once.
func (t Task) name() string {
	sum := sha256.Sum256([]byte(t.Node + "\x00" + t.Key))
	return fmt.Sprintf("%s-%s-%x", t.Kind, strings.TrimRight(fmt.Sprintf("%.40s", strings.ReplaceAll(t.Node, ".", "-")), "-"), sum[:5])
}

func (p *Pods) api() typedv1.PodInterface { return p.Client.CoreV1().Pods(p.Namespace) }

// pod runs the task with one folder of the host at the same path beneath mountPath.
func (p *Pods) pod(task Task, mount corev1.VolumeMount, folder string) *corev1.Pod {
	container := task.Container
	container.Name = task.Kind
	container.Command, container.Args = literal(container.Command), literal(container.Args)
	container.TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
	mount.Name, mount.MountPath = "host", strings.TrimSuffix(mountPath+folder, "/")
	container.VolumeMounts = []corev1.VolumeMount{mount}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name:   task.name(),
			Labels: map[string]string{LabelTask: task.Kind, "sidecar.istio.io/inject": "false"},
			Annotations: map[string]string{
				// It belongs to its node, and so neither moves nor blocks a drain.
				"cluster-autoscaler.kubernetes.io/daemonset-pod": "true",
				"linkerd.io/inject": "disabled",
			},
		},
		Spec: corev1.PodSpec{
			NodeName:                     task.Node,
			RestartPolicy:                corev1.RestartPolicyNever,
			Tolerations:                  []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			AutomountServiceAccountToken: new(false),
			EnableServiceLinks:           new(false),
			Containers:                   []corev1.Container{container},
			Volumes: []corev1.Volume{{Name: "host", VolumeSource: corev1.VolumeSource{
				HostPath: &corev1.HostPathVolumeSource{Path: folder, Type: new(corev1.HostPathDirectory)},
			}}},
		},
	}
	for _, secret := range p.PullSecrets {
		pod.Spec.ImagePullSecrets = append(pod.Spec.ImagePullSecrets, corev1.LocalObjectReference{Name: secret})
	}
	return pod
}

// literal keeps the kubelet from expanding $(NAME).
func literal(args []string) []string {
	var escaped []string
	for _, arg := range args {
		escaped = append(escaped, strings.ReplaceAll(arg, "$", "$$"))
	}
	return escaped
}

func (p *Pods) privileged(task Task) *corev1.Pod {
	task.Container.SecurityContext = &corev1.SecurityContext{Privileged: new(true), RunAsUser: new(int64(0))}
	pod := p.pod(task, corev1.VolumeMount{}, "/")
	pod.Spec.HostPID, pod.Spec.HostIPC, pod.Spec.HostNetwork = true, true, true
	return pod
}

func (p *Pods) create(ctx context.Context, pod *corev1.Pod, options metav1.CreateOptions) error {
	_, err := p.api().Create(ctx, pod, options)
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("create a pod in %s (%s): %w", p.Namespace, grantHint, err)
	}
	return nil
}

// Start runs the task with all rights on its host. It is safe to repeat.
func (p *Pods) Start(ctx context.Context, task Task) error {
	return p.create(ctx, p.privileged(task), metav1.CreateOptions{})
}

// Find returns the task's pod, or nil if it has none.
func (p *Pods) Find(ctx context.Context, task Task) (*corev1.Pod, error) {
	pod, err := p.api().Get(ctx, task.name(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read the %s pod of %s: %w", task.Kind, task.Node, err)
	}
	return pod, nil
}

// Delete ends the task, so that it cannot run once its node serves again.
func (p *Pods) Delete(ctx context.Context, task Task) error {
	if err := p.api().Delete(ctx, task.name(), metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("delete the %s pod of %s: %w", task.Kind, task.Node, err)
	}
	return nil
}

// Failure says why a pod failed or cannot start. It is empty for one that may
// have been ended by its host going down, which is what many tasks are for.
func Failure(pod *corev1.Pod) string {
	for _, status := range pod.Status.ContainerStatuses {
		if waiting := status.State.Waiting; waiting != nil {
			switch waiting.Reason {
			case "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "CreateContainerConfigError":
				return describe(pod, waiting.Reason, waiting.Message)
			}
		}
		// Above 128 is a signal, or a runtime that lost track of the container.
		if ended := status.State.Terminated; ended != nil && ended.ExitCode != 0 && (ended.ExitCode <= 128 || ended.Reason == "OOMKilled") {
			return describe(pod, fmt.Sprintf("exit code %d", ended.ExitCode), ended.Message)
		}
	}
	if pod.Status.Phase == corev1.PodFailed && len(pod.Status.ContainerStatuses) == 0 {
		return describe(pod, pod.Status.Reason, pod.Status.Message)
	}
	return ""
}

func describe(pod *corev1.Pod, reason, message string) string {
	// The pod is about to be deleted, so the end of its log is all that people will see.
	const kept = 400
	text := []rune(strings.Join(strings.Fields(message), " "))
	return strings.TrimSuffix(fmt.Sprintf("pod %s failed with %s: %s", pod.Name, reason, string(text[max(0, len(text)-kept):])), ": ")
}
