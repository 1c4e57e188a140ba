//go:build unix

// Package chaos is the fault test: the real binary meets one fault at one write, and the promises of docs/safety.md must hold.
package chaos

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/node-optimizer/node-optimizer/test/sandbox"
)

var (
	seeds     = flag.String("seeds", "", "FIRST-LAST: the seeds to try in each scenario; without it, a quick slice")
	scenarios = flag.String("scenarios", ".", "regular expression that picks scenarios")
	faults    = flag.String("faults", ".", "regular expression that picks trials by their \"FAULT at WRITE\"")
	lanes     = flag.Int("lanes", 3, "sandboxes to use at once")
	results   = flag.String("results", "", "file to append results to, and to resume from")
)

// A job is one seed of one scenario.
type job struct {
	scenario
	seed   int
	binary string
}

func chosenJobs(t *testing.T, binary string) (jobs []job) {
	all := allScenarios()
	if *seeds == "" {
		// One seed for each scenario, which between them take the three kinds in turn.
		for i, s := range all {
			jobs = append(jobs, job{s, 4 * i, binary})
		}
		return jobs
	}
	var first, last int
	if _, err := fmt.Sscanf(*seeds, "%d-%d", &first, &last); err != nil || first < 0 || last < first {
		t.Fatalf("the seeds are %q, and must be a range such as 0-89 or 7-7", *seeds)
	}
	wanted, err := regexp.Compile(*scenarios)
	sandbox.Must(t, err)
	all = slices.DeleteFunc(all, func(s scenario) bool { return !wanted.MatchString(s.name) })
	if len(all) == 0 {
		t.Fatalf("no scenario matches %q", *scenarios)
	}
	for seed := first; seed <= last; seed++ {
		for _, s := range all {
			jobs = append(jobs, job{s, seed, binary})
		}
	}
	return jobs
}

func (j job) random(stream int) *rand.Rand {
	name := fnv.New64()
	name.Write([]byte(j.name))
	return rand.New(rand.NewPCG(name.Sum64(), uint64(stream)))
}

// choose turns a seed into a fault and a write. Of three seeds in a row, two kill before and after
// a write, until every write has had its turn. The rest take the other faults in turn.
func (j job) choose(writes []point) (fault, point) {
	round, kind := j.seed/3, j.seed%3
	order := j.random(-1)
	first := order.IntN(len(otherFaults))
	if kind < 2 && round < len(writes) {
		// Sorting keeps a seed's meaning apart from the order in which moves happened to overlap.
		return []fault{killBefore, killAfter}[kind], sorted(writes)[order.Perm(len(writes))[round]]
	}
	possible := slices.DeleteFunc(slices.Clone(otherFaults), func(f fault) bool { return f.where != nil && len(f.where(j.scenario, writes)) == 0 })
	f := possible[(first+max(round, j.seed-2*len(writes)))%len(possible)]
	if f.where != nil {
		writes = f.where(j.scenario, writes)
	}
	return f, sorted(writes)[j.random(j.seed).IntN(len(writes))]
}

func sorted(writes []point) []point {
	return slices.SortedFunc(slices.Values(writes), func(a, b point) int { return strings.Compare(a.String(), b.String()) })
}

// attempt sets the scenario up and plays it, again if a slow machine kept the run from the write.
func (j job) attempt(ctx context.Context, box *sandbox.Sandbox, f *fault, at point, undoesFirst bool) (writes []point, log string, err error) {
	for range 3 {
		if writes, log, err = j.attemptOnce(ctx, box, f, at, undoesFirst); !errors.Is(err, errMissed) {
			break
		}
	}
	return writes, log, err
}

func (j job) attemptOnce(ctx context.Context, box *sandbox.Sandbox, f *fault, at point, undoesFirst bool) ([]point, string, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	set, err := j.set(ctx, box, j.seed)
	if err != nil {
		return nil, "", err
	}
	defer set.Stop()
	log, err := os.Create(filepath.Join(box.Dir, "trial.log"))
	if err != nil {
		return nil, "", err
	}
	defer log.Close()
	t := &trial{stage: set, binary: j.binary, log: log, random: j.random(j.seed), undoesFirst: undoesFirst}
	writes, err := t.play(ctx, f, at)
	text, unread := os.ReadFile(log.Name())
	return writes, string(text), errors.Join(err, unread)
}

// A campaign is the trials of one invocation.
type campaign struct {
	ledger *ledger
	wanted *regexp.Regexp
	// rehearsals holds a func() ([]point, error) for each scenario.
	rehearsals sync.Map
}

// writesOf learns a scenario's writes from one run without a fault, in whichever lane asks first.
func (c *campaign) writesOf(ctx context.Context, box *sandbox.Sandbox, j job) ([]point, error) {
	rehearse, _ := c.rehearsals.LoadOrStore(j.name, sync.OnceValues(func() ([]point, error) {
		writes, log, err := job{j.scenario, 0, j.binary}.attempt(ctx, box, nil, point{}, false)
		if err != nil {
			return nil, fmt.Errorf("with no fault: %w\n%s", err, log)
		}
		// Of the writes that depend on timing, one of each kind will do.
		writes = slices.DeleteFunc(writes, func(p point) bool { return p.name == writeLease || p.name == sendEvent && p.nth > 1 })
		return append(writes, point{writeLease, 1}), nil
	}))
	return rehearse.(func() ([]point, error))()
}

func (c *campaign) try(t *testing.T, box *sandbox.Sandbox, j job) {
	r := result{Scenario: j.name, Seed: j.seed, Outcome: held}
	if earlier, done := c.ledger.done(r); done {
		if earlier.Outcome != held {
			t.Errorf("%s: %s at %s, in an earlier invocation: %s", r.key(), earlier.Fault, earlier.At, earlier.Message)
		}
		return
	}
	writes, err := c.writesOf(t.Context(), box, j)
	if err != nil {
		t.Errorf("%s: %v", r.key(), err)
		return
	}
	f, at := j.choose(writes)
	if r.Fault, r.At = f.name, at.String(); !c.wanted.MatchString(r.Fault + " at " + r.At) {
		return
	}
	began := time.Now()
	_, log, err := j.attempt(t.Context(), box, &f, at, j.random(-2-j.seed).IntN(2) == 0)
	r.Seconds = time.Since(began).Round(100 * time.Millisecond).Seconds()
	switch {
	case errors.As(err, &violation{}):
		r.Outcome, r.Message = "violated", err.Error()
	case errors.Is(err, errMissed):
		r.Outcome = "missed"
	case err != nil:
		r.Outcome, r.Message = "error", err.Error()
	}
	t.Logf("%s: %s at %s: %s", r.key(), r.Fault, r.At, r.Outcome)
	if r.Message != "" {
		t.Errorf("%s\n%s", r.Message, log)
	}
	if err := c.ledger.add(r, log); err != nil {
		t.Error(err)
	}
}

func TestFaults(t *testing.T) {
	binary, err := sandbox.Binary()
	sandbox.Must(t, err)
	jobs := chosenJobs(t, binary)
	if *results == "" {
		*results = filepath.Join(t.TempDir(), "results.jsonl")
	}
	var c campaign
	c.ledger, err = openLedger(*results, binary)
	sandbox.Must(t, err)
	c.wanted, err = regexp.Compile(*faults)
	sandbox.Must(t, err)

	queue := make(chan job, len(jobs))
	for _, j := range jobs {
		queue <- j
	}
	close(queue)
	var running sync.WaitGroup
	for range min(*lanes, len(jobs)) {
		running.Go(func() {
			box, err := sandbox.Start(t.Context(), sandbox.Options{Frugal: true})
			if err != nil {
				t.Error(err)
				return
			}
			defer box.Stop()
			for j := range queue {
				c.try(t, box, j)
			}
		})
	}
	running.Wait()
	t.Log(c.ledger.summary())
	if !slices.ContainsFunc(slices.Collect(maps.Values(c.ledger.latest)), func(r result) bool { return r.Outcome == held }) {
		t.Error("no trial held")
	}
}
