package upgrade

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// nodes reads "name=version" words. Names that start with cp are control planes, and with gke are GKE's.
func nodes(words string) []*corev1.Node {
	var all []*corev1.Node
	for word := range strings.FieldsSeq(words) {
		name, version, _ := strings.Cut(word, "=")
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{}}}
		node.Status.NodeInfo.KubeletVersion = version
		if strings.HasPrefix(name, "cp") {
			node.Labels["node-role.kubernetes.io/control-plane"] = ""
		}
		if strings.HasPrefix(name, "gke") {
			node.Labels["cloud.google.com/gke-nodepool"] = "pool"
		}
		all = append(all, node)
	}
	return all
}

func TestAssess(t *testing.T) {
	for _, c := range []struct{ target, server, nodes, only, want string }{
		{"v1.34.0", "v1.33.2", "cp1=v1.33.2 cp2=v1.34.0 w1=v1.33.2", "", "Progressing 1/3 [cp1] [w1]"},
		{"1.34.0", "v1.34.0", "cp1=v1.34.0 w1=v1.33.2", "", "Progressing 1/2 [] [w1]"},
		{"v1.34.5", "v1.34.3", "w1=v1.34.3", "", "Progressing 0/1 [] [w1]"},
		{"v1.34.0", "v1.34.0", "cp1=v1.34.0+k3s1 w1=v1.34.0", "", "Complete 2/2"},
		{"v1.34.1", "v1.34.1", "w1=v1.34.10", "", "downgrade for w1"},
		{"v1.34.0+k3s10", "v1.34.0", "w1=v1.34.0+k3s9", "", "Progressing 0/1"},
		{"v1.34.0+k3s1", "v1.34.0", "w1=v1.34.0+k3s2", "", "downgrade for w1"},
		{"v1.34.0-rc.1", "v1.34.0", "w1=v1.34.0", "", "downgrade for w1"},
		{"v1.33.9", "v1.34.0", "w1=v1.33.0 w2=v1.34.0", "", "downgrade for w2"},
		{"v1.35.0", "v1.33.2", "cp1=v1.33.2", "", "skips a minor version: cp1 is at v1.33.2; go to v1.34 first"},
		{"v1.34.0", "v1.34.0", "w1=v1.32.0", "", "skips a minor version: w1"},
		{"v2.0.0", "v1.34.0", "cp1=v1.34.0", "", "skips a minor"},
		{"v1.35.0", "v1.33.0", "cp1=v1.34.0", "", "skips a minor version: the API server"},
		{"v1.35.0", "v1.34.3", "w1=v1.34.3", "", "newer than the API server, at v1.34.3"},
		{"v1.35.0", "v1.34.3", "cp1=v1.35.0 w1=v1.34.3", "", "newer than the API server, at v1.34.3"},
		{"v1.35.0", "v1.35.0", "cp1=v1.35.0 cp2=v1.34.0 w1=v1.34.0", "w1", "newer than the API server of cp2"},
		{"v1.35.0", "v1.34.0", "cp1=v1.34.0 cp2=v1.34.0", "cp1", "Progressing 0/1 [cp1] []"},
		{"v1.35.0", "v1.34.0", "cp1=v1.34.0 cp2=v1.33.0", "cp1", "cp2, at v1.33.0, would be 2 minor versions behind"},
		{"v1.35.0", "v1.34.0", "cp1=v1.34.0 w1=v1.31.0", "cp1", "w1, at v1.31.0, would be 4 minor versions behind"},
		{"v1.35.0", "v1.34.0", "cp1=v1.34.0 w1=v1.32.0", "cp1", "Progressing 0/1"},
		{"v1.34.0", "v1.34.0", "gke1=v1.33.0", "", "GKE, whose nodes are not upgraded in place"},
		{"v1.34.0", "v1.34.0", "w1=v1.33.0-eks-113cf36", "", "node-optimizer replace"},
		{"v1.34.0", "v1.34.0", "w1=fake", "", "cannot be read"},
		{"v1.34.0", "v1.34.0", "w1=v1.33.0", "w2", "Refused 0/0 [] [] it selects no node"},
	} {
		u := NodeUpgrade{Spec: Spec{Version: c.target, NodeNames: strings.Fields(c.only)}}
		s := u.Assess(nodes(c.nodes), c.server)
		got := fmt.Sprintf("%s %d/%d %v %v %s", s.Phase, s.Upgraded, s.Nodes, s.ControlPlanes, s.Workers, s.Message)
		if !strings.Contains(got, c.want) {
			t.Errorf("%s on %s, server %s:\n got %s\nwant %s", c.target, c.nodes, c.server, got, c.want)
		}
	}
}

func TestProgress(t *testing.T) {
	exited := func(phase corev1.PodPhase, code int32) *corev1.Pod {
		state := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Message: "no\nspace"}}
		return &corev1.Pod{Status: corev1.PodStatus{Phase: phase, ContainerStatuses: []corev1.ContainerStatus{{State: state}}}}
	}
	running := &corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodRunning}}
	for name, c := range map[string]struct {
		pod                   *corev1.Pod
		version, bootID, want string
	}{
		"never started":          {nil, "v1.33.0", "a", "false false "},
		"image still at work":    {running, "v1.34.0", "a", "true false "},
		"image changed nothing":  {exited(corev1.PodSucceeded, 0), "v1.33.0", "a", "true false "},
		"done":                   {exited(corev1.PodSucceeded, 0), "v1.34.0", "a", "true true "},
		"ended by its reboot":    {exited(corev1.PodFailed, 255), "v1.34.0", "b", "true true "},
		"failed after upgrading": {exited(corev1.PodFailed, 1), "v1.34.0", "a", "true false pod  failed with exit code 1: no space"},
	} {
		node := nodes("w=" + c.version)[0]
		node.Status.NodeInfo.BootID = c.bootID
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		started, done, failure := order{Version: "v1.34.0", BootID: "a"}.progress(c.pod, node)
		if got := fmt.Sprintf("%t %t %s", started, done, failure); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
