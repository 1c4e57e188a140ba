package keep

import (
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/optimizer/internal/fit"
	"github.com/node-optimizer/node-optimizer/optimizer/internal/index"
)

// stuckAfter is how long past its grace period a pod may take to stop.
const stuckAfter = 5 * time.Minute

// podRules apply to each pod that would have to move.
var podRules = []func(subject, index.Pod){
	uncontrolled, localData, startsInOrder, overQuota,
}

func (s subject) examinePod(pod index.Pod) {
	switch {
	case pod.Role == cluster.RoleDaemon || pod.Role == cluster.RoleLast:
		return
	case s.isOwn(pod):
		s.Own = true
		return
	case pod.DeletionTimestamp != nil:
		s.examineTerminating(pod)
		return
	}
	if mark := cluster.DoNotEvictMark(pod.Pod, s.Now); mark != "" {
		s.blockPod(DoNotEvict, pod, Owner(pod), "the pod is annotated %s", mark)
	}
	if runsToCompletion(pod) {
		s.examineTask(pod)
		return
	}
	for _, rule := range podRules {
		rule(s, pod)
	}
	s.planMove(pod)
}

func (s subject) isOwn(pod index.Pod) bool {
	namespace, name, _ := strings.Cut(s.Cluster.Facts.OwnPod, "/")
	return pod.Name == name && pod.Namespace == namespace
}

func (s subject) examineTerminating(pod index.Pod) {
	if s.Now.Sub(pod.DeletionTimestamp.Time) > stuckAfter {
		s.blockPod(StuckTerminating, pod, "Pod "+cluster.Key(pod), "the pod should have stopped %s ago", s.age(pod.DeletionTimestamp.Time))
	}
	// Other controllers have made the successor already, and the proof has counted it.
	if pod.Controller != nil && pod.Controller.Workload.StatefulSet != nil && !s.question.Dead {
		s.place(pod, fit.Evict)
	}
}

// runsToCompletion is also true of the tasks of Argo Workflows, Spark and the like, which start over if evicted.
func runsToCompletion(pod index.Pod) bool {
	restarts := pod.Spec.RestartPolicy == "" || pod.Spec.RestartPolicy == corev1.RestartPolicyAlways
	return pod.Role == cluster.RoleJob || pod.Controller != nil && !restarts && !cluster.SafeToEvict(pod.Pod)
}

func (s subject) examineTask(pod index.Pod) {
	started := arrival(pod)
	if pod.Role == cluster.RoleJob && s.Now.Sub(started) < s.settings.JobWait && !s.question.Dead {
		s.Jobs = append(s.Jobs, cluster.Key(pod))
		return
	}
	s.blockPod(LongJob, pod, Owner(pod), "the pod has run for %s, and would have to start over", s.age(started))
	if !s.question.Heeds(LongJob) {
		localData(s, pod)
		if blocker, _ := s.budgetBlocker(pod); blocker.Code != "" {
			s.Blockers = append(s.Blockers, blocker)
		}
		s.Unplaced = append(s.Unplaced, pod.Pod)
	}
}

func uncontrolled(s subject, pod index.Pod) {
	switch {
	case cluster.SafeToEvict(pod.Pod):
	case pod.Controller == nil:
		s.blockPod(NoController, pod, Owner(pod), "nothing would start the pod again")
	case pod.Controller.Gone:
		s.blockPod(NoController, pod, "Pod "+cluster.Key(pod), "the pod's controller, %s, no longer exists", pod.Controller.Workload)
	}
}

func localData(s subject, pod index.Pod) {
	for i := range pod.Spec.Volumes {
		switch volume := &pod.Spec.Volumes[i]; {
		case volume.EmptyDir == nil && volume.HostPath == nil, cluster.MayLoseVolume(pod.Pod, volume.Name):
		case volume.HostPath != nil:
			if writesToHost(pod.Pod, volume) {
				s.blockPod(HostData, pod, Owner(pod), "the pod can write to the hostPath volume %s, which goes with the VM", volume.Name)
			}
		case volume.EmptyDir.Medium == corev1.StorageMediumDefault && !s.settings.isScratch(volume.Name):
			s.blockPod(EmptyDir, pod, Owner(pod), "the data in the emptyDir volume %s would be lost", volume.Name)
		}
	}
}

func (s *Settings) isScratch(volume string) bool {
	return s.DeleteEmptyDir || slices.ContainsFunc(s.ScratchVolumes, func(pattern string) bool {
		matches, _ := path.Match(pattern, volume)
		return matches
	})
}

// writesToHost takes a volume for writable unless its mounts show otherwise.
func writesToHost(pod *corev1.Pod, volume *corev1.Volume) bool {
	if kind := ptr.Deref(volume.HostPath.Type, ""); kind == corev1.HostPathSocket || kind == corev1.HostPathCharDev {
		return false
	}
	mounted := false
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			for _, mount := range containers[i].VolumeMounts {
				if mount.Name == volume.Name && !mount.ReadOnly {
					return true
				}
				mounted = mounted || mount.Name == volume.Name
			}
		}
	}
	return !mounted
}
