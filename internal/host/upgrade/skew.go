package upgrade

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/node-optimizer/node-optimizer/cluster"
)

// maxKubeletLag is how many minor versions a kubelet may be behind the API server.
const maxKubeletLag = 3

// reports says whether the node runs the version. A distribution's suffix counts only if one is asked for.
func reports(node *corev1.Node, want string) bool {
	have, want := strings.TrimPrefix(node.Status.NodeInfo.KubeletVersion, "v"), strings.TrimPrefix(want, "v")
	return have == want || (!strings.ContainsAny(want, "+-") && (strings.HasPrefix(have, want+"+") || strings.HasPrefix(have, want+"-")))
}

// mismatch says why the pending nodes must not be brought to the version, or is
// empty. A control-plane node's kubelet stands for its API server, since we
// reach only one of those.
func mismatch(want, serverVersion string, all, pending []*corev1.Node) string {
	target, err := version.ParseSemantic(want)
	if err != nil {
		return fmt.Sprintf("%q is not a version such as v1.34.3", want)
	}
	server, err := version.ParseGeneric(serverVersion)
	if err != nil {
		return fmt.Sprintf("the API server's version %q cannot be read", serverVersion)
	}
	moving := map[string]bool{}
	for _, node := range pending {
		if problem := step(node, target); problem != "" {
			return problem
		}
		moving[node.Name] = true
	}
	serversMove := slices.ContainsFunc(pending, cluster.IsControlPlane)
	workersMove := slices.ContainsFunc(pending, func(node *corev1.Node) bool { return !cluster.IsControlPlane(node) })
	switch {
	case serversMove && ahead(target, server) > 1:
		return fmt.Sprintf("%s skips a minor version: the API server is at %s; go to %s first", want, serverVersion, nextMinor(server))
	case !serversMove && ahead(target, server) > 0:
		return fmt.Sprintf("a kubelet at %s would be newer than the API server, at %s: upgrade the control plane first", want, serverVersion)
	}
	for _, node := range all {
		have := node.Status.NodeInfo.KubeletVersion
		current, err := version.ParseGeneric(have)
		if moving[node.Name] || err != nil {
			continue
		}
		switch lag := ahead(target, current); {
		case cluster.IsControlPlane(node) && workersMove && lag > 0:
			return fmt.Sprintf("a kubelet at %s would be newer than the API server of %s, at %s: select all control-plane nodes too", want, node.Name, have)
		case cluster.IsControlPlane(node) && lag > 1, serversMove && lag > maxKubeletLag:
			return fmt.Sprintf("%s, at %s, would be %d minor versions behind the control plane: upgrade it first", node.Name, have, lag)
		}
	}
	return ""
}

// step judges one node's own way to the target.
func step(node *corev1.Node, target *version.Version) string {
	have := node.Status.NodeInfo.KubeletVersion
	if cloud := managedBy(node); cloud != "" {
		return fmt.Sprintf("%s is in a pool of %s, whose nodes are not upgraded in place: raise the pool's version, then use `node-optimizer replace` or `run --reasons outdated`", node.Name, cloud)
	}
	current, err := version.ParseGeneric(have)
	switch {
	case err != nil:
		return fmt.Sprintf("the version of %s, %q, cannot be read", node.Name, have)
	case current.GreaterThan(target), olderBuild(target, current, have):
		return fmt.Sprintf("v%s would be a downgrade for %s, at %s", target, node.Name, have)
	case ahead(target, current) > 1:
		return fmt.Sprintf("v%s skips a minor version: %s is at %s; go to %s first", target, node.Name, have, nextMinor(current))
	}
	return ""
}

// olderBuild orders suffixes of the same release, such as +k3s9 before +k3s10, and -rc.1 before none.
func olderBuild(target, current *version.Version, have string) bool {
	full, err := version.ParseSemantic(have)
	if err != nil || !current.EqualTo(target) {
		return false
	}
	a, b := target.BuildMetadata(), full.BuildMetadata()
	return target.LessThan(full) || (a != "" && (len(a) < len(b) || (len(a) == len(b) && a < b)))
}

// ahead is how many minor versions a is ahead of b. Another major version is out of any reach.
func ahead(a, b *version.Version) int {
	return (int(a.Major())-int(b.Major()))*1000 + int(a.Minor()) - int(b.Minor())
}

func nextMinor(v *version.Version) string { return fmt.Sprintf("v%d.%d", v.Major(), v.Minor()+1) }

func managedBy(node *corev1.Node) string {
	switch kubelet := node.Status.NodeInfo.KubeletVersion; {
	case node.Labels["cloud.google.com/gke-nodepool"] != "", strings.Contains(kubelet, "-gke."):
		return "GKE"
	case node.Labels["eks.amazonaws.com/nodegroup"] != "", strings.Contains(kubelet, "-eks-"):
		return "EKS"
	}
	return ""
}
