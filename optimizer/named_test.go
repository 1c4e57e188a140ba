package optimizer

import (
	"testing"
	"time"

	"github.com/node-optimizer/node-optimizer/cluster"
)

func TestIgnore(t *testing.T) {
	for code, c := range map[string]struct {
		change func(*scene)
		moves  string
	}{
		"empty-dir":       {emptyDir("data", ""), "web-0:evict"},
		"no-controller":   {withBarePod, "bare:evict+gap web-0:evict"},
		"long-job":        {withJob(time.Hour), "task:evict+unplaced web-0:evict"},
		"gap":             {func(s *scene) { s.addStatefulSet("db", "victim") }, "db-0:evict+gap web-0:evict"},
		"no-fit":          {func(s *scene) { s.pod("web-0").Spec.NodeSelector = map[string]string{"a": "b"} }, "web-0:evict+unplaced"},
		"unmodelled":      {func(s *scene) { s.pod("web-0").Spec.SchedulerName = "volcano" }, "web-0:evict+unplaced"},
		"returns-to-node": {toleratingAll, "web-0:evict+unplaced"},
		"headroom":        {func(s *scene) { s.policy.Headroom = 0.9 }, "web-0:evict"},
	} {
		t.Run(code, func(t *testing.T) {
			s := victimScene()
			c.change(s)
			checkVictim(t, "heeded", s.named(cluster.Remove, "victim"), code)
			s.policy.Ignore = []string{code}
			plan := s.named(cluster.Remove, "victim")
			expect(t, "ignored", moves(plan), c.moves)
			expect(t, "rechecked", moves(Recheck(&s.Snapshot, s.policy, now, plan.Actions)), c.moves)
			checkVictim(t, "not for chosen nodes", s.choose(), code)
			expect(t, "accepted", CheckIgnorable(code), nil)
		})
	}
}

func TestWhatCannotBeIgnored(t *testing.T) {
	for _, code := range []string{"budget", "budget-overlap", "pool-minimum", "own-node", "hook", "nonsense"} {
		expect(t, code+" is refused", CheckIgnorable(code) != nil, true)
	}
	s := singleScene()
	s.pod("web-0").Spec.NodeSelector = map[string]string{"a": "b"}
	s.policy.Ignore = []string{"no-fit"}
	checkVictim(t, "no-fit does not lift the gap", s.named(cluster.Drain, "victim"), "gap")
	s.addBudget("web", "web", 1, 1)
	s.policy.Ignore = []string{"no-fit", "gap", "budget"}
	checkVictim(t, "nothing lifts a budget", s.named(cluster.Drain, "victim"), "budget")
}

func TestHostPathStopsOnlyWhatEndsTheVM(t *testing.T) {
	for operation, want := range map[cluster.Operation]string{
		cluster.Remove: "host-data", cluster.Replace: "host-data", cluster.Drain: "", cluster.Reboot: "", cluster.Upgrade: "",
	} {
		s := victimScene()
		hostPath(false)(s)
		checkVictim(t, string(operation), s.named(operation, "victim"), want)
	}
}

func TestDeadNodeCanBeRemoved(t *testing.T) {
	s := victimScene()
	s.addStatefulSet("db", "victim")
	s.addBudget("db", "db", 0, 1)
	s.pod("db-0").Spec.NodeSelector = map[string]string{"a": "b"}
	emptyDir("data", "")(s)
	s.kill("victim")
	expect(t, "moves", moves(s.named(cluster.Remove, "victim")), "db-0:evict+gap+unplaced web-0:evict+gap")
	s.vm("victim").ProviderID = "gone"
	checkVictim(t, "its VM is gone too", s.named(cluster.Remove, "victim"), "")
}

func TestManyNamedNodes(t *testing.T) {
	s := newScene("n1", "n2", "n3")
	s.addDeployment("web", 1500, "n1", "n2", "n3")
	plan := s.named(cluster.Remove, "n1", "n2", "n1")
	expect(t, "the room is spent once", actions(plan), "remove n1 (named)")
	expect(t, "n2", codes(plan, "n2"), "no-fit")
	expect(t, "kept", len(plan.Kept), 1)
	expect(t, "each on its own", actions(s.named(cluster.Reboot, "n3", "n2", "n1")), "reboot n3 (named), reboot n2 (named), reboot n1 (named)")
}

func TestRecheck(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*scene)
		codes  string
	}{
		"unchanged":           {func(*scene) {}, ""},
		"no longer underused": {func(s *scene) { s.addDeployment("api", 2000, "victim") }, ""},
		"a pod is young":      {func(s *scene) { s.pod("web-0").CreationTimestamp = ago(time.Second) }, ""},
		"the window closed":   {func(s *scene) { s.policy.Calendar, _ = ParseCalendar("UTC", []string{"01:00-02:00"}, nil) }, ""},
		"a pod waits":         {func(s *scene) { s.addPending("big", 4000, time.Hour) }, ""},
		"a budget lags":       {func(s *scene) { s.addBudget("web", "web", 1, 1); s.policy.Surge = SurgeOff }, ""},
		"no cloud data":       {func(s *scene) { s.Facts.Cloud = nil }, ""},
		"a bare pod arrived":  {withBarePod, "no-controller"},
		"the room is taken":   {func(s *scene) { s.addDeployment("api", 3400, "n1", "n2", "n2") }, "no-fit"},
		"the minimum rose":    {func(s *scene) { s.pool("main").Min = 3 }, "pool-minimum"},
		"paused":              {func(s *scene) { s.Facts.Paused = "by hand" }, "paused"},
		"another node":        {func(s *scene) { s.node("victim").UID = "reborn" }, "gone"},
		"it died":             {func(s *scene) { s.kill("victim") }, "not-ready"},
		"the marks are not ours": {func(s *scene) {
			s.node("victim").Annotations[cluster.AnnotationClaim] = `{"version":1,"uid":"uid-victim","draining":true}`
		}, "cordoned scale-down-disabled"},
	} {
		t.Run(name, func(t *testing.T) {
			s := victimScene()
			plan := s.choose()
			s.claim("victim")
			c.change(s)
			checkVictim(t, "codes", Recheck(&s.Snapshot, s.policy, now, plan.Actions), c.codes)
		})
	}
}

func TestRecheckAroundASharedNewNode(t *testing.T) {
	s := spotScene(0.3).uncapped()
	plan := s.choose()
	s.claim("n1")
	s.claim("n2")
	again := Recheck(&s.Snapshot, s.policy, now, plan.Actions)
	expect(t, "before it is added", actions(again), "replace n1 (cheaper) +big, replace n2 (cheaper) +big")
	expect(t, "one new node", *again.Actions[1].NewNode, *plan.Actions[0].NewNode)
	expect(t, "saving", *again.Saving, *plan.Saving)

	for i := range again.Actions {
		again.Actions[i].NewNode, again.Actions[i].Surged = nil, true
	}
	expect(t, "it never came", len(Recheck(&s.Snapshot, s.policy, now, again.Actions).Actions), 0)

	fresh := s.addNode("fresh", "big", "a", 8)
	fresh.CreationTimestamp, fresh.Annotations[cluster.AnnotationClaim] = ago(0), `{"version":1}`
	last := Recheck(&s.Snapshot, s.policy, now, again.Actions)
	expect(t, "after it is added", actions(last), "replace n1 (cheaper), replace n2 (cheaper)")
	expect(t, "still surged", last.Actions[0].Surged, true)
	expect(t, "to", last.Actions[0].Moves[0].To, "fresh")
}
