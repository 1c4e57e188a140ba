package hooks

import (
	"context"
	"errors"

	"github.com/node-optimizer/node-optimizer/test/hooks/scene"
	"github.com/node-optimizer/node-optimizer/test/sandbox"
)

// RemoveStorageNode removes a node with replicas of two Longhorn volumes.
func RemoveStorageNode(ctx context.Context, box *sandbox.Sandbox) (*scene.Scene, error) {
	if err := scene.Set(ctx, box, scene.Nodes("n1", "n2", "n3"), "n1"); err != nil {
		return nil, err
	}
	data, logs := &Volume{Name: "data", Nodes: []string{"n1", "n2"}}, &Volume{Name: "logs", Nodes: []string{"n1"}}
	l, err := StartLonghorn(ctx, box, data, logs)
	if err != nil {
		return nil, err
	}
	return &scene.Scene{Args: []string{"remove", "n1"}, Stop: l.Stop, Check: func(ctx context.Context) error {
		return errors.Join(l.Holds(ctx, data, "n2", "n3"), l.Holds(ctx, logs, "n2"), l.Has(ctx, "n2", "n3"), scene.Serving(ctx, box, "n2", "n3"))
	}}, nil
}

// RemoveControlPlane removes the node whose member leads a real etcd cluster of four.
func RemoveControlPlane(ctx context.Context, box *sandbox.Sandbox) (*scene.Scene, error) {
	names := []string{"cp1", "cp2", "cp3", "cp4"}
	e, err := StartEtcd(ctx, box, names...)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(scene.Set(ctx, box, scene.Nodes(names...), "cp1"), e.Lead(ctx, "cp1")); err != nil {
		e.Stop()
		return nil, err
	}
	return &scene.Scene{Args: append([]string{"remove", "cp1"}, e.Flags...), Stop: e.Stop, Check: func(ctx context.Context) error {
		return errors.Join(sandbox.Until(ctx, func() error { return e.Has(ctx, names[1:]...) }), scene.Serving(ctx, box, names[1:]...))
	}}, nil
}
