package state

import (
	"context"
	"net/http"
)

type leaseKey struct{}

// CheckLease fails if ctx comes from a Lease that has been lost.
func CheckLease(ctx context.Context) error {
	if lease, held := ctx.Value(leaseKey{}).(*Lease); held {
		return lease.check()
	}
	return nil
}

// Fence makes a client refuse every write on behalf of a Lease that has been lost.
func Fence(next http.RoundTripper) http.RoundTripper { return fence{next} }

type fence struct{ next http.RoundTripper }

func (f fence) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		if err := CheckLease(request.Context()); err != nil {
			return nil, err
		}
	}
	return f.next.RoundTrip(request)
}
