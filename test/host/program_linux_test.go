package host

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/node-optimizer/node-optimizer/test/sandbox"
)

// The command's path exists only on the temporary root, so no mistake here can reach this machine's own.
const standIn = "/stand-in/systemctl"

func TestProgramOnATemporaryRoot(t *testing.T) {
	ctx, root, hosts := t.Context(), t.TempDir(), threeHosts(t)
	sandbox.Must(t, hosts.RequireReboot("n2"))
	line := []string{"reboot", "--if-required", "n2", ImageFlag, "--reboot-command", standIn + ",--now,a b; touch /owned"}
	if result, err := box.Run(ctx, nil, line...); err != nil || result.ExitCode != 0 {
		t.Fatal(err, result)
	}
	check, reboot := hosts.Pods()[0].Spec.Containers[0].Args, hosts.Pods()[1].Spec.Containers[0].Args

	build := exec.Command("go", "build", "-o", root+standIn, "./testdata/systemctl")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	write := func(name, text string) {
		sandbox.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o700))
		sandbox.Must(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o600))
	}
	run := func(root string, args []string, code int, says string) {
		t.Helper()
		cmd, err := OnRoot(ctx, root, args)
		sandbox.Must(t, err)
		if os.Getuid() != 0 {
			// A user namespace gives the right to change root, and no other.
			cmd.SysProcAttr = &syscall.SysProcAttr{
				Cloneflags:  syscall.CLONE_NEWUSER,
				UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
			}
		}
		output, err := cmd.CombinedOutput()
		if os.Getuid() != 0 && os.Getenv("CI") != "true" && (cmd.ProcessState == nil || strings.Contains(string(output), "not permitted")) {
			t.Skipf("skipped: this user may not change root in a user namespace: %v %s", err, output)
		}
		if cmd.ProcessState.ExitCode() != code || !strings.Contains(string(output), says) {
			t.Fatalf("%q: %v, want exit %d and %q\n%s", args, err, code, says, output)
		}
	}
	called := func(want string) {
		t.Helper()
		if got, _ := os.ReadFile(filepath.Join(root, "called")); string(got) != want {
			t.Fatalf("the host's command got %s, want %s", got, want)
		}
	}

	run(root, check, 0, "")
	run(filepath.Join(root, "missing"), check, 1, "not mounted")
	write(sentinel, "")
	run(root, check, 10, "")

	const bootID = "proc/sys/kernel/random/boot_id"
	run(root, reboot, 1, "boot id")
	write(bootID, "a-later-boot\n")
	run(root, reboot, 0, "rebooted already")
	called("")
	write(bootID, "first-boot\n")
	run(root, []string{"host", "reboot", "--root=/host", "--boot-id=first-boot", "--", standIn, "fail"}, 1, "no bus")
	run(root, reboot, 0, "")
	called(`["--now" "a b; touch /owned"]`)
}
