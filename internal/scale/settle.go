package scale

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const writesAtOnce = 32

// settle decides a wave of checks and acts on them. The cooldown is stored
// before the step is taken, so neither a crash nor a second scaler doubles one.
func (s *Scaler) settle(ctx context.Context, wave, all []*check, now time.Time) {
	// SIGTERM lets the wave finish, so that each stored cooldown gets its step.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), apiTimeout)
	defer cancel()

	err := s.remember(ctx, func(records map[string]record) {
		forgetRemoved(records, all)
		for _, c := range wave {
			if stored := records[c.name]; !stored.Checked.Equal(c.before.Checked) {
				c.decision = c.blank(stored.Readings).without(Hold, Overtaken, "another scaler has just checked it")
				continue
			}
			var after record
			c.decision, after = c.decide(now, s.MaxReadingAge)
			if s.DryRun {
				after.Stepped = c.before.Stepped
			}
			records[c.name] = after
		}
	})
	if err != nil {
		for _, c := range wave {
			c.decision = c.blank(nil).without(Failed, WriteFailed, err.Error())
		}
	} else if !s.DryRun {
		s.takeSteps(ctx, wave, now)
	}
	each(wave, func(c *check) { s.announce(ctx, c) })
}

func forgetRemoved(records map[string]record, sorted []*check) {
	maps.DeleteFunc(records, func(name string, _ record) bool {
		_, configured := slices.BinarySearchFunc(sorted, name, func(c *check, name string) int { return strings.Compare(c.name, name) })
		return !configured
	})
}

func (s *Scaler) takeSteps(ctx context.Context, wave []*check, now time.Time) {
	refusals := make(chan *check, len(wave))
	each(wave, func(c *check) {
		if c.decision.isStep() && s.takeStep(ctx, c) {
			refusals <- c
		}
	})
	close(refusals)
	var refused []*check
	for c := range refusals {
		refused = append(refused, c)
	}
	if len(refused) == 0 {
		return
	}
	err := s.remember(ctx, func(records map[string]record) {
		for _, c := range refused {
			if stored := records[c.name]; stored.Stepped.Equal(now) && !stored.Stepped.Equal(c.before.Stepped) {
				stored.Stepped = c.before.Stepped
				if c.decision.Action == Failed {
					stored.Failure = c.decision.Reason
				}
				records[c.name] = stored
			}
		}
	})
	if err != nil {
		s.log.WithError(err).Warn("a step that was refused still starts its cooldown")
	}
}

// takeStep writes the replicas, unless the Deployment has changed since it was
// judged. It reports whether the step certainly did not happen, and so owes no cooldown.
func (s *Scaler) takeStep(ctx context.Context, c *check) (refused bool) {
	_, err := s.client.AppsV1().Deployments(s.Namespace).UpdateScale(ctx, c.name, &autoscalingv1.Scale{
		ObjectMeta: metav1.ObjectMeta{Name: c.name, Namespace: s.Namespace, ResourceVersion: c.deployment.ResourceVersion},
		Spec:       autoscalingv1.ScaleSpec{Replicas: c.decision.To},
	}, metav1.UpdateOptions{FieldManager: "node-optimizer"})
	switch {
	case err == nil:
		return false
	case apierrors.IsConflict(err) || apierrors.IsNotFound(err):
		c.decision = c.decision.without(Hold, Overtaken, "it changed while its probe was read")
		c.decision.Notable = false
		return true
	}
	c.decision = c.decision.without(Failed, WriteFailed, fmt.Sprintf("scale to %d: %v", c.decision.To, err))
	c.decision.Notable = c.before.Failure != WriteFailed
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsTooManyRequests(err)
}

// announce logs a decision, and records an Event if it is notable.
func (s *Scaler) announce(ctx context.Context, c *check) {
	d := c.decision
	log := s.log.WithFields(logrus.Fields{
		"deployment": s.Namespace + "/" + d.Deployment, "action": d.Action, "reason": d.Reason,
		"from": d.From, "to": d.To, "readings": d.Readings,
	})
	for _, warning := range d.Warnings {
		if c.source != c.before.Source {
			log.Warn(warning)
		}
	}
	if d.Action == Failed {
		log.Error(d.Message)
	} else {
		log.Info(d.Message)
	}
	if s.DryRun || !d.Notable || !c.entry.Events || c.deployment == nil {
		return
	}
	if _, err := s.client.CoreV1().Events(s.Namespace).Create(ctx, s.event(c), metav1.CreateOptions{}); err != nil {
		log.WithError(err).Warn("the Event was not recorded")
	}
}

func (s *Scaler) event(c *check) *corev1.Event {
	d, now := c.decision, s.now()
	event := &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("%.230s.%x", c.name, now.UnixNano())},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: "apps/v1", Kind: "Deployment", Namespace: s.Namespace, Name: c.name, UID: c.deployment.UID,
		},
		Source:         corev1.EventSource{Component: "node-optimizer"},
		FirstTimestamp: metav1.NewTime(now), LastTimestamp: metav1.NewTime(now), Count: 1,
		Type: corev1.EventTypeWarning, Reason: "ScalingFailed", Message: d.Message,
	}
	if !d.isStep() {
		return event
	}
	limits := c.entry.limitsAt(now)
	limit := limits.Max
	event.Reason = "ScaledUp"
	if d.Action == Down {
		event.Reason, limit = "ScaledDown", limits.Min
	}
	// As in AirHelp's autoscaler, whose users alert on it, reaching a limit is a Warning.
	if d.To != limit {
		event.Type = corev1.EventTypeNormal
	}
	event.Message = fmt.Sprintf("Scaled from %d to %d: %s; last %s readings %v", d.From, d.To, d.Message, d.Probe, d.Readings)
	return event
}

func each(checks []*check, do func(*check)) {
	var group errgroup.Group
	group.SetLimit(writesAtOnce)
	for _, c := range checks {
		group.Go(func() error { do(c); return nil })
	}
	_ = group.Wait()
}
