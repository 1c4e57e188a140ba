package agent

import (
	"os"
	"path/filepath"
	"testing"
)

// The guard is tested alone, so that no reboot is ever pointed at this machine.
func TestOwnRootIsNoHost(t *testing.T) {
	link := filepath.Join(t.TempDir(), "host")
	if err := os.Symlink("/", link); err != nil {
		t.Skipf("skipped: %v", err)
	}
	for root, want := range map[string]bool{t.TempDir(): true, "/": false, link: false, "": false} {
		if err := apart(root); (err == nil) != want {
			t.Errorf("%q: got %v, want a host: %t", root, err, want)
		}
	}
}
