package sandbox

import (
	"context"
	"fmt"
	"os"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
)

// Main is the body of a TestMain. It starts a sandbox, stores it in *shared, runs the tests and stops it.
func Main(m *testing.M, shared **Sandbox, options Options) {
	s, err := Start(context.Background(), options)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer s.Stop()
	*shared = s
	m.Run()
}

// Setup empties the cluster, creates the objects and waits until they have settled.
// Parallel tests use Add instead, each with its own namespace and nodes.
func (s *Sandbox) Setup(t testing.TB, objects ...runtime.Object) {
	t.Helper()
	Must(t, s.Reset(t.Context()))
	s.Add(t, objects...)
}

// Add creates the objects and waits until their namespaces have settled.
func (s *Sandbox) Add(t testing.TB, objects ...runtime.Object) {
	t.Helper()
	Must(t, s.Create(t.Context(), objects...))
	done := map[string]bool{"": true}
	for _, object := range objects {
		if named, ok := object.(interface{ GetNamespace() string }); ok && !done[named.GetNamespace()] && !s.options.Bare {
			done[named.GetNamespace()] = true
			Must(t, s.Settle(t.Context(), named.GetNamespace()))
		}
	}
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually ends the test unless check returns nil within Patience.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	Must(t, Until(t.Context(), check))
}
