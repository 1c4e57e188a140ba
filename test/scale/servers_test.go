// Package scale tests scaling against real servers on loopback.
package scale

import (
	"bytes"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"k8s.io/client-go/util/cert"

	"github.com/node-optimizer/node-optimizer/test/need"
	"github.com/node-optimizer/node-optimizer/test/sandbox"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func freePort() int { return int(netip.MustParseAddrPort(must(sandbox.FreeAddresses(1))[0]).Port()) }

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
	process := must(sandbox.Spawn(command))
	t.Cleanup(process.Kill)
	sandbox.Eventually(t, func() error {
		select {
		case <-process.Done():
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
	must(client.RPush(t.Context(), key, slices.Repeat([]string{"job"}, count)).Result())
}
