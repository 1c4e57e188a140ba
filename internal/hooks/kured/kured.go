// Package kured is a hook that takes turns with the kured reboot daemon.
package kured

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/drain"
	"github.com/node-optimizer/node-optimizer/internal/hooks"
)

// Hook holds kured's lock during a reboot or an upgrade.
type Hook struct {
	hooks.Passive
	client kubernetes.Interface
	sets   hooks.Reading[[]daemon]
}

// daemon is one installation of kured.
type daemon struct {
	set     *appsv1.DaemonSet
	holders []cluster.KuredHolder
}

// New returns the hook. It finds kured in any namespace.
func New(client kubernetes.Interface) *Hook {
	h := &Hook{client: client}
	h.sets.Read = h.read
	return h
}

func (h *Hook) read(ctx context.Context) ([]daemon, error) {
	list, err := h.client.AppsV1().DaemonSets("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("look for kured: %w", err)
	}
	var daemons []daemon
	for i := range list.Items {
		set := &list.Items[i]
		if _, locked := set.Annotations[cluster.AnnotationKuredLock]; locked || set.Name == "kured" || set.Labels["app.kubernetes.io/name"] == "kured" {
			all, err := cluster.KuredHolders(set, time.Now())
			if err != nil {
				return nil, err
			}
			daemons = append(daemons, daemon{set, all})
		}
	}
	return daemons, nil
}

// ours cannot be a node's name, or that node's kured would release the lock as its own.
func ours(target drain.Target) string { return "node-optimizer/" + target.Node.Name }

// Name implements drain.Hook.
func (*Hook) Name() string { return "kured" }

// Applies implements drain.Hook.
func (h *Hook) Applies(ctx context.Context, target drain.Target) (bool, error) {
	if !target.Operation.Restarts() {
		return false, nil
	}
	daemons, err := h.sets.Recent(ctx)
	return len(daemons) > 0, err
}

// MayDrain implements drain.Hook.
func (h *Hook) MayDrain(ctx context.Context, target drain.Target) (drain.Verdict, error) {
	daemons, err := h.sets.Recent(ctx)
	return turn(daemons, target), err
}

func turn(daemons []daemon, target drain.Target) drain.Verdict {
	for _, d := range daemons {
		for _, other := range d.holders {
			if other.NodeID != ours(target) {
				return hooks.Wait("%q holds kured's lock on DaemonSet %s", other.NodeID, cluster.Key(d.set))
			}
		}
	}
	return hooks.Go()
}

// Before takes the lock.
func (h *Hook) Before(ctx context.Context, target drain.Target) (drain.Verdict, error) {
	daemons, err := h.sets.Fresh(ctx)
	verdict := turn(daemons, target)
	if err != nil || verdict.Answer != drain.Go {
		return verdict, err
	}
	for _, d := range daemons {
		if len(d.holders) > 0 {
			continue
		}
		if verdict, err = h.write(ctx, d.set, []cluster.KuredHolder{{NodeID: ours(target), Created: time.Now().UTC()}}); verdict.Answer != drain.Go {
			break
		}
	}
	return verdict, err
}

// After releases the lock.
func (h *Hook) After(ctx context.Context, target drain.Target) (drain.Verdict, error) {
	daemons, err := h.sets.Fresh(ctx)
	verdict := hooks.Go()
	for _, d := range daemons {
		others := slices.DeleteFunc(slices.Clone(d.holders), func(h cluster.KuredHolder) bool { return h.NodeID == ours(target) })
		if len(others) == len(d.holders) {
			continue
		}
		if verdict, err = h.write(ctx, d.set, others); verdict.Answer != drain.Go {
			break
		}
	}
	return verdict, err
}

// Undo releases the lock.
func (h *Hook) Undo(ctx context.Context, target drain.Target) (drain.Verdict, error) {
	return h.After(ctx, target)
}

func (h *Hook) write(ctx context.Context, set *appsv1.DaemonSet, all []cluster.KuredHolder) (drain.Verdict, error) {
	patch, err := lockPatch(set, all)
	if err == nil {
		_, err = h.client.AppsV1().DaemonSets(set.Namespace).Patch(ctx, set.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	switch {
	case apierrors.IsConflict(err):
		return hooks.Wait("DaemonSet %s changed meanwhile", cluster.Key(set)), nil
	case err != nil:
		return drain.Verdict{}, fmt.Errorf("write kured's lock (the chart grants this with kured.enabled): %w", err)
	}
	return hooks.Go(), nil
}
