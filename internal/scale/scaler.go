package scale

import (
	"context"
	"crypto/sha256"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/node-optimizer/node-optimizer/internal/scale/probe"
)

// ConfigName is the ConfigMap that holds one entry for each Deployment.
const ConfigName = "autoscaler-config"

const (
	// maxEntries keeps the records within the 1 MiB of a ConfigMap.
	maxEntries = 2000
	// firstWave is how long the first readings wait for others to share a write with.
	firstWave = 250 * time.Millisecond
	// apiTimeout bounds the reads of a pass, and the writes of a wave.
	apiTimeout = time.Minute
)

// Settings apply to all entries.
type Settings struct {
	Namespace string
	// Cluster and Environment only label the result.
	Cluster, Environment string
	DryRun               bool
	// Interval, TimeZone and MaxStep stand in where an entry does not give its own.
	Interval time.Duration
	TimeZone string
	MaxStep  int32
	// MaxReadingAge is the longest gap between readings that still makes them a row.
	MaxReadingAge  time.Duration
	ProbeTimeout   time.Duration
	CredentialsDir string
}

// Scaler scales the Deployments of one namespace. Unless it is a dry run, all
// that it knows between passes is in the cluster.
type Scaler struct {
	Settings
	client kubernetes.Interface
	log    logrus.FieldLogger
	now    func() time.Time
	read   func(context.Context, probe.Probe, probe.Target) (float64, error)
	// rehearsed holds the records of a dry run, which may store nothing.
	rehearsed map[string]record
}

// New returns a Scaler.
func New(client kubernetes.Interface, log logrus.FieldLogger, settings Settings) *Scaler {
	reader := &probe.Reader{CredentialsDir: settings.CredentialsDir, Timeout: settings.ProbeTimeout}
	return &Scaler{Settings: settings, client: client, log: log, now: time.Now, read: reader.Read}
}

// Pass checks each entry that is due, once. What goes wrong with one Deployment
// is in its Decision. If ctx ends, the error comes with the decisions made so far.
func (s *Scaler) Pass(ctx context.Context) (*Result, error) {
	now := s.now().UTC()
	reading, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	checks, err := s.load(reading)
	if err != nil {
		return nil, err
	}
	workloads, pods, err := s.look(reading)
	if err != nil {
		return nil, err
	}

	result := &Result{
		Version: 1, Namespace: s.Namespace, Cluster: s.Cluster, Environment: s.Environment,
		DryRun: s.DryRun, Time: now, Decisions: make([]Decision, 0, len(checks)),
	}
	var due []*check
	for _, c := range checks {
		c.workload = workloads[c.name]
		checked := now
		// Whoever asks for a dry run wants to see every decision.
		if c.due(now) || s.DryRun && s.rehearsed == nil {
			due = append(due, c)
		} else {
			checked = c.before.Checked
			c.decision = c.blank(c.before.Readings).without(Hold, NotDue, fmt.Sprintf("it was checked %s ago, and its interval is %s",
				now.Sub(checked).Round(time.Second), time.Duration(c.entry.Interval)))
		}
		if next := checked.Add(time.Duration(c.entry.Interval)); c.entry.Interval > 0 && (result.Next.IsZero() || next.Before(result.Next)) {
			result.Next = next
		}
	}

	for wave := range waves(s.probeAll(ctx, due, pods), len(due)) {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
			break
		}
		s.settle(ctx, wave, checks, now)
	}
	for _, c := range checks {
		if c.decision.Action != "" {
			result.Decisions = append(result.Decisions, c.decision)
		}
	}
	return result, err
}

// load returns one check for each entry, sorted by name.
func (s *Scaler) load(ctx context.Context) ([]*check, error) {
	config, err := s.client.CoreV1().ConfigMaps(s.Namespace).Get(ctx, ConfigName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("namespace %s has no ConfigMap %s; create it as docs/scaling.md shows, or name another namespace", s.Namespace, ConfigName)
	}
	if err != nil {
		return nil, fmt.Errorf("read ConfigMap %s/%s: %w", s.Namespace, ConfigName, err)
	}
	if len(config.Data) > maxEntries {
		return nil, fmt.Errorf("ConfigMap %s/%s has %d entries, and the limit is %d", s.Namespace, ConfigName, len(config.Data), maxEntries)
	}
	records, _, err := s.recall(ctx)
	if err != nil {
		return nil, err
	}
	checks := make([]*check, 0, len(config.Data))
	for _, name := range slices.Sorted(maps.Keys(config.Data)) {
		text := config.Data[name]
		c := &check{name: name, source: fmt.Sprintf("%.6x", sha256.Sum256([]byte(text))), before: records[name]}
		c.entry, c.entryErr = parseEntry(text, s.Settings)
		checks = append(checks, c)
	}
	return checks, nil
}

// probeAll starts every probe at once, and sends each check as its reading comes in.
func (s *Scaler) probeAll(ctx context.Context, checks []*check, pods []*corev1.Pod) <-chan *check {
	probed := make(chan *check, len(checks))
	for _, c := range checks {
		go func() {
			if _, reason, _ := c.obstacle(); reason == "" {
				c.reading, c.probeErr = s.read(ctx, c.entry.probe, probe.Target{Deployment: c.deployment, Pods: pods})
			}
			probed <- c
		}()
	}
	return probed
}

// waves groups checks as they arrive. A slow probe so holds up no other, and as
// each wave gathers twice as long as the one before, there are only a few.
func waves(probed <-chan *check, count int) iter.Seq[[]*check] {
	return func(yield func([]*check) bool) {
		for gather := firstWave; count > 0; gather *= 2 {
			wave := []*check{<-probed}
			closed := time.After(gather)
			for open := true; open && len(wave) < count; {
				select {
				case c := <-probed:
					wave = append(wave, c)
				case <-closed:
					open = false
				}
			}
			count -= len(wave)
			if !yield(wave) {
				return
			}
		}
	}
}
