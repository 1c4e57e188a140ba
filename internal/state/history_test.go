package state

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

var noon = time.Date(2026, 12, 1, 12, 0, 0, 0, time.UTC)

func TestBackoffDoublesUpToAWeek(t *testing.T) {
	s := New()
	for _, hours := range []int{1, 2, 4, 8, 16, 32, 64, 128, 168, 168} {
		s.BackOff("n1", "failed", noon, time.Hour)
		if got := s.Nodes["n1"].Until.Sub(noon); got != time.Duration(hours)*time.Hour {
			t.Fatalf("held for %s, want %dh", got, hours)
		}
	}
	if nodes, _ := s.Holds(noon.Add(169 * time.Hour)); len(nodes) != 0 {
		t.Errorf("holds after their end: %v", nodes)
	}
}

func TestJudgeShrink(t *testing.T) {
	old := noon.Add(-48 * time.Hour)
	for _, c := range []struct {
		name   string
		births []time.Time
		looked time.Duration
		held   bool
	}{
		{"stayed small", []time.Time{old, old}, 10 * time.Minute, false},
		{"grew back", []time.Time{old, old, noon.Add(5 * time.Minute)}, 10 * time.Minute, true},
		{"grew back, seen a day later", []time.Time{old, old, noon.Add(5 * time.Minute)}, 24 * time.Hour, true},
		{"grew after the window", []time.Time{old, old, noon.Add(2 * time.Hour)}, 3 * time.Hour, false},
		{"a node was only replaced", []time.Time{old, noon.Add(5 * time.Minute)}, 10 * time.Minute, false},
		{"the removed Node lingers", []time.Time{old, old, old}, time.Minute, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, now := New(), noon.Add(c.looked)
			s.Shrank("main", 2, noon)
			s.JudgeShrink("main", c.births, now, time.Hour, time.Hour)
			if _, pools := s.Holds(now); (len(pools) == 1) != c.held {
				t.Errorf("holds = %v, want held = %v", pools, c.held)
			}
		})
	}
}

func TestAPoolIsHeldLongerEachTimeUntilAShrinkLasts(t *testing.T) {
	s, now := New(), noon
	round := func(growsBack bool) time.Duration {
		s.Shrank("main", 0, now)
		var births []time.Time
		if growsBack {
			births = append(births, now.Add(time.Minute))
		}
		now = now.Add(2 * time.Hour)
		s.JudgeShrink("main", births, now, time.Hour, time.Hour)
		return max(s.Pools["main"].Backoff.Until.Sub(now), 0)
	}
	got := fmt.Sprint(round(true), round(true), round(true), round(false), round(true))
	if want := "1h0m0s 2h0m0s 4h0m0s 0s 1h0m0s"; got != want {
		t.Errorf("holds = %s, want %s", got, want)
	}
}

func TestHistoryStaysSmallAndKeepsRealWork(t *testing.T) {
	s := New()
	s.Record(Run{Command: "remove", Nodes: make([]RunNode, 5000), Error: strings.Repeat("é", 100_000)})
	for i := range 1000 {
		s.Record(Run{Command: "run"})
		s.Close(&Entry{Node: fmt.Sprint("node-", i)})
		s.BackOff(fmt.Sprint("node-", i), strings.Repeat("x", 10_000), noon, time.Hour)
	}
	if len(s.Runs) != maxRuns || s.Runs[0].Command != "remove" || s.Runs[0].MoreNodes != 4980 {
		t.Errorf("%d runs, the first %q with %d more nodes", len(s.Runs), s.Runs[0].Command, s.Runs[0].MoreNodes)
	}
	if !s.Knows("node-999") || s.Knows("node-0") {
		t.Errorf("closed: %v", s.Closed)
	}
	if text, _ := json.Marshal(s); len(text) > 100<<10 {
		t.Errorf("the state takes %d bytes", len(text))
	}
}

// This is format 1 as it is stored. Every later release must read it whole.
const format1 = `{"version":1,"writer":"run by a (1)",` +
	`"journal":[{"node":"n1","uid":"u1","pool":"main","operation":"replace","phase":"calling","named":true,"surplus":true,` +
	`"vm":"7","providerID":"gce://p/z/n1","poolNodes":3,"addition":"t0","hooks":{"longhorn":"memo"},` +
	`"call":{"step":"remove-vm","token":"t1","expires":"2026-12-01T12:03:00Z","deadline":"2026-12-01T12:10:00Z",` +
	`"vm":{"providerID":"gce://p/z/n1","id":"7","group":"g","zone":"z","state":"running"},"members":["7"],"boot":"b","order":"o"}}],` +
	`"additions":[{"token":"t0","pool":"main","group":"g","zone":"z","sizeBefore":3,"members":["7"],"node":"n4","used":true,"withdrawing":true,"tries":1}],` +
	`"closed":["n0"],"runs":[{"command":"run","by":"a","started":"2026-12-01T11:00:00Z","finished":"2026-12-01T11:01:00Z","nodes":[{"node":"n0","action":"remove","status":"done"}]}],` +
	`"skipsInARow":2,"failuresInARow":1,"nodes":{"n2":{"until":"2026-12-01T13:00:00Z","reason":"r","strikes":1}},` +
	`"pools":{"main":{"shrunk":"2026-12-01T11:01:00Z","sizeAfter":3}}}`

func TestFormat1OpensWhole(t *testing.T) {
	stored := &corev1.ConfigMap{Data: map[string]string{stateKey: format1, pausedKey: "why"}}
	s, err := decode(stored)
	if err != nil {
		t.Fatal(err)
	}
	if err := encode(s, stored); err != nil || stored.Data[stateKey] != format1 || s.Paused != "why" {
		t.Errorf("written back as %s, paused %q (%v)", stored.Data[stateKey], s.Paused, err)
	}
}

func TestAStateThatCannotBeTrustedIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		`{"version":2,"journal":"of another shape"}`: "use a newer node-optimizer",
		format1[:200]: "unexpected end",
		`{}`:          "not a state document",
		`{"version":1,"journal":[{"node":"n1","phase":"calling"}]}`: "entry 1 is incomplete",
	} {
		if _, err := decode(&corev1.ConfigMap{Data: map[string]string{stateKey: text}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: error %v, want %q", text, err, want)
		}
	}
}
