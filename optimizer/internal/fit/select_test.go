package fit_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/node-optimizer/node-optimizer/optimizer/internal/fit"
	"github.com/node-optimizer/node-optimizer/test/bench/synthetic"
)

func TestRoomIsSpentOnce(t *testing.T) {
	runRemovals(t, []removalCase{
		{"a Pending pod goes first", "Insufficient cpu", func(f *fixture) { f.pod("waiting", "", 3500) }},
		{"one that fits nowhere is ignored", "", func(f *fixture) { f.pod("waiting", "", 9000) }},
		{"a gated one is ignored", "", func(f *fixture) {
			f.pod("waiting", "", 3500).Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "queue"}}
		}},
		{"a nominated one holds its node", "Insufficient cpu", func(f *fixture) {
			f.pod("victim", "other", 1000)
			f.pod("waiting", "", 3500).Status.NominatedNodeName = "other"
		}},
		{"one that needs the node keeps it", "node affinity/selector", func(f *fixture) {
			f.pod("waiting", "", 1).Spec.NodeSelector = map[string]string{zone: "a"}
		}},
		{"headroom is left", "", func(f *fixture) { f.headroom = 0.75 }},
		{"headroom would be eaten", "[main]", func(f *fixture) { f.headroom = 0.76 }},
	})
}

func TestProofSurvivesAnyChoice(t *testing.T) {
	f := newFixture()
	f.web.Spec.Containers[0].Resources.Requests = synthetic.Size(2000, 64)
	f.other.Status.Allocatable[corev1.ResourceCPU] = resource.MustParse("3")
	f.node("third", "b", 2000)
	f.pod("cache", "old", 1500)
	f.pod("queue", "old", 1500)
	// Only with web on "third" is there room for both the others.
	removal := f.removal("old")
	if out := f.prove(removal); len(out.Drains) != 0 || len(out.Refused[removal].Misfits) == 0 {
		t.Errorf("drained %q, want a refusal", drained(out))
	}
}

func TestPickyPodMovesFirst(t *testing.T) {
	f := newFixture()
	f.node("third", "c", 4000)
	f.pod("filler", "other", 3000)
	picky := f.pod("picky", "old", 100)
	picky.Spec.NodeSelector = map[string]string{zone: "b"}
	out := f.prove(f.removal("old"))
	if len(out.Drains) != 1 {
		t.Fatalf("refused: %v", out.Refused)
	}
	if first := out.Drains[0].Moves[0]; first.Pod != picky || !first.Tight || first.To != "other" {
		t.Errorf("first move is %s to %s, Tight %v; want the picky pod, bound before web starts", first.Pod.Name, first.To, first.Tight)
	}
}

func TestAmpleRoomIsNotTight(t *testing.T) {
	f := newFixture()
	for range 5 {
		f.pod("small", "old", 100)
	}
	moves := f.prove(f.removal("old")).Drains[0].Moves
	if moves[0].Pod != f.web || slices.ContainsFunc(moves, func(m fit.Move) bool { return m.Tight }) {
		t.Errorf("want the largest pod first, and no move tight: %v", moves)
	}
}

func TestEveryMisfitIsNamed(t *testing.T) {
	f := newFixture()
	f.pod("huge", "old", 5000)
	f.pod("picky", "old", 1).Spec.NodeSelector = map[string]string{zone: "c"}
	removal := f.removal("old")
	model := f.model()
	selected := model.Select([]fit.Class{{Candidates: []*fit.Candidate{removal}}}, nil).Refused[removal]
	checked := model.Check(removal.Evacuations[0])
	if len(selected.Misfits) != 2 || checked == nil || !reflect.DeepEqual(selected, *checked) {
		t.Errorf("Select gave %v and Check %v, want the same two misfits", selected, checked)
	}
}

func TestEarlierCandidateWins(t *testing.T) {
	f := newFixture()
	f.node("third", "b", 4000)
	f.pod("db", "third", 2000)
	f.pod("filler", "other", 2000)
	for _, order := range [][2]string{{"old", "third"}, {"third", "old"}} {
		second := f.removal(order[1])
		out := f.prove(f.removal(order[0]), second)
		if drained(out) != order[0] || len(out.Refused[second].Misfits) == 0 {
			t.Errorf("of %v, drained %q and refused %v", order, drained(out), out.Refused)
		}
	}
}

func TestNodeThatComesBackTakesLaterPods(t *testing.T) {
	for fate, want := range map[fit.Fate]string{fit.Back: "old third", fit.Cordoned: "old"} {
		f := newFixture()
		f.node("third", "b", 4000)
		f.pod("db", "third", 3500)
		first := f.removal("old")
		first.Evacuations[0].Fate = fate
		if got := drained(f.prove(first, f.removal("third"))); got != want {
			t.Errorf("with fate %d, drained %q, want %q", fate, got, want)
		}
	}
}

func TestNewNodeHasItsDaemons(t *testing.T) {
	for _, c := range []struct {
		milliCPU      int
		running, fits bool
	}{{3000, true, true}, {3500, true, false}, {3500, false, false}} {
		f := &fixture{headroom: 0.5}
		f.node("old", "a", 4000).Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}}
		f.AddDaemonSet(synthetic.Template("shop", "agent", synthetic.Size(1000, 64)))
		if !c.running {
			f.Pods = nil
		}
		f.pod("web", "old", c.milliCPU)
		addFirst := f.removal("old")
		addFirst.Evacuations[0].NewNode = &fit.NewNode{Name: "new", Like: "old"}
		out := f.prove(f.removal("old"), addFirst)
		if fits := len(out.Drains) == 1; fits != c.fits || fits && (out.Drains[0].Moves[0].To != "new" || out.After["new"].Requested.MilliCPU != 4000) {
			t.Errorf("%+v: drained %q, after %v, refused %v", c, drained(out), out.After, out.Refused)
		}
	}
}

func TestUsageAndPools(t *testing.T) {
	f := newFixture()
	f.other.Labels[synthetic.LabelPool] = "gpu"
	f.other.Status.Allocatable["nvidia.com/gpu"] = resource.MustParse("2")
	f.AddDaemonSet(synthetic.Template("shop", "agent", synthetic.Size(500, 64)))
	f.pod("model", "other", 3000).Spec.Containers[0].Resources.Requests["nvidia.com/gpu"] = resource.MustParse("1")
	trainer, small, huge := f.pod("trainer", "", 1000), f.pod("small", "", 3500), f.pod("huge", "", 3501)
	trainer.Spec.Containers[0].Resources.Requests["nvidia.com/gpu"] = resource.MustParse("2")
	model := f.model()
	want := fit.Usage{
		Allocatable: fit.Load{MilliCPU: 4000, Memory: 8192 << 20, GPU: 2, Pods: 110},
		Requested:   fit.Load{MilliCPU: 3500, Memory: 128 << 20, GPU: 1, Pods: 2},
		Daemons:     fit.Load{MilliCPU: 500, Memory: 64 << 20, Pods: 1},
	}
	if got := model.Usage("other"); got != want {
		t.Errorf("usage %+v, want %+v", got, want)
	}
	if got := fmt.Sprint(model.PoolsFor(trainer), model.PoolsFor(small), model.PoolsFor(huge)); got != "[gpu] [gpu main] []" {
		t.Errorf("pools %s", got)
	}
}

type limit struct{ left int }

func (l *limit) Allows(*fit.Candidate) bool { return l.left > 0 }
func (l *limit) Take(*fit.Candidate)        { l.left-- }
func (l *limit) Release(*fit.Candidate)     { l.left++ }

func TestWholeClusters(t *testing.T) {
	for _, shape := range synthetic.Shapes {
		t.Run(shape, func(t *testing.T) {
			generated, err := synthetic.Generate(shape, 300, 1)
			if err != nil {
				t.Fatal(err)
			}
			f := &fixture{Cluster: *generated}
			var class fit.Class
			for _, node := range f.Nodes {
				removal := f.removal(node.Name)
				removal.Worth = float64(node.Status.Allocatable.Cpu().MilliValue())
				class.Candidates = append(class.Candidates, removal)
			}
			model, roomy, capped := f.model(), &limit{len(f.Nodes)}, &limit{3}
			out := model.Select([]fit.Class{class}, roomy)
			if len(out.Drains) < len(f.Nodes)/5 || roomy.left != len(f.Nodes)-len(out.Drains) || len(out.Refused) != roomy.left {
				t.Errorf("%d drains and %d refusals, with %d left of the limit", len(out.Drains), len(out.Refused), roomy.left)
			}
			checkLandings(t, out)
			if few := model.Select([]fit.Class{class}, capped); len(few.Drains) != 3 || capped.left != 0 {
				t.Errorf("%d drains under a limit of 3", len(few.Drains))
			}
			if again := model.Select([]fit.Class{class}, nil); !reflect.DeepEqual(again, out) {
				t.Error("the same question got another answer")
			}
		})
	}
}

func checkLandings(t *testing.T, out *fit.Outcome) {
	t.Helper()
	for _, drain := range out.Drains {
		if len(drain.Moves) != len(drain.Movers) {
			t.Errorf("%s has %d moves for %d movers", drain.Node, len(drain.Moves), len(drain.Movers))
		}
		for _, move := range drain.Moves {
			after, stays := out.After[move.To]
			if used, size := after.Requested, after.Allocatable; !stays || used.MilliCPU > size.MilliCPU || used.Memory > size.Memory || used.Pods > size.Pods {
				t.Fatalf("%s lands on %s, which ends up as %+v", move.Pod.Name, move.To, after)
			}
		}
	}
	for candidate, refusal := range out.Refused {
		if len(refusal.Misfits) == 0 {
			t.Errorf("%s is refused without a reason", candidate.Evacuations[0].Node)
		}
	}
}
