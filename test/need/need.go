// Package need finds the outside programs that tests run.
package need

import (
	"os"
	"os/exec"
	"testing"
)

// Program returns the path of a program. Without it the test skips, or fails if CI is "true".
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err == nil {
		return path
	}
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is not on PATH, and CI must run every test", name)
	}
	t.Skipf("skipped: %s is not on PATH", name)
	return ""
}
