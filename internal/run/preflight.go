package run

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/node-optimizer/node-optimizer/internal/state"
	"github.com/node-optimizer/node-optimizer/optimizer"
)

// preflight finds bad input and missing access before anything is written.
// With work to recover it leaves that for later, as recovery must always get its chance.
func (s *Session) preflight(ctx context.Context) (err error) {
	if err := state.Retry(ctx, func() error { s.state, err = s.Store.Load(ctx); return err }); err != nil {
		return err
	}
	nodes, err := s.listNodes(ctx)
	if err != nil {
		return err
	}
	if err := s.checkNames(nodes); err != nil {
		return err
	}
	if len(unfinished(s.state)) > 0 || s.job.undo {
		return nil
	}
	access, err := s.checkCluster(ctx, func(need Need) bool { return need.Acting && s.CheckAccess })
	if err != nil {
		return err
	}
	if err := access.Err(); err != nil || !s.needsCloud() {
		return err
	}
	_, err = s.readCloud(ctx, nodes)
	return err
}

// checkCloud spares nodes a drain whose last step is sure to be denied. If the cloud cannot tell, the run goes on.
func (s *Session) checkCloud(ctx context.Context, nodes []*corev1.Node, actions []optimizer.Action) error {
	if !s.CheckAccess || !slices.ContainsFunc(actions, func(a optimizer.Action) bool { return a.Action.EndsVM() }) {
		return nil
	}
	permissions, _ := s.CloudPermissions(ctx, nodes)
	access := &Access{}
	for _, permission := range permissions {
		if permission.Acting {
			access.Checks = append(access.Checks, grantOf(permission))
		}
	}
	return access.Err()
}
