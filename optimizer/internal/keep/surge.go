package keep

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/node-optimizer/node-optimizer/optimizer/internal/index"
)

// surgeRules each say why a Deployment's pod cannot overlap with its successor, or give "".
var surgeRules = []func(*index.Cluster, index.Pod) string{
	noExtraPod, midRollout, singleWriter, selectedByHash,
}

// claimSurge says why the pod's successor cannot start first. If it can, it
// takes its share of the quota: the workloads of a node all surge at once.
func (s subject) claimSurge(pod index.Pod) string {
	if obstacle := s.surgeObstacle(pod); obstacle != "" {
		return obstacle
	}
	if slices.ContainsFunc(s.surging, func(other index.Pod) bool { return other.Controller == pod.Controller }) {
		return ""
	}
	extra := append(s.surging, pod)
	if quota, resource := refusingQuota(s.Cluster, pod.Pod, extra); quota != nil {
		return fmt.Sprintf("ResourceQuota %s has no %s left for an extra pod", quota.Name, resource)
	}
	s.surging = extra
	return ""
}

func (s subject) surgeObstacle(pod index.Pod) string {
	workload := pod.Controller.Workload
	switch {
	case s.settings.NeverSurge:
		return "--surge is off"
	case workload.StatefulSet != nil:
		return "a StatefulSet never runs two pods of one name"
	case workload.Deployment == nil || pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] == "":
		return "only the pods of a Deployment can overlap, and this one belongs to " + workload.String()
	}
	obstacle, known := s.obstacles[pod.Controller]
	if known {
		return obstacle
	}
	for _, rule := range surgeRules {
		if obstacle = rule(s.Cluster, pod); obstacle != "" {
			break
		}
	}
	put(&s.obstacles, pod.Controller, obstacle)
	return obstacle
}

func noExtraPod(_ *index.Cluster, pod index.Pod) string {
	spec := &pod.Controller.Workload.Deployment.Spec
	if spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		return "its strategy is Recreate"
	}
	if rolling := spec.Strategy.RollingUpdate; rolling != nil && rolling.MaxSurge != nil {
		if extra, _ := intstr.GetScaledValueFromIntOrPercent(rolling.MaxSurge, int(ptr.Deref(spec.Replicas, 1)), true); extra == 0 {
			return "its maxSurge is 0"
		}
	}
	return ""
}

// midRollout passes a paused Deployment whose rollout has not begun: its one ReplicaSet makes the successor.
func midRollout(_ *index.Cluster, pod index.Pod) string {
	workload := pod.Controller.Workload
	d := workload.Deployment
	if workload.Revisions > 1 || !d.Spec.Paused && (d.Status.ObservedGeneration < d.Generation || d.Status.UpdatedReplicas < d.Status.Replicas) {
		return "it is in the middle of a rollout"
	}
	return ""
}

func singleWriter(c *index.Cluster, pod index.Pod) string {
	for i := range pod.Spec.Volumes {
		v := &pod.Spec.Volumes[i]
		inlineDisk := v.GCEPersistentDisk != nil && !v.GCEPersistentDisk.ReadOnly || v.AWSElasticBlockStore != nil || v.AzureDisk != nil ||
			v.ISCSI != nil && !v.ISCSI.ReadOnly || v.RBD != nil && !v.RBD.ReadOnly
		if inlineDisk || v.PersistentVolumeClaim != nil && !shared(c.Claim(pod.Namespace, v.PersistentVolumeClaim.ClaimName)) {
			return fmt.Sprintf("its volume %s takes only one writer", v.Name)
		}
	}
	return ""
}

// shared reports whether pods on two nodes can use the claim at once.
func shared(claim *corev1.PersistentVolumeClaim) bool {
	if claim == nil {
		return false
	}
	modes := claim.Spec.AccessModes
	return slices.Contains(modes, corev1.ReadWriteMany) || slices.Equal(modes, []corev1.PersistentVolumeAccessMode{corev1.ReadOnlyMany})
}

func selectedByHash(c *index.Cluster, pod index.Pod) string {
	if user := c.HashUser(pod.Pod); user != "" {
		return user + " selects on " + appsv1.DefaultDeploymentUniqueLabelKey
	}
	return ""
}
