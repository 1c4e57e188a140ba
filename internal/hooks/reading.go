package hooks

import (
	"context"
	"sync"
	"time"
)

const readingLife = time.Second

// Reading shares one read of a system among the questions that a plan asks
// about all its nodes. A step that changes something uses Fresh.
type Reading[T any] struct {
	Read func(context.Context) (T, error)

	mu      sync.Mutex
	value   T
	expires time.Time
}

// Recent returns the last reading if it is under a second old.
func (r *Reading[T]) Recent(ctx context.Context) (T, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Now().Before(r.expires) {
		return r.value, nil
	}
	value, err := r.Read(ctx)
	if err == nil {
		r.value, r.expires = value, time.Now().Add(readingLife)
	}
	return value, err
}

// Fresh reads anew, and drops the last reading, which the caller is about to outdate.
func (r *Reading[T]) Fresh(ctx context.Context) (T, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.expires = time.Time{}
	return r.Read(ctx)
}
