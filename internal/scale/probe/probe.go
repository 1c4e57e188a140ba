// Package probe reads the load that a Deployment is scaled by. A probe gives
// the whole reading or an error, never a part of one.
package probe

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"go.yaml.in/yaml/v3"
	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// requestsAtOnce bounds the connections of one probe.
const requestsAtOnce = 64

// Probe is one source of load, as an entry configures it.
type Probe interface {
	// Kind is the probe's key in an entry.
	Kind() string
	// Prepare fills in defaults and checks the rest.
	Prepare() error
	read(ctx context.Context, reader *Reader, target Target) (float64, error)
}

// Target is the Deployment that a probe is read for.
type Target struct {
	Deployment *appsv1.Deployment
	// Pods holds all the pods of its namespace.
	Pods []*corev1.Pod
}

// Reader reads probes, and keeps what they share. It is safe for concurrent use.
type Reader struct {
	// CredentialsDir holds one directory for each name that entries give as credentials.
	CredentialsDir string
	// Timeout bounds one reading.
	Timeout time.Duration

	sqsMutex  sync.Mutex
	sqsClient *sqs.Client
}

// Read takes one reading.
func (r *Reader) Read(ctx context.Context, probe Probe, target Target) (float64, error) {
	timeout := r.Timeout
	if nginx, pauses := probe.(*Nginx); pauses {
		timeout += time.Duration(nginx.Reads-1) * time.Duration(nginx.Pause)
	}
	deadline := time.Now().Add(timeout)
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	reading, err := probe.read(ctx, r, target)
	if err != nil && !time.Now().Before(deadline) {
		return 0, fmt.Errorf("no answer within %s (--probe-timeout): %w", timeout, err)
	}
	return reading, err
}

// sum reads all the sources at once, and fails if any of them does.
func sum[Source any](ctx context.Context, sources []Source, read func(context.Context, Source) (uint64, error)) (float64, error) {
	counts := make([]uint64, len(sources))
	// One failure does not cancel the rest, so that the error is the cause and not an echo of it.
	var group errgroup.Group
	group.SetLimit(requestsAtOnce)
	for i, source := range sources {
		group.Go(func() (err error) {
			counts[i], err = read(ctx, source)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return 0, err
	}
	total := 0.0
	for _, count := range counts {
		total += float64(count)
	}
	return total, nil
}

// Duration is a length of time in an entry. Unlike time.Duration in YAML, it takes a bare 0.
type Duration time.Duration

// UnmarshalYAML implements yaml.Unmarshaler.
func (d *Duration) UnmarshalYAML(node *yaml.Node) error {
	value, err := time.ParseDuration(node.Value)
	if err != nil || value < 0 {
		return fmt.Errorf("line %d: %q is not a length of time; write one with its unit, such as 30s or 5m", node.Line, node.Value)
	}
	*d = Duration(value)
	return nil
}
