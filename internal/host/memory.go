package host

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// MemoryName is the ConfigMap, in the namespace of the host pods, that holds the Memory.
	MemoryName    = "reboot-checks"
	memoryKey     = "checks.json"
	memoryVersion = 1
)

// Memory is the last survey of all nodes. It spares most runs the check pods,
// and lets a plan show reboots without any.
type Memory struct {
	Version  int    `json:"version"`
	Sentinel string `json:"sentinel"`
	// Checked is zero if there has been no survey for this sentinel.
	Checked time.Time `json:"checked"`
	// Required has the boot id that each node had when it asked for a reboot.
	Required map[string]string `json:"required,omitempty"`
}

// Due names the nodes that asked for a reboot and have not had one.
func (m Memory) Due(nodes []*corev1.Node) []string {
	var due []string
	for _, node := range nodes {
		if bootID, asked := m.Required[node.Name]; asked && !Rebooted(node, bootID) {
			due = append(due, node.Name)
		}
	}
	return due
}

// Recall reads the last survey.
func (s *Survey) Recall(ctx context.Context) (Memory, error) {
	var m Memory
	stored, err := s.Pods.Client.CoreV1().ConfigMaps(s.Pods.Namespace).Get(ctx, MemoryName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return m, nil
	}
	if err == nil {
		err = json.Unmarshal([]byte(stored.Data[memoryKey]), &m)
	}
	if err == nil && m.Version > memoryVersion {
		err = fmt.Errorf("a newer node-optimizer wrote it, in version %d", m.Version)
	}
	if err != nil {
		return Memory{}, fmt.Errorf("read ConfigMap %s/%s, the last reboot check: %w", s.Pods.Namespace, MemoryName, err)
	}
	if m.Sentinel != s.Sentinel {
		return Memory{}, nil
	}
	return m, nil
}

// Remember stores a survey of all nodes. The caller holds the Lease.
func (s *Survey) Remember(ctx context.Context, answers Answers) (Memory, error) {
	m := Memory{Version: memoryVersion, Sentinel: s.Sentinel, Checked: time.Now().UTC().Truncate(time.Second), Required: answers.Required}
	text, err := json.Marshal(m)
	if err != nil {
		return m, err
	}
	api := s.Pods.Client.CoreV1().ConfigMaps(s.Pods.Namespace)
	stored := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: MemoryName}, Data: map[string]string{memoryKey: string(text)}}
	if _, err = api.Update(ctx, stored, metav1.UpdateOptions{}); apierrors.IsNotFound(err) {
		_, err = api.Create(ctx, stored, metav1.CreateOptions{})
	}
	if err != nil {
		return m, fmt.Errorf("save the reboot check in %s: %w", s.Pods.Namespace, err)
	}
	return m, nil
}
