package drain_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/drain"
	"github.com/node-optimizer/node-optimizer/test/sandbox"
)

const argoOptions = "argocd.argoproj.io/sync-options"

func (s *scene) readDeployment() *appsv1.Deployment {
	s.Helper()
	deployment, err := box.Client.AppsV1().Deployments(s.ns).Get(s.Context(), "web", metav1.GetOptions{})
	s.must(err)
	return deployment
}

func (s *scene) unedited(generation int64) {
	s.Helper()
	if now := s.readDeployment().Generation; now != generation {
		s.Errorf("the Deployment went from generation %d to %d", generation, now)
	}
}

// midSurge starts to move the pod of a NeverReady "web", and returns once its successor is running.
func (s *scene) midSurge() {
	s.Helper()
	s.start(s.moves(cluster.Surge, "web"))
	s.awaitEvent("surging", "web")
	s.successors("web", 1)
}

func TestASingleReplicaMovesWithoutAGap(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(*scene){
		"no budget":         func(*scene) {},
		"minAvailable 1":    func(s *scene) { s.add(sandbox.MinAvailable(s.ns, "web", "1")) },
		"minAvailable 100%": func(s *scene) { s.add(sandbox.MinAvailable(s.ns, "web", "100%")) },
		"maxUnavailable 0":  func(s *scene) { s.add(sandbox.MaxUnavailable(s.ns, "web", "0")) },
		"paused":            func(s *scene) { s.patchDeployment(`{"spec":{"paused":true,"template":{"spec":{"hostname":"next"}}}}`) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.add(s.single(sandbox.StartDelay(300*time.Millisecond)), sandbox.Service(s.ns, "web"))
			prepare(s)
			generation := s.readDeployment().Generation
			s.start(s.moves(cluster.Surge, "web"))
			s.succeeds()
			s.noGap()
			s.unedited(generation)
			moved, pods := s.reported("moved", "web"), s.pods("web")
			if len(moved) != 1 || len(pods) != 1 || moved[0].To != pods[0].Spec.NodeName || moved[0].Workload.Kind != "Deployment" {
				t.Errorf("reported %+v, and %d pods are left", moved, len(pods))
			}
		})
	}
}

func TestABudgetThatAllowsNothingIsMetOnePodAtATime(t *testing.T) {
	s := newScene(t)
	s.add(s.deployment("web", on(s.a, s.a, s.a)), sandbox.MaxUnavailable(s.ns, "web", "0"))
	s.start(s.moves(cluster.Surge, "web"))
	s.succeeds()
	report := s.noGap()
	s.lowest(report, "web", 3)
	second := s.before[1].UID
	s.inOrder(s.first(report, "web", gone), s.first(report, "web", func(pod *corev1.Pod, _ sandbox.Change) bool {
		return pod.UID == second && pod.Annotations[cluster.AnnotationReleased] != ""
	}))
}

// autoscale has the real autoscaler hold "web" at this count.
func (s *scene) autoscale(replicas int32) {
	s.create(&autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.ns, Name: "web"},
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"},
			MinReplicas:    &replicas, MaxReplicas: replicas,
		},
	})
}

func TestAnAutoscalerHasNothingToUndo(t *testing.T) {
	s := newScene(t)
	s.add(s.single(sandbox.NeverReady()))
	generation := s.readDeployment().Generation
	s.midSurge()
	s.autoscale(1) // it looks at once, and then every 15 s
	s.await("the autoscaler's look", func() bool {
		scaler, err := box.Client.AutoscalingV2().HorizontalPodAutoscalers(s.ns).Get(s.Context(), "web", metav1.GetOptions{})
		return err == nil && scaler.Status.CurrentReplicas == 1
	})
	s.letReady("web", 1)
	s.succeeds()
	s.noGap()
	s.unedited(generation)
}

func TestAnAutoscalerChangesTheCountInMidMove(t *testing.T) {
	t.Parallel()
	for name, replicas := range map[string]int32{"down": 1, "up": 3} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.add(s.deployment("web", on(s.a, s.b), sandbox.NeverReady()))
			s.midSurge()
			s.autoscale(replicas)
			if replicas == 3 {
				s.letReady("web", 2)
			}
			s.succeeds()
			if last := s.noGap().Workloads[s.ns+"/web"].Last; last != int(replicas) {
				t.Errorf("ended with %d Ready pods", last)
			}
		})
	}
}

// sync does once what Argo CD and Flux do: it reverts edits of the Deployment, and
// prunes ownerless pods that bear the tracking label. It returns what it did.
func (s *scene) sync(git *appsv1.Deployment) (did []string) {
	if live := s.readDeployment(); live.Generation != git.Generation {
		live.Spec = git.Spec
		_, err := box.Client.AppsV1().Deployments(s.ns).Update(s.Context(), live, metav1.UpdateOptions{})
		s.must(err)
		did = append(did, "revert")
	}
	for _, pod := range s.pods("web") {
		if len(pod.OwnerReferences) == 0 && !slices.Contains(strings.Split(pod.Annotations[argoOptions], ","), "Prune=false") {
			s.must(box.Client.CoreV1().Pods(s.ns).Delete(s.Context(), pod.Name, metav1.DeleteOptions{}))
			did = append(did, "prune "+pod.Name)
		}
	}
	return did
}

func TestGitOpsHasNothingToRevertOrPrune(t *testing.T) {
	s := newScene(t)
	s.add(s.single(sandbox.NeverReady(), sandbox.Annotate(argoOptions, "Replace=true")))
	git := s.readDeployment()
	s.midSurge()
	if did := s.sync(git); len(did) > 0 {
		t.Fatalf("the sync had to %v", did)
	}
	s.letReady("web", 1)
	s.succeeds()
	s.noGap()
	s.unedited(git.Generation)
}

func TestNoExtraPodWhereTheOwnerNowForbidsIt(t *testing.T) {
	t.Parallel()
	for name, strategy := range map[string]appsv1.DeploymentStrategy{
		"Recreate":   {Type: appsv1.RecreateDeploymentStrategyType},
		"maxSurge 0": noSurge,
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			web := s.single()
			web.Spec.Strategy = strategy
			s.add(web)
			s.start(s.moves(cluster.Surge, "web"))
			s.failsWith(drain.ErrChanged)
			s.givenBack()
		})
	}
}

var noSurge = appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{
	MaxSurge: new(intstr.FromInt32(0)), MaxUnavailable: new(intstr.FromInt32(1)),
}}

func (s *scene) limitPods(count string) {
	s.create(&corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.ns, Name: "few"},
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse(count)}},
	})
	s.await("the quota's count", func() bool {
		quota, err := box.Client.CoreV1().ResourceQuotas(s.ns).Get(s.Context(), "few", metav1.GetOptions{})
		return err == nil && len(quota.Status.Used) > 0
	})
}

func TestAQuotaRefusesTheExtraPod(t *testing.T) {
	s := newScene(t)
	s.add(s.single())
	s.limitPods("1")
	s.start(s.moves(cluster.Surge, "web"))
	s.failsSaying("cannot be created", "exceeded quota: few")
	s.givenBack()
}

func TestASuccessorNeverGetsReady(t *testing.T) {
	s := newScene(t)
	s.add(s.single(sandbox.NeverReady(), sandbox.Annotate(argoOptions, "Replace=true")), sandbox.MinAvailable(s.ns, "web", "1"))
	s.MoveTimeout = short
	s.start(s.moves(cluster.Surge, "web"))
	s.failsSaying("gave up after 2s", "has 0 of 1 pods ready")
	s.givenBack()
}

func TestAnUnschedulableSuccessorStopsTheDrainAtOnce(t *testing.T) {
	s := newScene(t)
	s.add(s.single(sandbox.Requests("3", "1Gi")), s.deployment("big", on(s.b, s.c), sandbox.Requests("3", "1Gi")), s.deployment("next", on(s.a, s.b)))
	s.MoveTimeout = time.Hour
	moves := s.moves(cluster.Surge, "web")
	moves[0].Tight = true
	s.start(moves, s.moves(cluster.Evict, "next"))
	s.failsSaying("cannot place", "Insufficient cpu")
	if evicted := s.reported("evicted", ""); len(evicted) > 0 {
		t.Errorf("went on to evict %v", evicted)
	}
	s.givenBack()
}

func TestARolloutInMidMove(t *testing.T) {
	t.Parallel()
	t.Run("that finishes", func(t *testing.T) {
		s := newScene(t)
		s.add(s.single(sandbox.NeverReady()), sandbox.MinAvailable(s.ns, "web", "1"))
		s.midSurge()
		s.patchDeployment(`{"spec":{"template":{"metadata":{"annotations":null}}}}`)
		s.succeeds()
		s.noGap()
	})
	t.Run("that sticks half way", func(t *testing.T) {
		s := newScene(t)
		s.add(s.single(sandbox.NeverReady()))
		s.midSurge()
		s.patchDeployment(`{"spec":{"template":{"spec":{"hostname":"next"}}}}`)
		s.successors("web", 2)
		s.stop()
		s.restore()
		s.await("the old pod beside one new", func() bool { return len(s.pods("web")) == 2 })
		s.noGap()
	})
}

func TestAWorkloadEndsInMidMove(t *testing.T) {
	t.Parallel()
	t.Run("scaled to zero behind a budget", func(t *testing.T) {
		s := newScene(t)
		s.add(s.single(sandbox.NeverReady()), sandbox.MinAvailable(s.ns, "web", "1"))
		s.midSurge()
		s.patchDeployment(`{"spec":{"replicas":0}}`)
		s.succeeds()
	})
	t.Run("deleted", func(t *testing.T) {
		s := newScene(t)
		s.add(s.single(sandbox.NeverReady()))
		s.midSurge()
		s.must(box.Client.AppsV1().Deployments(s.ns).Delete(s.Context(), "web", metav1.DeleteOptions{}))
		s.succeeds()
	})
}

// While one workload has an extra pod, a shared budget seems to allow more than it will after a Restore.
func TestAnExtraPodIsNotLentToAnotherWorkload(t *testing.T) {
	s := newScene(t)
	shared := sandbox.MinAvailable(s.ns, "web", "2")
	shared.Spec.Selector = &metav1.LabelSelector{}
	s.add(s.single(sandbox.NeverReady()), s.deployment("api", on(s.a, s.b)), shared)
	s.start(s.moves(cluster.Surge, "web"), s.moves(cluster.Evict, "api"))
	s.awaitEvent("waiting", "PodDisruptionBudget")
	s.letReady("web", 1)
	s.succeeds()
	report := s.noGap()
	s.inOrder(s.first(report, "web", stopping), s.first(report, "api", stopping))
}
