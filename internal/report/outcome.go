package report

import (
	"slices"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/internal/run"
	"github.com/node-optimizer/node-optimizer/optimizer"
)

// achieved sums up what a run really did, as opposed to what it planned.
type achieved struct {
	*run.Result
	// all has the recovered outcomes too.
	all      []run.Outcome
	byStatus map[run.Status]int
	moved    int
	saving   *optimizer.Money
}

func achievedBy(result *run.Result) *achieved {
	a := &achieved{Result: result, all: slices.Concat(result.Recovered, result.Outcomes), byStatus: map[run.Status]int{}}
	for _, outcome := range a.all {
		a.byStatus[outcome.Status]++
		a.moved += len(outcome.Moved)
		if saving := outcome.Saving; saving != nil && a.saving == nil {
			a.saving = new(*saving)
		} else if saving != nil && saving.Currency == a.saving.Currency {
			a.saving.Monthly += saving.Monthly
		}
	}
	return a
}

func (a *achieved) failed() bool { return a.Error != "" || a.byStatus[run.Failed] > 0 }

// tone is the colour of the run as a whole.
func (a *achieved) tone() ink {
	switch {
	case a.failed():
		return bad
	case a.Skipped != nil || a.byStatus[run.GivenBack]+a.byStatus[run.Unfinished] > 0:
		return wary
	}
	return good
}

// named reports whether a person chose the nodes, so that those in Kept were refused.
func (a *achieved) named() bool { return slices.Contains(operations, cluster.Operation(a.Command)) }

var pastTense = map[cluster.Operation]string{
	cluster.Remove: "removed", cluster.Replace: "replaced", cluster.Drain: "drained", cluster.Reboot: "rebooted", cluster.Upgrade: "upgraded",
}

// verb says what became of a node.
func (a *achieved) verb(outcome run.Outcome) string {
	switch {
	case outcome.Status == run.GivenBack:
		return "gave back"
	case outcome.Status == run.Failed:
		return "failed on"
	case outcome.Status == run.Unfinished:
		return "has yet to finish"
	case outcome.Status == run.Gone:
		return "lost sight of"
	case outcome.Action == cluster.Remove && a.Cluster.Provider == cluster.ProviderNone && !a.named():
		return "emptied" // Its VM is left to cluster-autoscaler.
	case pastTense[outcome.Action] == "":
		return "settled"
	}
	return pastTense[outcome.Action]
}

// answer is the run in one sentence.
func (a *achieved) answer(s *summary) string {
	var verbs, clauses []string
	count := map[string]int{}
	for _, outcome := range a.all {
		verb := a.verb(outcome)
		if count[verb]++; count[verb] == 1 {
			verbs = append(verbs, verb)
		}
	}
	for _, verb := range verbs {
		clauses = append(clauses, verb+" "+counted(count[verb], "node"))
	}
	if a.named() && len(a.Kept) > 0 {
		clauses = append(clauses, "refused "+counted(len(a.Kept), "node"))
	}
	switch {
	case a.DryRun && len(a.Actions) > 0:
		return "Dry run: " + s.answer()
	case len(a.all) > 0 && !a.DryRun:
		return sentence(joined(", ", append(clauses, "moved "+counted(a.moved, "pod"), savingClause("saved", a.saving))...))
	case len(clauses) > 0 && len(a.all) == 0:
		return sentence(clauses[0])
	case a.Error != "":
		return "The run failed"
	case a.Skipped != nil || a.Command == "run" && len(a.Actions) == 0:
		return s.answer()
	}
	return "Nothing was changed"
}
