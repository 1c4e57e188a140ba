package drain_test

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/test/sandbox"
)

// history ends the watch, and returns what it saw.
func (s *scene) history() *sandbox.Report {
	s.Helper()
	report, err := s.monitor.Stop(s.Context())
	s.must(err)
	return report
}

// noGap ends the watch, and checks that it saw no gap and no broken budget.
func (s *scene) noGap() *sandbox.Report {
	s.Helper()
	report := s.history()
	s.must(report.Err())
	return report
}

func (s *scene) lowest(report *sandbox.Report, app string, want int) {
	s.Helper()
	if got := report.Workloads[s.ns+"/"+app].Lowest; got != want {
		s.Errorf("%s was down to %d Ready pods, want %d", app, got, want)
	}
}

// restore gives the node back, twice, and checks that it is as it was found.
func (s *scene) restore() {
	s.Helper()
	s.must(s.Restore(s.Context(), s.a))
	s.must(s.Restore(s.Context(), s.a))
	s.asFound()
}

func (s *scene) asFound() {
	s.Helper()
	if node := s.readNode(); node.Spec.Unschedulable != s.node.Spec.Unschedulable || !sameMarks(node, s.node) {
		s.Errorf("the node is left with %v %v %v", node.Spec, node.Labels, node.Annotations)
	}
}

func sameMarks(a, b metav1.Object) bool {
	return maps.Equal(a.GetLabels(), b.GetLabels()) && maps.Equal(a.GetAnnotations(), b.GetAnnotations())
}

// givenBack restores, and checks that the drain has left no trace.
func (s *scene) givenBack() {
	s.Helper()
	s.restore()
	s.oldPodsServe()
	s.noGap()
}

// oldPodsServe waits until "web" has the very pods that it had, as they were.
func (s *scene) oldPodsServe() {
	s.Helper()
	before := slices.DeleteFunc(slices.Clone(s.before), func(pod corev1.Pod) bool { return pod.Labels[sandbox.LabelApp] != "web" })
	s.await("only the old pods, adopted and Ready", func() bool {
		return slices.EqualFunc(s.pods("web"), before, func(now, then corev1.Pod) bool {
			return now.UID == then.UID && cluster.PodReady(&now) && metav1.GetControllerOf(&now) != nil && sameMarks(&now, &then)
		})
	})
}

func (s *scene) isNew(pod metav1.Object) bool {
	return !slices.ContainsFunc(s.before, func(old corev1.Pod) bool { return old.UID == pod.GetUID() })
}

// successors waits until the workload has this many new pods running.
func (s *scene) successors(app string, count int) (pods []corev1.Pod) {
	s.Helper()
	s.await("successors of "+app, func() bool {
		pods = slices.DeleteFunc(s.pods(app), func(pod corev1.Pod) bool {
			return !s.isNew(&pod) || pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil
		})
		return len(pods) >= count
	})
	return pods
}

// letReady waits for this many NeverReady successors, and lets them get Ready.
func (s *scene) letReady(app string, count int) {
	s.Helper()
	for _, pod := range s.successors(app, count) {
		s.must(box.AnnotatePod(s.Context(), s.ns, pod.Name, sandbox.AnnotationNotReady, ""))
	}
}

// sicken makes the workload's pod on this node unready.
func (s *scene) sicken(app, node string) {
	s.Helper()
	s.await("an unready pod", func() bool {
		pods := s.pods(app)
		pod := pods[slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Spec.NodeName == node })]
		s.must(box.AnnotatePod(s.Context(), s.ns, pod.Name, sandbox.AnnotationNotReady, "true"))
		return !cluster.PodReady(&pod)
	})
}

func (s *scene) patchDeployment(patch string) {
	s.Helper()
	_, err := box.Client.AppsV1().Deployments(s.ns).Patch(s.Context(), "web", types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	s.must(err)
}

// patchNode changes node a as an administrator would.
func (s *scene) patchNode(patch string) {
	s.Helper()
	_, err := box.Client.CoreV1().Nodes().Patch(s.Context(), s.a, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: "admin"})
	s.must(err)
}

// first returns the first change that shows a pod of the workload in this state.
func (s *scene) first(report *sandbox.Report, app string, state func(*corev1.Pod, sandbox.Change) bool) sandbox.Change {
	s.Helper()
	for _, change := range report.Changes {
		if pod, ok := change.Object.(*corev1.Pod); ok && pod.Labels[sandbox.LabelApp] == app && state(pod, change) {
			return change
		}
	}
	s.Fatalf("no pod of %s was seen in that state", app)
	return sandbox.Change{}
}

func stopping(pod *corev1.Pod, _ sandbox.Change) bool { return pod.DeletionTimestamp != nil }

func gone(_ *corev1.Pod, change sandbox.Change) bool { return change.Deleted }

func (s *scene) newAndBound(pod *corev1.Pod, _ sandbox.Change) bool {
	return s.isNew(pod) && pod.Spec.NodeName != ""
}

// inOrder checks that etcd stored the changes in this order.
func (s *scene) inOrder(changes ...sandbox.Change) {
	s.Helper()
	for i, change := range changes[1:] {
		if change.Revision <= changes[i].Revision {
			s.Errorf("the change of %s came before that of %s", change.Object.GetName(), changes[i].Object.GetName())
		}
	}
}

// noSooner checks a delay from a time that the test took before the delay could begin.
func (s *scene) noSooner(from time.Time, delay time.Duration) {
	s.Helper()
	if waited := time.Since(from); waited < delay {
		s.Errorf("waited %s, want at least %s", waited, delay)
	}
}

func isEviction(request *http.Request) bool { return strings.HasSuffix(request.URL.Path, "/eviction") }

func isWatch(request *http.Request, resource string) bool {
	return request.URL.Query().Get("watch") == "true" && strings.HasSuffix(request.URL.Path, "/"+resource)
}
