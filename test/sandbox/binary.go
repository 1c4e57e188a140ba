package sandbox

import (
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

var buildBinary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("SANDBOX_BINARY"); path != "" {
		return filepath.Abs(path)
	}
	// The test cache cannot see what a child compiles, but it does see which directories a test read.
	for _, dir := range []string{"cluster", "cmd", "drain", "internal", "optimizer", "providers"} {
		_ = filepath.WalkDir(filepath.Join(Root(), dir), func(string, fs.DirEntry, error) error { return nil })
	}
	// The go command skips the link when the file at this path is up to date.
	path := filepath.Join(Root(), "bin", "sandbox", "node-optimizer")
	return path, withLock(path+".lock", func() error {
		return runInRoot(context.Background(), "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "./cmd/node-optimizer")
	})
})

// Binary builds node-optimizer if its source has changed, and returns its path.
// SANDBOX_BINARY names a binary to use instead.
func Binary() (string, error) { return buildBinary() }

// Command is a node-optimizer command under the chart's service account. Its environment
// is env and little else, so it sees none of the user's settings or cloud credentials.
func (s *Sandbox) Command(ctx context.Context, env []string, args ...string) (*exec.Cmd, error) {
	binary, err := Binary()
	if err != nil {
		return nil, err
	}
	account, err := s.Account()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Env = append([]string{
		"HOME=" + s.Dir, "PATH=" + os.Getenv("PATH"), "KUBECONFIG=" + account.Kubeconfig,
		// Without credentials the SDKs would look for a metadata server.
		"AWS_EC2_METADATA_DISABLED=true", "GCE_METADATA_HOST=" + strings.TrimPrefix(s.Config.Host, "https://"),
	}, env...)
	return cmd, nil
}

// Result is how a command ended. ExitCode is -1 after a signal.
type Result struct {
	Stdout, Stderr string
	ExitCode       int
}

// Run runs a Command to its end. An exit code other than 0 is not an error.
func (s *Sandbox) Run(ctx context.Context, env []string, args ...string) (Result, error) {
	cmd, err := s.Command(ctx, env, args...)
	if err != nil {
		return Result{}, err
	}
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	process, err := Spawn(cmd)
	if err != nil {
		return Result{}, err
	}
	<-process.Done()
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}, ctx.Err()
}
