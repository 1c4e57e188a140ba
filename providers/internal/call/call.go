// Package call makes calls to a cloud: with deadlines, with only the retries
// that are safe, and with errors that name the cause and the fix.
package call

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http/httptrace"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/node-optimizer/node-optimizer/providers"
)

// Kind is how a call failed.
type Kind int

// After Doubtful and TimedOut a write may have gone through. After the others it has not.
const (
	Doubtful Kind = iota
	TimedOut
	Unreachable
	Throttled
	Unauthenticated
	Denied
	NotFound
	NoCapacity
	Rejected
)

// attempts is how often a read is tried. Eight tries outlast the minute in which a rate limit refills.
var attempts = map[Kind]int{Doubtful: 4, TimedOut: 2, Unreachable: 2, Throttled: 8}

const (
	defaultTimeout = 30 * time.Second
	connectTimeout = 5 * time.Second
	firstPause     = 500 * time.Millisecond
)

var errNoConnection = fmt.Errorf("no connection within %s", connectTimeout)

// Error is a failed call.
type Error struct {
	Kind    Kind
	message string
	cause   error
}

func (e *Error) Error() string { return e.message }
func (e *Error) Unwrap() error { return e.cause }

// Is makes a shortage match providers.ErrNoCapacity.
func (e *Error) Is(target error) bool {
	return e.Kind == NoCapacity && target == providers.ErrNoCapacity
}

// KindOf tells how a call failed; an error from elsewhere, or none, is Doubtful.
func KindOf(err error) Kind {
	if failed, ok := errors.AsType[*Error](err); ok {
		return failed.Kind
	}
	return Doubtful
}

// Caller calls one cloud.
type Caller struct {
	// Cloud is the cloud's name in messages.
	Cloud string
	// Timeout bounds one attempt; the default is 30 s.
	Timeout time.Duration
	// Classify reads an SDK's error, and returns Doubtful if the cloud gave no clear answer.
	Classify func(error) (kind Kind, detail string)
	// LoginFix and GrantFix say how to get credentials, and a permission.
	LoginFix, GrantFix string
}

// Func is one request.
type Func func(context.Context) error

// Read makes a call that is safe to repeat. It is named by the permission that it needs.
func Read[T any](ctx context.Context, c *Caller, permission string, do func(context.Context) (T, error)) (T, error) {
	var result T
	err := repeat(ctx, func() (int, error) {
		err := c.attempt(ctx, permission, func(ctx context.Context) (err error) {
			result, err = do(ctx)
			return err
		})
		return attempts[KindOf(err)], err
	})
	return result, err
}

// Write looks, and then sends what prepare returns; nil is nothing to do. It
// tries again only when throttled, and then looks again first.
func (c *Caller) Write(ctx context.Context, permission string, prepare func() (Func, error)) error {
	return repeat(ctx, func() (int, error) {
		send, err := prepare()
		if err = cmp.Or(err, expired(ctx)); err != nil {
			return 1, Refused(err)
		}
		if send == nil {
			return 1, nil
		}
		err = c.attempt(ctx, permission, send)
		switch kind := KindOf(err); kind {
		case Doubtful, TimedOut:
			return 1, err
		case Throttled:
			return attempts[kind], Refused(err)
		default:
			return 1, Refused(err)
		}
	})
}

// expired goes by the wall clock too, since a process that was frozen or asleep wakes before its timers fire.
func expired(ctx context.Context) error {
	if deadline, ok := ctx.Deadline(); ok && ctx.Err() == nil && time.Now().Round(0).After(deadline.Round(0)) {
		return context.DeadlineExceeded
	}
	return context.Cause(ctx)
}

// Refused marks an error as one after which nothing has changed.
func Refused(err error) error { return fmt.Errorf("%w: %w", providers.ErrRefused, err) }

// Partial words the failure of a later step of a write, which is no refusal since an earlier step took effect.
func Partial(done string, err error) error {
	if err == nil {
		return nil
	}
	return errors.New(done + ", but then: " + err.Error())
}

// repeat calls try until it succeeds or has had as many attempts as it asks for.
func repeat(ctx context.Context, try func() (limit int, err error)) error {
	for n := 1; ; n++ {
		limit, err := try()
		if err == nil || n >= limit {
			return err
		}
		select {
		case <-time.After(wait.Jitter(firstPause<<(n-1), 0.2)):
		case <-ctx.Done():
			return err
		}
	}
}

func (c *Caller) attempt(parent context.Context, permission string, do Func) error {
	timeout := cmp.Or(c.Timeout, defaultTimeout)
	ctx, cancel := context.WithTimeout(parent, timeout)
	defer cancel()
	// An endpoint that drops packets should not take the whole timeout to report.
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	connecting := time.AfterFunc(connectTimeout, func() { giveUp(errNoConnection) })
	connecting.Stop()
	defer connecting.Stop()
	err := do(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { connecting.Reset(connectTimeout) },
		GotConn: func(got httptrace.GotConnInfo) {
			connecting.Stop()
			// This is the last moment at which a request can be held back.
			if errors.Is(expired(parent), context.DeadlineExceeded) {
				_ = got.Conn.Close()
			}
		},
	}))
	if err == nil {
		return nil
	}

	kind, detail := c.Classify(err)
	dial, _ := errors.AsType[*net.OpError](err)
	switch {
	case kind != Doubtful:
	case dial != nil && dial.Op == "dial":
		kind, detail = Unreachable, dial.Error()
	case errors.Is(context.Cause(ctx), errNoConnection):
		// The timer may have fired just as the connection came, so this proves nothing about a write.
		kind, detail = TimedOut, errNoConnection.Error()
	case parent.Err() == nil && ctx.Err() != nil:
		kind, detail = TimedOut, fmt.Sprintf("no answer within %s (--cloud-timeout)", timeout)
	}
	return &Error{Kind: kind, message: c.explain(kind, permission, strings.Join(strings.Fields(detail), " ")), cause: err}
}

func (c *Caller) explain(kind Kind, permission, detail string) string {
	switch kind {
	case Unreachable, TimedOut:
		return fmt.Sprintf("cannot reach %s for %s: %s; check the network, the proxy and any endpoint setting", c.Cloud, permission, detail)
	case Unauthenticated:
		return fmt.Sprintf("%s did not accept the credentials: %s; %s", c.Cloud, detail, c.LoginFix)
	case Denied:
		return fmt.Sprintf("%s denied the permission %s (%s); %s", c.Cloud, permission, detail, c.GrantFix)
	case Throttled:
		return fmt.Sprintf("%s keeps rate-limiting %s: %s; try again later", c.Cloud, permission, detail)
	default:
		return fmt.Sprintf("%s failed %s: %s", c.Cloud, permission, detail)
	}
}
