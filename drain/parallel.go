package drain

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"
)

// maxReads bounds the requests that are in flight while a drain is set up or undone.
const maxReads = 16

// inParallel does the work for every item, whatever becomes of the others.
func inParallel[T any](items []T, work func(T) error) error {
	var group errgroup.Group
	group.SetLimit(maxReads)
	errs := make([]error, len(items))
	for i, item := range items {
		group.Go(func() error { errs[i] = work(item); return nil })
	}
	_ = group.Wait()
	return errors.Join(errs...)
}

// causeOf prefers the reason why ctx ended to the error that its ending caused.
func causeOf(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// milestone is a point that a move passes once, and that others wait for.
type milestone struct {
	reach   func()
	reached chan struct{}
}

func newMilestone() milestone {
	reached := make(chan struct{})
	return milestone{sync.OnceFunc(func() { close(reached) }), reached}
}

func (m milestone) passed() bool {
	select {
	case <-m.reached:
		return true
	default:
		return false
	}
}

func (m milestone) await(ctx context.Context) error {
	select {
	case <-m.reached:
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}
