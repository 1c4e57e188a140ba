package run

import (
	"context"
	"encoding/json"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/drain"
	"github.com/node-optimizer/node-optimizer/internal/state"
	"github.com/node-optimizer/node-optimizer/optimizer"
	"github.com/node-optimizer/node-optimizer/providers"
)

// Runner is the engine and its settings. It does one Job at a time.
type Runner struct {
	Client  kubernetes.Interface
	Store   state.Store
	Policy  optimizer.Policy
	Drainer drain.Drainer
	Limits  Limits
	// OwnPod is the "namespace/name" of the pod that we run in, or empty.
	OwnPod      string
	Hooks       []drain.Hook
	Maintenance map[cluster.Operation]Maintenance
	Chores      []Chore
	// Needs are the permissions of the features that are switched on, for Check and the preflight.
	Needs []Need
	// Connect finds the cloud of these nodes. It returns nil for provider none.
	Connect          func(ctx context.Context, nodes []*corev1.Node) (providers.Provider, error)
	CloudPermissions func(ctx context.Context, nodes []*corev1.Node) ([]providers.Permission, error)
	// CheckAccess tests the permissions to act before anything is changed.
	CheckAccess bool
	// Prices adds prices to the picture, and may refresh the cache.
	Prices func(ctx context.Context, snapshot *cluster.Snapshot, cache *json.RawMessage) error
	// Progress, if set, is told of each step, one call at a time.
	Progress func(Step)
	Log      logrus.FieldLogger
}

// Limits are the engine's deadlines and thresholds.
type Limits struct {
	// Run bounds a whole run, Cloud the end of a VM, Join its start, and Hook one step of a hook.
	Run, Cloud, Join, Hook time.Duration
	// CallExpiry is the time after which a call that has shown no effect never will.
	CallExpiry time.Duration
	Lease      time.Duration
	// HandOver is how long an emptied node waits for cluster-autoscaler.
	HandOver time.Duration
	// Backoff is the first hold on a node that failed, or on a pool that grew back within Regrow.
	Backoff, Regrow time.Duration
	// Failures in a row pause the optimizer, unless it is 0.
	Failures int
}

// Chore is work that rides along with each run and plan. Either part may be nil.
// Both are called in a dry run too, where they must change nothing.
type Chore struct {
	// Survey adds facts to the picture before it is planned.
	Survey func(ctx context.Context, s *Session, snapshot *cluster.Snapshot) error
	// Advance comes after the plan was carried out, unless a gate held the whole run or a node failed.
	Advance func(ctx context.Context, s *Session, snapshot *cluster.Snapshot) error
}

// Job is what one run is for.
type Job struct {
	// Command names it in the result and the history.
	Command string
	DryRun  bool
	// Work is called under the Lease, after recovery, with a fresh picture. It may be nil.
	Work func(ctx context.Context, s *Session, snapshot *cluster.Snapshot) error

	// scheduled is the main job: it skips where others fail, and its failures add up to a pause.
	scheduled bool
	// request is checked against the cluster before anything is written.
	request Request
	// undo also takes back the nodes that wait for cluster-autoscaler, and gives up on those in forget.
	undo   bool
	forget []string
}

// Request is one operation on nodes that a person named.
type Request struct {
	Operation cluster.Operation
	Nodes     []string
	// Order is handed to the operation's Maintenance.
	Order string
}

// Optimize is the main job.
func Optimize(dryRun bool) Job {
	return Job{Command: "run", DryRun: dryRun, scheduled: true,
		Work: func(ctx context.Context, s *Session, snapshot *cluster.Snapshot) error {
			return s.optimize(ctx, snapshot)
		}}
}

// Named is the job of one request. Its Work may be replaced by one that calls Session.Named.
func Named(request Request, dryRun bool) Job {
	return Job{Command: string(request.Operation), DryRun: dryRun, request: request,
		Work: func(ctx context.Context, s *Session, snapshot *cluster.Snapshot) error {
			_, err := s.Named(ctx, snapshot, request)
			return err
		}}
}

// Undo is recovery alone.
func Undo(forget []string, dryRun bool) Job {
	return Job{Command: "undo", DryRun: dryRun, undo: true, forget: forget}
}
