// Package sandbox runs a real Kubernetes control plane on loopback, with KWOK as its kubelets.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// Patience is how long a wait lasts unless its context ends first.
const Patience = 3 * time.Minute

// Options chooses what a sandbox runs.
type Options struct {
	// Bare leaves out the controller manager and KWOK.
	Bare bool
	// Frugal suits a tiny cluster that is reset all the time. It saves CPU by giving each
	// program one core and the API server no watch cache, and Reset leaves Events to expire.
	Frugal bool
	// Controllers are run besides the usual ones, such as "namespace-controller".
	Controllers []string
	// APIServerArgs and SchedulerArgs are added to those programs' flags.
	APIServerArgs, SchedulerArgs []string
}

// Sandbox is a running cluster.
type Sandbox struct {
	Programs Programs
	// Dir holds the cluster's data and each program's log until Stop.
	Dir string
	// Kubeconfig (a path), Config, Client and Dynamic are the administrator's.
	Kubeconfig string
	Config     *rest.Config
	Client     kubernetes.Interface
	Dynamic    dynamic.Interface

	options    Options
	processes  []*Process
	account    func() (*Account, error)
	namespaces sync.Map
}

// Start installs what is missing, and returns once the cluster does its work.
func Start(ctx context.Context, options Options) (*Sandbox, error) {
	programs, err := Install(ctx)
	if err != nil {
		return nil, err
	}
	// Another process can take a free port before its server binds it.
	for attempt := 1; ; attempt++ {
		s := &Sandbox{Programs: programs, options: options}
		s.account = sync.OnceValues(s.installAccount)
		err := s.start(ctx)
		if err == nil {
			return s, nil
		}
		s.Stop()
		if !errors.Is(err, errExited) || attempt == 3 {
			return nil, fmt.Errorf("start the sandbox: %w", err)
		}
	}
}

// Stop ends the cluster's programs and deletes its data.
func (s *Sandbox) Stop() {
	for _, process := range slices.Backward(s.processes) {
		process.Kill()
	}
	_ = os.RemoveAll(s.Dir)
}

// Until calls check until it returns nil. On giving up it returns the last error.
func Until(ctx context.Context, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	for pause := 20 * time.Millisecond; ; pause = min(pause*3/2, 400*time.Millisecond) {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("gave up waiting (%w): %w", context.Cause(ctx), err)
		case <-time.After(pause):
		}
	}
}
