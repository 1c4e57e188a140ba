// Package oracle holds the planner's answers against the real kube-scheduler.
package oracle

import (
	"bytes"
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/component-helpers/resource"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/optimizer"
	"github.com/node-optimizer/node-optimizer/test/bench/synthetic"
	"github.com/node-optimizer/node-optimizer/test/sandbox"
)

var (
	clusters  = flag.Int("clusters", 100, "how many random clusters to try")
	firstSeed = flag.Int("seed", 1, "the seed of the first of them")
	nodes     = flag.Int("nodes", 20, "the size of the clusters whose whole plans are carried out")
	runs      = flag.Int("runs", 1, "how often each whole plan is carried out")
	snapshots = flag.String("snapshots", "", "files, separated by spaces, to take the place of the generated shapes")
)

// plan goes by way of a saved snapshot, so that the reader's trimming is on trial too.
func plan(snapshot *cluster.Snapshot, change func(*optimizer.Policy)) (*optimizer.Plan, error) {
	var saved bytes.Buffer
	if err := snapshot.Write(&saved); err != nil {
		return nil, err
	}
	read, err := cluster.Read(&saved)
	if err != nil {
		return nil, err
	}
	policy := optimizer.DefaultPolicy()
	policy.Reasons = []optimizer.Reason{optimizer.Underused}
	policy.UtilizationThreshold, policy.Headroom, policy.MaxNodes = 1, 0, intstr.FromString("100%")
	change(&policy)
	return optimizer.Choose(read, policy, synthetic.Now), nil
}

// hearing is one random cluster before the scheduler.
type hearing struct {
	*scenario
	// actions are the plan's, or if it has none, a drain that it refused.
	actions []optimizer.Action
	refusal string
	// stranded describes the pods that the scheduler did not place.
	stranded []string
}

func (h *hearing) prepare(ctx context.Context, s *stage) error {
	stored, err := s.load(ctx, &h.Snapshot)
	if err != nil {
		return err
	}
	planned, err := plan(stored, func(policy *optimizer.Policy) {
		// Random pods can overcommit a node, and the Pending one has waited for days.
		policy.Nodes, policy.UtilizationThreshold, policy.MaxPending = h.victims, 100, 1
	})
	if err != nil {
		return err
	}
	if h.actions = planned.Actions; len(h.actions) == 0 {
		if err := h.overrule(planned); err != nil {
			return err
		}
	}
	return each(h.actions, func(_ int, action optimizer.Action) error { return s.cordon(ctx, action.Node) })
}

// overrule drains the first victim after all, largest pod first.
func (h *hearing) overrule(planned *optimizer.Plan) error {
	action := optimizer.Action{Node: h.victims[0]}
	kept := planned.Kept[slices.IndexFunc(planned.Kept, func(k optimizer.Kept) bool { return k.Node == action.Node })]
	for _, blocker := range kept.Blockers {
		if blocker.Code != "no-fit" && blocker.Code != "gap" {
			return fmt.Errorf("the node is kept for a reason that is not on trial: %+v", blocker)
		}
		h.refusal += fmt.Sprintf("%s: %s. ", blocker.Pod, blocker.Message)
	}
	pods := slices.DeleteFunc(slices.Clone(h.Pods), func(pod *corev1.Pod) bool {
		return pod.Spec.NodeName != action.Node || cluster.RoleOf(pod) != cluster.RoleMover
	})
	cpu := func(pod *corev1.Pod) int64 {
		requests := resource.PodRequests(pod, resource.PodResourcesOptions{})
		return requests.Cpu().MilliValue()
	}
	slices.SortStableFunc(pods, func(a, b *corev1.Pod) int { return cmp.Compare(cpu(b), cpu(a)) })
	for _, pod := range pods {
		action.Moves = append(action.Moves, optimizer.Move{Pod: cluster.Key(pod), Method: h.method(pod)})
	}
	h.actions = []optimizer.Action{action}
	return nil
}

func (h *hearing) hear(ctx context.Context, s *stage) error {
	for _, pod := range h.Pods {
		if pod.Spec.NodeName != "" {
			continue
		}
		v, err := s.schedule(ctx, pod)
		if err != nil {
			return err
		}
		if v.node == "" && strings.Contains(h.refusal, cluster.Key(pod)) {
			h.stranded = append(h.stranded, v.message)
		}
	}
	stranded, err := s.carryOut(ctx, &h.Snapshot, h.actions)
	h.stranded = append(h.stranded, stranded...)
	return err
}

func hearBatch(t *testing.T, from, to int) []*hearing {
	t.Helper()
	s := newStage(t)
	var batch []*hearing
	for seed := from; seed < to; seed++ {
		batch = append(batch, &hearing{scenario: newScenario(seed)})
	}
	forAll := func(step func(*hearing, context.Context, *stage) error) {
		sandbox.Must(t, each(batch, func(_ int, h *hearing) error {
			if err := step(h, t.Context(), s); err != nil {
				return fmt.Errorf("cluster %s: %w", h.name, err)
			}
			return nil
		}))
	}
	forAll((*hearing).prepare)
	sandbox.Must(t, s.catchUp(t.Context()))
	forAll((*hearing).hear)
	return batch
}

func TestRandomClusters(t *testing.T) {
	const batchSize = 200
	var fits, wrong, refused, needless, moves int
	for from, end := *firstSeed, *firstSeed+*clusters; from < end; from += batchSize {
		var batch []*hearing
		t.Run(fmt.Sprint("from-", from), func(t *testing.T) { batch = hearBatch(t, from, min(from+batchSize, end)) })
		for _, h := range batch {
			for _, action := range h.actions {
				moves += len(action.Moves)
			}
			switch {
			case h.refusal == "" && len(h.stranded) == 0:
				fits++
			case h.refusal == "":
				wrong++
				t.Errorf("cluster %s was said to fit, but the scheduler refused %s", h.name, h.stranded)
			case len(h.stranded) == 0:
				needless++
				t.Logf("cluster %s was refused, but the scheduler placed every pod. %s", h.name, h.refusal)
			default:
				refused++
			}
		}
	}
	t.Logf("%d moves: %d clusters fit, %d rightly refused, %d false fits, %d needless refusals", moves, fits, refused, wrong, needless)
	// The scheduler breaks ties at random, so a short run is allowed a few.
	if allowed := max(3, *clusters/100); needless > allowed {
		t.Errorf("%d needless refusals, want at most %d", needless, allowed)
	}
	if *clusters >= 100 && min(fits, refused) < *clusters/5 {
		t.Error("the clusters are too alike to show anything")
	}
}

func TestWholePlans(t *testing.T) {
	sources := strings.Fields(*snapshots)
	if len(sources) == 0 {
		sources = synthetic.Shapes
	}
	for _, source := range sources {
		for run := range *runs {
			t.Run(fmt.Sprint(source, "/", run+1), func(t *testing.T) {
				carryOutWholePlan(t, snapshotOf(t, source, run))
			})
		}
	}
}

func snapshotOf(t *testing.T, source string, run int) *cluster.Snapshot {
	t.Helper()
	if *snapshots == "" {
		generated, err := synthetic.Generate(source, *nodes, uint64(*firstSeed+run))
		sandbox.Must(t, err)
		return &generated.Snapshot
	}
	file, err := os.Open(source)
	sandbox.Must(t, err)
	defer file.Close()
	snapshot, err := cluster.Read(file)
	sandbox.Must(t, err)
	return snapshot
}

func carryOutWholePlan(t *testing.T, snapshot *cluster.Snapshot) {
	ctx := t.Context()
	planned, err := plan(snapshot, func(*optimizer.Policy) {})
	sandbox.Must(t, err)
	s := newStage(t)
	_, err = s.load(ctx, snapshot)
	sandbox.Must(t, err)
	sandbox.Must(t, each(planned.Actions, func(_ int, action optimizer.Action) error { return s.cordon(ctx, action.Node) }))
	sandbox.Must(t, s.catchUp(ctx))
	stranded, err := s.carryOut(ctx, snapshot, planned.Actions)
	sandbox.Must(t, err)
	moves := 0
	for _, action := range planned.Actions {
		moves += len(action.Moves)
	}
	t.Logf("%d of %d nodes emptied by %d moves, %d pods left Pending", len(planned.Actions), len(snapshot.Nodes), moves, len(stranded))
	if moves == 0 || len(stranded) > 0 {
		t.Errorf("want some moves and no pod left Pending:\n%s", strings.Join(stranded, "\n"))
	}
}
