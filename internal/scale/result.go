// Package scale sets the replicas of Deployments from probes of their load.
package scale

import "time"

// Result is what one pass over a namespace decided.
type Result struct {
	Version   int    `json:"version"`
	Namespace string `json:"namespace"`
	// Cluster and Environment are the user's own words for where this happened.
	Cluster     string    `json:"cluster,omitempty"`
	Environment string    `json:"environment,omitempty"`
	DryRun      bool      `json:"dryRun"`
	Time        time.Time `json:"time"`
	// Decisions has one item for each configured Deployment, sorted by name.
	Decisions []Decision `json:"decisions"`
	// Next is when the first entry falls due again. It is zero if none has an interval.
	Next time.Time `json:"-"`
}

// Action is what became of a Deployment's replicas.
type Action string

// The actions. In a dry run, Up and Down were only decided.
const (
	Up     Action = "up"
	Down   Action = "down"
	Hold   Action = "hold"
	Failed Action = "failed"
)

// Reason is the stable code of why an action was taken.
type Reason string

// The reasons for Up and Down.
const (
	Load  Reason = "load"
	Limit Reason = "limit"
)

// The reasons for Hold.
const (
	Steady        Reason = "steady"
	NotDue        Reason = "not-due"
	Settling      Reason = "settling"
	Draining      Reason = "draining"
	Cooldown      Reason = "cooldown"
	AwaitingZeros Reason = "awaiting-zeros"
	Overtaken     Reason = "overtaken"
)

// The reasons for Failed.
const (
	BadEntry     Reason = "bad-entry"
	NoDeployment Reason = "no-deployment"
	OwnedByHPA   Reason = "owned-by-hpa"
	ProbeFailed  Reason = "probe-failed"
	WriteFailed  Reason = "write-failed"
)

// Decision is the verdict on one Deployment.
type Decision struct {
	Deployment string `json:"deployment"`
	// Probe is "sqs", "redis", "nginx" or "prometheus", and empty for a bad entry.
	Probe  string `json:"probe,omitempty"`
	Action Action `json:"action"`
	Reason Reason `json:"reason"`
	// Message says why, in a sentence that repeats neither From, To nor Readings.
	Message string `json:"message"`
	// From and To are the replicas before and after.
	From int32 `json:"from"`
	To   int32 `json:"to"`
	// Wanted is what the reading asks for, within the limits. It is nil without a reading.
	Wanted *int32 `json:"wanted,omitempty"`
	// Readings are the last ten at most, oldest first.
	Readings []float64 `json:"readings"`
	// Warnings name the parts of the entry that were ignored.
	Warnings []string `json:"warnings,omitempty"`
	// Notable marks what is worth an Event and a Slack message: a step, or a
	// failure that the check before did not have.
	Notable bool `json:"-"`
}

// Count returns how many decisions came to the action.
func (r *Result) Count(action Action) int {
	count := 0
	for _, decision := range r.Decisions {
		if decision.Action == action {
			count++
		}
	}
	return count
}

func (d Decision) isStep() bool { return d.Action == Up || d.Action == Down }

// without returns the decision turned into one that changes nothing.
func (d Decision) without(action Action, reason Reason, message string) Decision {
	d.Action, d.Reason, d.Message, d.To = action, reason, message, d.From
	return d
}
