package scale

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"

	"github.com/node-optimizer/node-optimizer/internal/scale/probe"
)

const (
	readingsKept = 10
	zerosForZero = 5
)

// check is all that one pass learns about one Deployment.
type check struct {
	name  string
	entry *entry
	// source changes with the entry's text, so that an edit starts the readings afresh.
	source   string
	entryErr error
	// before is the record as the pass first found it.
	before record

	workload
	reading  float64
	probeErr error

	decision Decision
}

// due reports whether the entry's interval has passed. A tenth of it is
// forgiven, or a CronJob on the same period would miss every second turn.
func (c *check) due(now time.Time) bool {
	return c.before.Source != c.source || now.Sub(c.before.Checked).Abs() >= time.Duration(c.entry.Interval)/10*9
}

// blank is the decision before anything is decided.
func (c *check) blank(readings []float64) Decision {
	d := Decision{Deployment: c.name, Readings: append([]float64{}, readings...), Warnings: c.entry.warnings}
	if c.entryErr == nil {
		d.Probe = c.entry.probe.Kind()
	}
	if c.deployment != nil {
		d.From = ptr.Deref(c.deployment.Spec.Replicas, 1)
	}
	return d
}

// obstacle says why there is no reading to go by, if that is so.
func (c *check) obstacle() (Action, Reason, string) {
	switch {
	case c.entryErr != nil:
		return Failed, BadEntry, fmt.Sprintf("its entry in ConfigMap %s is wrong: %v", ConfigName, c.entryErr)
	case c.deployment == nil:
		return Failed, NoDeployment, fmt.Sprintf("there is no such Deployment; correct or remove its key in ConfigMap %s", ConfigName)
	case c.autoscaler != "":
		return Failed, OwnedByHPA, fmt.Sprintf("HorizontalPodAutoscaler %s owns its replicas; remove that, or its entry in ConfigMap %s", c.autoscaler, ConfigName)
	case errors.Is(c.probeErr, probe.ErrPodsNotReady):
		return Hold, Settling, c.probeErr.Error()
	case c.probeErr != nil:
		return Failed, ProbeFailed, fmt.Sprintf("the %s probe failed: %.400v", c.entry.probe.Kind(), c.probeErr.Error())
	}
	return "", "", ""
}

// decide applies the rules, and returns the record to store. It is pure.
func (c *check) decide(now time.Time, maxReadingAge time.Duration) (Decision, record) {
	after := record{Source: c.source, Checked: now, Stepped: c.before.Stepped}
	if action, reason, message := c.obstacle(); reason != "" {
		d := c.blank(nil).without(action, reason, message)
		if action == Failed {
			after.Failure = reason
			d.Notable = reason != c.before.Failure || c.source != c.before.Source
		}
		return d, after
	}

	maxReadingAge = max(maxReadingAge, 2*time.Duration(c.entry.Interval))
	stale := len(c.before.Readings) > 0 && now.Sub(c.before.Checked).Abs() > maxReadingAge
	if !stale && c.before.Source == c.source {
		after.Readings = slices.Clone(c.before.Readings[max(0, len(c.before.Readings)+1-readingsKept):])
	}
	after.Readings = append(after.Readings, c.reading)

	d := c.step(after.Readings, now)
	if d.Reason == AwaitingZeros && stale {
		d.Message += fmt.Sprintf("; earlier readings were over %s old (--max-reading-age)", maxReadingAge)
	}
	if d.isStep() {
		after.Stepped, d.Notable = now, true
	}
	return d, after
}

func (c *check) step(readings []float64, now time.Time) Decision {
	d := c.blank(readings)
	wanted, reason, why := c.entry.want(c.reading, now)
	d.Wanted = &wanted
	hold := func(reason Reason, format string, args ...any) Decision {
		return d.without(Hold, reason, why+fmt.Sprintf(format, args...))
	}

	d.To = d.From + min(max(wanted-d.From, -c.entry.MaxStep), c.entry.MaxStep)
	zeros := trailingZeros(readings)
	if d.To == 0 && zeros < zerosForZero {
		d.To = min(d.From, 1)
	}
	cooling := time.Duration(c.entry.Cooldown) - now.Sub(c.before.Stepped).Abs()
	switch {
	case wanted == d.From:
		return hold(Steady, "")
	case c.drain != "":
		return hold(Draining, "; a drain is moving its pod %s", c.drain)
	case !settled(c.deployment):
		return hold(Settling, "; it has not reached its last target (%d available, %d exist)",
			c.deployment.Status.AvailableReplicas, c.deployment.Status.Replicas)
	case d.To == d.From:
		return hold(AwaitingZeros, "; the last pod goes after %d zero readings in a row, and it has %d", zerosForZero, zeros)
	case d.From > 0 && cooling > 0:
		return hold(Cooldown, "; the cooldown lasts another %s", cooling.Round(time.Second))
	}
	d.Action, d.Reason, d.Message = Down, reason, why
	if d.To > d.From {
		d.Action = Up
	}
	return d
}

// want returns the replicas that a reading asks for, within the limits of the hour.
func (e *entry) want(reading float64, now time.Time) (int32, Reason, string) {
	// Without the factor, 2.1 at 0.7 a pod would round up to 4.
	needed := math.Ceil(reading / e.Threshold * (1 - 1e-12))
	why := fmt.Sprintf("a load of %s at %s a pod needs %s", number(reading), number(e.Threshold), number(needed))
	switch limits := e.limitsAt(now); {
	case needed > float64(limits.Max):
		return limits.Max, Limit, fmt.Sprintf("%s, and the maximum is %d", why, limits.Max)
	case needed < float64(limits.Min):
		return limits.Min, Limit, fmt.Sprintf("%s, and the minimum is %d", why, limits.Min)
	}
	return int32(needed), Load, why
}

func settled(deployment *appsv1.Deployment) bool {
	target, status := ptr.Deref(deployment.Spec.Replicas, 1), deployment.Status
	return status.ObservedGeneration >= deployment.Generation && status.Replicas == target && status.AvailableReplicas == target
}

func trailingZeros(readings []float64) int {
	count := 0
	for count < len(readings) && readings[len(readings)-1-count] == 0 {
		count++
	}
	return count
}

func number(value float64) string { return strconv.FormatFloat(value, 'g', 9, 64) }
