package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/internal/host"
)

// FindReboots is the chore that tells the planner which hosts ask for a reboot.
// It asks them once in each interval. What goes wrong here holds up no other work.
func FindReboots(survey *host.Survey, interval time.Duration) Chore {
	return Chore{Survey: func(ctx context.Context, s *Session, snapshot *cluster.Snapshot) error {
		memory, err := survey.Recall(ctx)
		switch {
		case err != nil:
		case s.DryRun() && memory.Checked.IsZero():
			s.Warn("no host has been asked whether it needs a reboot: that takes a pod, which only a real run starts")
		case s.DryRun():
			s.Warn("reboots are planned from the hosts' answers of %s", memory.Checked.Format(time.RFC3339))
		case time.Since(memory.Checked) < interval || snapshot.Facts.Paused != "":
			err = survey.Pods.Sweep(ctx)
		default:
			var answers host.Answers
			if answers, err = s.askHosts(ctx, survey, snapshot.Nodes); err == nil {
				memory, err = survey.Remember(ctx, answers)
			}
			if silent := slices.Sorted(maps.Keys(answers.Unknown)); len(silent) > 0 {
				s.Warn("no answer on reboots from %d of the hosts; %s: %s", len(silent), silent[0], answers.Unknown[silent[0]])
			}
		}
		if err != nil {
			s.Warn("the reboot check failed: %v", err)
		}
		snapshot.Facts.RebootRequired = memory.Due(snapshot.Nodes)
		return context.Cause(ctx)
	}}
}

// RebootIfRequired is the job that reboots those of the nodes whose host asks for it.
func RebootIfRequired(survey *host.Survey, names []string, dryRun bool) Job {
	job := Named(Request{Operation: cluster.Reboot, Nodes: names}, dryRun)
	job.Work = func(ctx context.Context, s *Session, snapshot *cluster.Snapshot) error {
		request := job.request
		var failures []error
		if dryRun {
			s.Warn("a dry run starts no pod to ask the hosts, so this is the plan if all of them need a reboot")
		} else {
			nodes := slices.DeleteFunc(slices.Clone(snapshot.Nodes), func(node *corev1.Node) bool { return !slices.Contains(names, node.Name) })
			answers, err := s.askHosts(ctx, survey, nodes)
			if err != nil {
				return err
			}
			request.Nodes = slices.DeleteFunc(slices.Clone(names), func(name string) bool {
				_, required := answers.Required[name]
				if why, unknown := answers.Unknown[name]; unknown {
					failures = append(failures, fmt.Errorf("cannot tell whether %s needs a reboot: %s", name, why))
				} else if !required {
					s.Note(name, "skipped", "its host does not ask for a reboot")
				}
				return !required
			})
		}
		_, err := s.Named(ctx, snapshot, request)
		return errors.Join(append(failures, err)...)
	}
	return job
}

func (s *Session) askHosts(ctx context.Context, survey *host.Survey, nodes []*corev1.Node) (host.Answers, error) {
	s.Note("", "checking", "which hosts have "+survey.Sentinel)
	return survey.Ask(ctx, nodes)
}
