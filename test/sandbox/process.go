package sandbox

import (
	"net"
	"os/exec"
	"runtime"
)

// Process is a child that, on Linux, cannot outlive this process.
type Process struct {
	Cmd  *exec.Cmd
	done chan struct{}
	err  error
}

// Spawn starts a command as a Process.
func Spawn(cmd *exec.Cmd) (*Process, error) {
	p := &Process{Cmd: cmd, done: make(chan struct{})}
	cmd.SysProcAttr = childAttributes()
	started := make(chan error)
	go func() {
		// The child is killed when the thread that started it ends, so that thread must stay.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.err = cmd.Wait()
		}
		close(p.done)
	}()
	return p, <-started
}

// Done is closed once the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for the end, and returns what exec.Cmd.Wait did.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Kill ends the process, if it still runs, and waits for that.
func (p *Process) Kill() {
	_ = p.Cmd.Process.Kill()
	<-p.done
}

// FreeAddresses returns distinct loopback addresses, as host:port, that were free a moment ago.
func FreeAddresses(count int) ([]string, error) {
	addresses := make([]string, count)
	for i := range addresses {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		addresses[i] = listener.Addr().String()
	}
	return addresses, nil
}
