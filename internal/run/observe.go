package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/internal/state"
	"github.com/node-optimizer/node-optimizer/providers"
)

// ErrUnknownNode marks a name that is not a node of the cluster.
var ErrUnknownNode = errors.New("no such node")

// Observe takes a fresh picture of the cluster and its cloud.
func (s *Session) Observe(ctx context.Context) (*cluster.Snapshot, error) {
	snapshot, err := s.readCluster(ctx)
	if err != nil {
		return nil, err
	}
	return snapshot, s.addFacts(ctx, snapshot)
}

func (s *Session) readCluster(ctx context.Context) (snapshot *cluster.Snapshot, err error) {
	err = state.Retry(ctx, func() error {
		snapshot, err = cluster.Observe(ctx, s.Client)
		return err
	})
	return snapshot, err
}

// addFacts completes a picture with what the Kubernetes API does not know.
func (s *Session) addFacts(ctx context.Context, snapshot *cluster.Snapshot) (err error) {
	facts := &snapshot.Facts
	facts.TakenAt, facts.OwnPod, facts.Paused = time.Now(), s.OwnPod, s.state.Paused
	if facts.Cloud, err = s.readCloud(ctx, snapshot.Nodes); err != nil {
		if ctx.Err() != nil || !s.job.DryRun && s.needsCloud() {
			return err
		}
		facts.Warnings = append(facts.Warnings, "the cloud could not be read: "+err.Error())
	}
	s.judgeShrinks(snapshot)
	facts.NodeHolds, facts.PoolHolds = s.state.Holds(facts.TakenAt)
	return s.Prices(ctx, snapshot, &s.state.Prices)
}

func (s *Session) needsCloud() bool { return s.job.scheduled || s.job.request.Operation.EndsVM() }

// connect finds the cloud once. It returns nil for provider none.
func (s *Session) connect(ctx context.Context, nodes []*corev1.Node) (_ providers.Provider, err error) {
	if !s.connected {
		s.provider, err = s.Connect(ctx, nodes)
		s.connected = err == nil
	}
	return s.provider, err
}

func (s *Session) readCloud(ctx context.Context, nodes []*corev1.Node) (*cluster.Cloud, error) {
	provider, err := s.connect(ctx, nodes)
	if err != nil {
		return nil, err
	}
	if provider == nil {
		return &cluster.Cloud{Provider: cluster.ProviderNone}, nil
	}
	return provider.Observe(ctx)
}

func (s *Session) judgeShrinks(snapshot *cluster.Snapshot) {
	births := birthsByPool(snapshot)
	for pool := range s.state.Pools {
		s.state.JudgeShrink(pool, births[pool], snapshot.Facts.TakenAt, s.Limits.Regrow, s.Limits.Backoff)
	}
}

// birthsByPool has the time at which each node of each pool joined.
func birthsByPool(snapshot *cluster.Snapshot) map[string][]time.Time {
	poolOfVM := map[string]string{}
	if cloud := snapshot.Facts.Cloud; cloud != nil {
		for _, pool := range cloud.Pools {
			for _, group := range pool.Groups {
				for _, vm := range group.VMs {
					poolOfVM[vm.ProviderID] = pool.Name
				}
			}
		}
	}
	births := map[string][]time.Time{}
	for _, node := range snapshot.Nodes {
		pool := cmp.Or(poolOfVM[node.Spec.ProviderID], cluster.PoolOf(node))
		births[pool] = append(births[pool], node.CreationTimestamp.Time)
	}
	return births
}

func (s *Session) now(snapshot *cluster.Snapshot) time.Time {
	if !s.planTime.IsZero() {
		return s.planTime
	}
	return snapshot.Facts.TakenAt
}

// checkNames refuses unknown nodes. A removal takes a missing node for gone, if
// we know that it was there or another name shows that this is the right cluster.
func (s *Session) checkNames(nodes []*corev1.Node) error {
	names := s.job.request.Nodes
	if s.job.scheduled {
		names = s.Policy.Nodes
	}
	known := func(name string) bool { return findNode(nodes, name) != nil || s.state.Knows(name) }
	if s.job.request.Operation == cluster.Remove && slices.ContainsFunc(names, known) {
		return nil
	}
	if s.job.scheduled || s.job.request.Operation == cluster.Replace {
		// An earlier run, or this one's recovery, may be what removed it.
		names = slices.DeleteFunc(slices.Clone(names), known)
	}
	return CheckNodes(nodes, names)
}

// CheckNodes fails if a name is not one of the nodes.
func CheckNodes(nodes []*corev1.Node, names []string) error {
	missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return findNode(nodes, name) != nil })
	if len(missing) == 0 {
		return nil
	}
	return fmt.Errorf("%w: %s; \"kubectl get nodes\" lists the names", ErrUnknownNode, strings.Join(missing, ", "))
}

func findNode(nodes []*corev1.Node, name string) *corev1.Node {
	if i := slices.IndexFunc(nodes, func(node *corev1.Node) bool { return node.Name == name }); i >= 0 {
		return nodes[i]
	}
	return nil
}
