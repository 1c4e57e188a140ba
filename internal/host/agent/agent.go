// Package agent is the program that a host pod runs. It sees the host only
// through the folder where the pod has the host's files.
package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// RebootRequired reports whether the host has the sentinel file.
func RebootRequired(root, sentinel string) (bool, error) {
	if _, err := os.Stat(root); err != nil {
		return false, fmt.Errorf("the host's files are not mounted: %w", err)
	}
	// Lstat, because a link's target is a path on the host.
	_, err := os.Lstat(filepath.Join(root, sentinel))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Reboot runs the host's own command, with root as its root, unless the host
// has booted since bootID. So a pod that runs twice reboots once.
func Reboot(ctx context.Context, root, bootID string, command []string, out io.Writer) error {
	if bootID == "" || len(command) == 0 || !strings.HasPrefix(command[0], "/") {
		return errors.New("a reboot needs the host's boot id, and a command with its full path")
	}
	if err := apart(root); err != nil {
		return err
	}
	current, err := os.ReadFile(filepath.Join(root, "proc/sys/kernel/random/boot_id"))
	if err != nil {
		return fmt.Errorf("read the host's boot id: %w", err)
	}
	if strings.TrimSpace(string(current)) != bootID {
		_, err := fmt.Fprintln(out, "the host has rebooted already")
		return err
	}
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = "/", out, out
	cmd.Env = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
	if err := confine(cmd, root); err != nil {
		return err
	}
	err = cmd.Run()
	// A shutdown ends us and the command alike.
	if err == nil || ctx.Err() != nil || (cmd.ProcessState != nil && !cmd.ProcessState.Exited()) {
		return nil
	}
	return fmt.Errorf("run %q on the host: %w", command, err)
}

// apart refuses our own root, so that the command, typed by hand, never reboots the machine it is typed on.
func apart(root string) error {
	mounted, err := os.Stat(root)
	if err != nil {
		return fmt.Errorf("the host's files are not mounted: %w", err)
	}
	own, err := os.Stat("/")
	if err == nil && os.SameFile(mounted, own) {
		return errors.New("--root is this program's own root: it only reboots a host that a pod has mounted")
	}
	return err
}
