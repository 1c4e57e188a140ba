// Package scale tests scaling against real servers on loopback.
package scale

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/cert"

	"github.com/node-optimizer/node-optimizer/test/need"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	var last error
	err := wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, 3*time.Minute, true, func(context.Context) (bool, error) {
		last = check()
		return last == nil, nil
	})
	if err != nil {
		t.Fatalf("waiting for %s: %v", what, last)
	}
}

func freePort() int {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

func loopback(port int) string { return fmt.Sprint("127.0.0.1:", port) }

func writeFiles(t testing.TB, dir string, files map[string]string) string {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// serve runs a program, in a directory of the files, until the test ends.
func serve(t testing.TB, port int, files map[string]string, program string, args ...string) {
	t.Helper()
	var output bytes.Buffer
	command := exec.CommandContext(t.Context(), need.Program(t, program), args...)
	command.Dir, command.Stdout, command.Stderr = writeFiles(t, t.TempDir(), files), &output, &output
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() { _ = command.Wait(); close(exited) }()
	t.Cleanup(func() { <-exited })
	eventually(t, program, func() error {
		select {
		case <-exited:
			t.Fatalf("%s exited:\n%s", program, &output)
		default:
		}
		connection, err := net.Dial("tcp", loopback(port))
		if err == nil {
			err = connection.Close()
		}
		return err
	})
}

// identity is a certificate for 127.0.0.1 and web.test, followed by its authority's, and its key.
type identity struct{ chain, key string }

func newIdentity() identity {
	chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, []string{"web.test"})
	return identity{string(must(chain, err)), string(key)}
}

// startRedis returns a client of a new server. The settings are lines of redis.conf.
func startRedis(t testing.TB, files map[string]string, settings ...string) *redis.Client {
	t.Helper()
	port := freePort()
	all := map[string]string{"redis.conf": fmt.Sprintf("bind 127.0.0.1\nport %d\nsave \"\"\n%s", port, strings.Join(settings, "\n"))}
	maps.Copy(all, files)
	serve(t, port, all, "redis-server", "redis.conf")
	client := redis.NewClient(&redis.Options{Addr: loopback(port), ReadTimeout: time.Minute})
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func push(t testing.TB, client *redis.Client, key string, count int) {
	t.Helper()
	must(client.RPush(t.Context(), key, make([]any, count)...).Result())
}
