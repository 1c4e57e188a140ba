package hooks

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/node-optimizer/node-optimizer/test/hooks/scene"
	"github.com/node-optimizer/node-optimizer/test/sandbox"
)

// Etcd is a real etcd cluster with mutual TLS, apart from the sandbox's own, to which a client writes all the time.
type Etcd struct {
	scene.Loop
	// Flags are the settings that lead node-optimizer to it.
	Flags     []string
	dir       string
	endpoints map[string]string
	processes map[string]*sandbox.Process
	client    *clientv3.Client
	sent      int
	confirmed []string
}

// StartEtcd starts a member of each name, and returns once a write has gone through.
func StartEtcd(ctx context.Context, box *sandbox.Sandbox, names ...string) (*Etcd, error) {
	dir, err := os.MkdirTemp(box.Dir, "members")
	if err != nil {
		return nil, err
	}
	cert, key, err := writeCertificate(dir)
	if err != nil {
		return nil, err
	}
	addresses, err := sandbox.FreeAddresses(2 * len(names))
	if err != nil {
		return nil, err
	}
	e := &Etcd{dir: dir, endpoints: map[string]string{}, processes: map[string]*sandbox.Process{}}
	var peers, endpoints []string
	for i, name := range names {
		e.endpoints[name] = "https://" + addresses[2*i]
		peers, endpoints = append(peers, name+"=https://"+addresses[2*i+1]), append(endpoints, e.endpoints[name])
	}
	e.Flags = []string{"--etcd-endpoints=" + strings.Join(endpoints, ","), "--etcd-cacert=" + cert, "--etcd-cert=" + cert, "--etcd-key=" + key}
	tls, err := transport.TLSInfo{CertFile: cert, KeyFile: key, TrustedCAFile: cert}.ClientConfig()
	if err != nil {
		return nil, err
	}
	if e.client, err = clientv3.New(clientv3.Config{Endpoints: endpoints, TLS: tls, Logger: zap.NewNop()}); err != nil {
		return nil, err
	}
	e.Start(e.write)
	for i, name := range names {
		peer := "https://" + addresses[2*i+1]
		e.processes[name], err = sandbox.Spawn(exec.Command(box.Programs.Etcd,
			"--name", name, "--data-dir", filepath.Join(dir, name), "--log-outputs", filepath.Join(dir, name+".log"), "--unsafe-no-fsync",
			"--listen-client-urls", e.endpoints[name], "--advertise-client-urls", e.endpoints[name],
			"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", strings.Join(peers, ","),
			"--client-cert-auth", "--trusted-ca-file", cert, "--cert-file", cert, "--key-file", key,
			"--peer-client-cert-auth", "--peer-trusted-ca-file", cert, "--peer-cert-file", cert, "--peer-key-file", key))
		if err != nil {
			break
		}
	}
	if err == nil {
		err = sandbox.Until(ctx, func() error { return e.Has(ctx, names...) })
	}
	if err != nil {
		e.Stop()
	}
	return e, err
}

// Stop ends the writes and the members.
func (e *Etcd) Stop() {
	e.Loop.Stop()
	_ = e.client.Close()
	for name := range e.processes {
		e.Kill(name)
	}
	_ = os.RemoveAll(e.dir)
}

// Kill ends one member's process.
func (e *Etcd) Kill(name string) { e.processes[name].Kill() }

// write promises nothing about a write that was not confirmed.
func (e *Etcd) write(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	for range 5 {
		e.sent++
		key := fmt.Sprintf("write/%08d", e.sent)
		if _, err := e.client.Put(ctx, key, "x"); err != nil {
			return err
		}
		e.confirmed = append(e.confirmed, key)
	}
	return nil
}

// Lead makes the named member the leader.
func (e *Etcd) Lead(ctx context.Context, name string) error {
	return sandbox.Until(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		status, err := e.client.Status(ctx, e.endpoints[name])
		if err != nil || status.Leader == status.Header.MemberId {
			return err
		}
		// The client's calls go round the members, and only the leader takes this one.
		_, err = e.client.MoveLeader(ctx, status.Header.MemberId)
		return errors.Join(err, errors.New(name+" does not lead"))
	})
}

// HandedOver fails unless the member gave up its leadership on request.
func (e *Etcd) HandedOver(name string) error {
	log, err := os.ReadFile(filepath.Join(e.dir, name+".log"))
	if err == nil && !strings.Contains(string(log), "leadership transfer finished") {
		return errors.New(name + " never handed its leadership over")
	}
	return err
}

// Has fails unless the cluster has just these members, all started, and every write that it confirmed.
func (e *Etcd) Has(ctx context.Context, want ...string) error {
	e.Lock()
	defer e.Unlock()
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	members, err := e.client.MemberList(ctx)
	if err != nil {
		return err
	}
	var names []string
	for _, member := range members.Members {
		if len(member.ClientURLs) > 0 {
			names = append(names, member.Name)
		}
	}
	stored, err := e.client.Get(ctx, "write/", clientv3.WithPrefix(), clientv3.WithKeysOnly())
	if err != nil {
		return err
	}
	found := map[string]bool{}
	for _, pair := range stored.Kvs {
		found[string(pair.Key)] = true
	}
	if lost := slices.DeleteFunc(slices.Clone(e.confirmed), func(key string) bool { return found[key] }); len(lost) > 0 || len(e.confirmed) == 0 {
		return fmt.Errorf("of %d confirmed writes, %d are lost", len(e.confirmed), len(lost))
	}
	return scene.Equal("etcd's members", slices.Sorted(slices.Values(names)), want)
}

// Writes counts the writes that were confirmed, and all that were sent.
func (e *Etcd) Writes() (confirmed, sent int) {
	e.Lock()
	defer e.Unlock()
	return len(e.confirmed), e.sent
}
