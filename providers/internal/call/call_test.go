package call

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/node-optimizer/node-optimizer/providers"
)

func failing(kind Kind) *Caller {
	return &Caller{Classify: func(err error) (Kind, string) { return kind, err.Error() }}
}

// overslept is a context whose deadline may pass without its timer firing, as in a process that was frozen.
type overslept struct {
	context.Context
	late atomic.Bool
}

func (o *overslept) Deadline() (time.Time, bool) { return time.Unix(1, 0), o.late.Load() }

func TestNoWriteGoesOutPastItsDeadline(t *testing.T) {
	var arrived atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { arrived.Add(1) }))
	for _, duringLook := range []bool{true, false} {
		frozen := &overslept{Context: t.Context()}
		err := failing(Doubtful).Write(frozen, "write", func() (Func, error) {
			frozen.late.Store(duringLook)
			return func(ctx context.Context) error {
				request, _ := http.NewRequestWithContext(ctx, http.MethodPost, server.URL, nil)
				frozen.late.Store(true)
				response, err := server.Client().Do(request)
				if err != nil {
					return err
				}
				return response.Body.Close()
			}, nil
		})
		if err == nil || errors.Is(err, providers.ErrRefused) != duringLook {
			t.Errorf("frozen during the look %v: got %v", duringLook, err)
		}
	}
	server.Close()
	if arrived.Load() > 0 {
		t.Error("a write arrived")
	}
}

func TestAThrottledWriteOutlastsAMinuteAndIsThenRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		err := failing(Throttled).Write(t.Context(), "write", func() (Func, error) {
			return func(context.Context) error { return errors.New("slow down") }, nil
		})
		if took := time.Since(start); !errors.Is(err, providers.ErrRefused) || took < time.Minute || took > 90*time.Second {
			t.Errorf("got %v after %s", err, took)
		}
	})
}
