package drain_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/drain"
	"github.com/node-optimizer/node-optimizer/test/sandbox"
)

func (s *scene) deletePod(name string) {
	s.Helper()
	s.must(box.Client.CoreV1().Pods(s.ns).Delete(s.Context(), name, metav1.DeleteOptions{}))
}

func TestAPodThatBindsAfterTheCordon(t *testing.T) {
	t.Parallel()
	t.Run("before the drain", func(t *testing.T) {
		s := newScene(t)
		s.add(s.single())
		s.cordon()
		s.create(sandbox.Pod(s.ns, "late", sandbox.On(s.a)))
		s.start(s.moves(cluster.Surge, "web"))
		s.failsWith(drain.ErrChanged)
		s.givenBack()
	})
	t.Run("during it", func(t *testing.T) {
		s := newScene(t)
		s.add(s.single(sandbox.NeverReady()))
		s.midSurge()
		s.create(sandbox.Pod(s.ns, "late", sandbox.On(s.a)))
		s.failsWith(drain.ErrChanged)
		s.givenBack()
	})
	t.Run("after it", func(t *testing.T) {
		s := newScene(t)
		s.start()
		s.succeeds()
		s.create(sandbox.Pod(s.ns, "late", sandbox.On(s.a)))
		s.is(s.Verify(t.Context(), s.a, s.node.UID), drain.ErrChanged)
	})
}

func TestAPodThatToleratesTheCordonIsNamed(t *testing.T) {
	t.Parallel()
	for name, target := range map[string]func(*scene) string{
		"back on its node":         func(s *scene) string { return s.a },
		"on another node of a run": func(s *scene) string { return s.b },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.add(s.single(sandbox.NeverReady(), func(pod *corev1.PodTemplateSpec) {
				pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
				pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
					NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
						{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: on(target(s))},
					}}},
				}}}
			}))
			other, err := box.Client.CoreV1().Nodes().Get(t.Context(), s.b, metav1.GetOptions{})
			s.must(err)
			s.must(s.Cordon(t.Context(), s.b, other.UID))
			s.start(s.moves(cluster.Surge, "web"))
			s.failsSaying("the new pod "+s.ns+"/web-", "landed on "+target(s))
			s.givenBack()
		})
	}
}

func TestAPodThatStaysTerminating(t *testing.T) {
	s := newScene(t)
	s.add(s.deployment("web", on(s.a, s.b), sandbox.StuckTerminating(), func(pod *corev1.PodTemplateSpec) {
		pod.Spec.TerminationGracePeriodSeconds = new(int64(1))
	}))
	s.MoveTimeout = short
	s.start(s.moves(cluster.Evict, "web"))
	s.failsSaying("gave up after 3s")
	s.is(s.Verify(t.Context(), s.a, s.node.UID), drain.ErrChanged)
	s.restore()
}

func TestAPodThatIsAlreadyStoppingIsWaitedFor(t *testing.T) {
	s := newScene(t)
	s.create(sandbox.Pod(s.ns, "old", sandbox.On(s.a), sandbox.StuckTerminating()))
	s.deletePod("old")
	s.start()
	s.awaitEvent("waiting", "old to stop")
	s.must(box.AnnotatePod(t.Context(), s.ns, "old", sandbox.AnnotationStuck, ""))
	s.succeeds()
}

func TestDaemonsOutlastTheOtherPods(t *testing.T) {
	s := newScene(t)
	only := sandbox.NodeSelector(corev1.LabelHostname, s.a)
	s.add(s.single(sandbox.StopDelay(time.Second)), sandbox.DaemonSet(s.ns, "dns", only),
		sandbox.DaemonSet(s.ns, "logs", only, sandbox.Annotate("cluster-autoscaler.kubernetes.io/enable-ds-eviction", "true")))
	s.start(s.moves(cluster.Surge, "web"))
	s.succeeds()
	report := s.noGap()
	s.inOrder(s.first(report, "web", gone), s.first(report, "logs", stopping))
	if dns := s.pods("dns"); len(dns) != 1 || s.isNew(&dns[0]) || !cluster.PodReady(&dns[0]) {
		t.Errorf("the daemon was disturbed: %v", dns)
	}
}

func TestAnInstanceManagerGoesOnceItsBudgetDoes(t *testing.T) {
	s := newScene(t)
	manager := sandbox.Pod(s.ns, "manager", sandbox.On(s.a))
	manager.Labels["longhorn.io/component"] = "instance-manager"
	s.create(manager)
	s.await("a Ready manager", func() bool { return cluster.PodReady(&s.pods("manager")[0]) })
	s.add(sandbox.MinAvailable(s.ns, "manager", "1"))
	s.start()
	s.awaitEvent("waiting", "PodDisruptionBudget")
	s.must(box.Client.PolicyV1().PodDisruptionBudgets(s.ns).Delete(t.Context(), "manager", metav1.DeleteOptions{}))
	s.succeeds()
	s.first(s.history(), "manager", gone)
}

func TestAJob(t *testing.T) {
	t.Parallel()
	running := func(t *testing.T) *scene {
		s := newScene(t)
		s.create(sandbox.Job(s.ns, "report", sandbox.On(s.a)))
		s.await("its pod", func() bool { return len(s.pods("report")) == 1 })
		return s
	}
	t.Run("finishes on the cordoned node", func(t *testing.T) {
		s := running(t)
		s.start()
		s.awaitEvent("waiting", "to finish")
		s.must(box.AnnotatePod(t.Context(), s.ns, s.before[0].Name, sandbox.AnnotationRunFor, "1ms"))
		s.succeeds()
		if pod := s.pods("report")[0]; pod.Status.Phase != corev1.PodSucceeded {
			t.Errorf("the pod is %s", pod.Status.Phase)
		}
	})
	t.Run("that takes too long keeps the node", func(t *testing.T) {
		s := running(t)
		s.JobWait = short / 4
		s.start()
		s.failsWith(drain.ErrChanged)
		if pod := s.pods("report")[0]; s.isNew(&pod) || pod.DeletionTimestamp != nil {
			t.Error("the pod was evicted")
		}
	})
}

func TestADeadNodeCanBeEmptied(t *testing.T) {
	s := newScene(t)
	stuck := sandbox.StuckTerminating()
	s.add(s.deployment("web", on(s.a, s.b), stuck), sandbox.StatefulSet(s.ns, "db", 1, s.here(sandbox.On(s.a), stuck)...),
		s.deployment("guarded", on(s.a), stuck), sandbox.MinAvailable(s.ns, "guarded", "1"), sandbox.Job(s.ns, "report", sandbox.On(s.a), stuck))
	s.await("the Job's pod", func() bool { return len(s.pods("report")) == 1 })
	s.must(box.AnnotateNode(t.Context(), s.a, sandbox.AnnotationNotReady, "true"))
	s.await("a dead node", func() bool { return !cluster.NodeReady(s.readNode()) })
	for _, app := range []string{"web", "db", "guarded"} {
		s.sicken(app, s.a)
	}
	s.create(s.attachment("disk"))
	s.start(s.moves(cluster.Evict, "web", "db", "guarded"))
	s.succeeds()
	s.must(s.Retire(t.Context(), s.a, s.node.UID))
	report := s.history()
	for _, app := range []string{"web", "db", "report"} {
		s.first(report, app, stopping)
	}
}

func TestANodeThatDiesInMidDrainIsGivenBack(t *testing.T) {
	s := newScene(t)
	s.add(s.single(sandbox.NeverReady()))
	s.midSurge()
	s.must(box.AnnotateNode(t.Context(), s.a, sandbox.AnnotationNotReady, "true"))
	s.failsWith(drain.ErrChanged)
}
