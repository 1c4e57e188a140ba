// Package hooks holds what the hooks beneath it share.
package hooks

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/node-optimizer/node-optimizer/drain"
)

// Go lets the work go on.
func Go() drain.Verdict { return drain.Verdict{Answer: drain.Go} }

// Wait asks for the step to be repeated later.
func Wait(format string, args ...any) drain.Verdict {
	return drain.Verdict{Answer: drain.Wait, Reason: fmt.Sprintf(format, args...)}
}

// Refuse keeps the node.
func Refuse(format string, args ...any) drain.Verdict {
	return drain.Verdict{Answer: drain.Refuse, Reason: fmt.Sprintf(format, args...)}
}

const memoVersion = 1

type memo[T any] struct {
	Version int `json:"version"`
	Saved   T   `json:"saved"`
}

// Remember lets the drain start, and has the journal keep the value for the later steps.
func Remember[T any](value T) (drain.Verdict, error) {
	text, err := json.Marshal(memo[T]{memoVersion, value})
	return drain.Verdict{Answer: drain.Go, Memo: string(text)}, err
}

// Recall returns the value that Remember was given.
func Recall[T any](target drain.Target) (T, error) {
	var m memo[T]
	if err := json.Unmarshal([]byte(target.Memo), &m); err != nil {
		return m.Saved, fmt.Errorf("read the hook's note in the journal: %w", err)
	}
	if m.Version > memoVersion {
		return m.Saved, fmt.Errorf("the hook's note in the journal has version %d: use the newer node-optimizer that wrote it", m.Version)
	}
	return m.Saved, nil
}

// Passive answers Go to every step. A hook embeds it for the steps that it has no part in.
type Passive struct{}

// Healthy implements drain.Hook.
func (Passive) Healthy(context.Context, drain.Target) (drain.Verdict, error) { return Go(), nil }

// Before implements drain.Hook.
func (Passive) Before(context.Context, drain.Target) (drain.Verdict, error) { return Go(), nil }

// Drained implements drain.Hook.
func (Passive) Drained(context.Context, drain.Target) (drain.Verdict, error) { return Go(), nil }

// After implements drain.Hook.
func (Passive) After(context.Context, drain.Target) (drain.Verdict, error) { return Go(), nil }

// Undo implements drain.Hook.
func (Passive) Undo(context.Context, drain.Target) (drain.Verdict, error) { return Go(), nil }
