package keep

import (
	"fmt"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/optimizer/internal/fit"
	"github.com/node-optimizer/node-optimizer/optimizer/internal/index"
)

const noSurge = ", and no new pod can start first: "

// planMove decides between eviction and surge, or finds that neither will do.
func (s subject) planMove(pod index.Pod) {
	var needs []Blocker // What keeps the node unless the new pod starts first.
	budget, surgeHelps := s.budgetBlocker(pod)
	if surgeHelps {
		needs = append(needs, budget)
	} else if budget.Code != "" {
		s.Blockers = append(s.Blockers, budget)
	}
	serves := pod.Controller != nil && s.node.Ready && cluster.PodReady(pod.Pod)
	var risk Blocker
	if serves {
		risk = s.evictionRisk(pod)
	}
	if risk.Code != "" || pod.Controller == nil || s.question.Dead {
		put(&s.gaps, pod.Pod, true)
	}
	if risk.Code != "" && s.question.Heeds(risk.Code) && !s.gapAllowed(pod) {
		needs = append(needs, risk)
	}
	switch {
	case len(needs) > 0:
		s.surgeOrBlock(pod, needs)
	case serves && (risk.Code != "" || s.settings.AlwaysSurge):
		s.maySurge = append(s.maySurge, pod)
	default:
		s.place(pod, fit.Evict)
	}
}

// evictionRisk says how the eviction of a Ready pod would harm its workload, budgets aside.
func (s subject) evictionRisk(pod index.Pod) Blocker {
	workload := pod.Controller.Workload
	wanted := workload.Wanted()
	if wanted == 1 || wanted > 1 && workload.Ready == 1 {
		return Blocker{Code: Gap, Pod: cluster.Key(pod), Object: Owner(pod), Message: "the workload would be without a Ready pod"}
	}
	if workload.Ready >= wanted || len(s.Cluster.BudgetsOf(pod.Pod)) > 0 {
		return Blocker{}
	}
	missing := wanted - workload.Ready
	for _, other := range workload.Unready {
		if s.Now.Sub(other.CreationTimestamp.Time) < s.settings.PendingAge {
			missing-- // The drain waits for a pod that is starting.
		}
	}
	if missing < workload.MaxUnavailable() {
		return Blocker{}
	}
	return Blocker{Code: Degraded, Pod: cluster.Key(pod), Object: Owner(pod),
		Message: fmt.Sprintf("the workload has %d of %d pods Ready, and cannot spare another", workload.Ready, wanted)}
}

func (s subject) surgeOrBlock(pod index.Pod, needs []Blocker) {
	obstacle := s.claimSurge(pod)
	if obstacle == "" {
		put(&s.mustSurge, pod.Pod, needs[0])
		s.place(pod, fit.Surge)
		return
	}
	for _, need := range needs {
		need.Message += noSurge + obstacle
		s.Blockers = append(s.Blockers, need)
	}
	s.place(pod, fit.Evict)
}

// surgeWherePossible comes last, so that the pods that must surge have first call on a quota.
func (s subject) surgeWherePossible() {
	for _, pod := range s.maySurge {
		if s.claimSurge(pod) == "" {
			s.place(pod, fit.SurgeOrEvict)
		} else {
			s.place(pod, fit.Evict)
		}
	}
}

func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

func (s subject) place(pod index.Pod, method fit.Method) {
	unmodelled := s.Model.Unmodelled(pod.Pod)
	if len(unmodelled) == 0 {
		s.Movers = append(s.Movers, fit.Mover{Pod: pod.Pod, Method: method})
		return
	}
	s.blockPod(Unmodelled, pod, Owner(pod), "no proof covers %s", strings.Join(unmodelled, ", "))
	s.Unplaced = append(s.Unplaced, pod.Pod)
}

func (s subject) gapAllowed(pod index.Pod) bool {
	return pod.Controller.Workload.AllowsGap || index.AllowsGap(pod) || s.node.ExpiresWithin(s.settings.GapWindow, s.Now)
}

// budgetBlocker follows the Eviction API. Its blocker has no code if the pod can
// be evicted, in its turn. A surge helps where one more Ready pod is all that it takes.
func (s subject) budgetBlocker(pod index.Pod) (blocker Blocker, surgeHelps bool) {
	budgets := s.Cluster.BudgetsOf(pod.Pod)
	if len(budgets) == 0 || pod.Status.Phase == corev1.PodPending {
		return Blocker{}, false
	}
	budget := budgets[0]
	block := func(code Code, format string, args ...any) Blocker {
		return Blocker{Code: code, Pod: cluster.Key(pod), Object: "PodDisruptionBudget " + cluster.Key(budget), Message: fmt.Sprintf(format, args...)}
	}
	ready, healthy, desired := cluster.PodReady(pod.Pod), budget.Status.CurrentHealthy, budget.Status.DesiredHealthy
	policy := budget.Spec.UnhealthyPodEvictionPolicy
	switch {
	case s.question.Dead && !ready:
		return Blocker{}, false // No budget counts the pod, and it goes with its node.
	case len(budgets) > 1:
		return block(BudgetOverlap, "the budgets %s and %s both select the pod, which the Eviction API refuses", budget.Name, budgets[1].Name), false
	case !ready && (policy != nil && *policy == policyv1.AlwaysAllow || healthy >= desired && desired > 0):
		return Blocker{}, false
	case budget.Status.ObservedGeneration < budget.Generation:
		return block(Budget, "budget %s has changed, and its controller has not caught up", budget.Name), false
	case budget.Status.DisruptionsAllowed > 0:
		return Blocker{}, false
	}
	if failed := meta.FindStatusCondition(budget.Status.Conditions, policyv1.DisruptionAllowedCondition); failed != nil &&
		failed.Reason == policyv1.SyncFailedReason {
		return block(Budget, "the controller of budget %s cannot count its pods", budget.Name), false
	}
	if s.MidRun {
		if healthy = s.Cluster.Healthy(budget); healthy > desired {
			return Blocker{}, false
		}
	}
	blocker = block(Budget, "budget %s allows no disruption (%d healthy, %d needed)", budget.Name, healthy, desired)
	return blocker, ready && healthy == desired && pod.Controller != nil && len(pod.Controller.Workload.Unready) == 0
}

// startsInOrder finds a StatefulSet that would not make the successor, as it starts its pods in order.
func startsInOrder(s subject, pod index.Pod) {
	if pod.Controller == nil {
		return
	}
	workload := pod.Controller.Workload
	if workload.StatefulSet == nil || workload.StatefulSet.Spec.PodManagementPolicy == appsv1.ParallelPodManagement {
		return
	}
	for _, other := range workload.Unready {
		if ordinal(other) < ordinal(pod.Pod) {
			s.blockPod(Degraded, pod, Owner(pod), "no successor would be made while %s is not Ready", other.Name)
			return
		}
	}
}

func ordinal(pod *corev1.Pod) int {
	number, _ := strconv.Atoi(pod.Name[strings.LastIndexByte(pod.Name, '-')+1:])
	return number
}
