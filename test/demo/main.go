// Demo runs node-optimizer on a sandbox cluster with a fake cloud, or keeps that cluster up.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/test/fakecloud"
	"github.com/node-optimizer/node-optimizer/test/sandbox"
)

func main() {
	provider := flag.String("provider", cluster.ProviderGKE, "the cloud to imitate: gke or eks")
	keep := flag.Bool("keep", false, "keep the cluster up instead of running the demo")
	flag.Parse()
	if *provider != cluster.ProviderGKE && *provider != cluster.ProviderEKS {
		fmt.Fprintf(os.Stderr, "PROVIDER is %q, and must be gke or eks\n", *provider)
		os.Exit(2)
	}
	if err := start(*provider, *keep); err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

func start(provider string, keep bool) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	fmt.Println("Building node-optimizer (a few minutes the first time)")
	if _, err := sandbox.Binary(); err != nil {
		return err
	}
	fmt.Println("Starting etcd, the API server, the scheduler, the controllers and KWOK")
	box, err := sandbox.Start(ctx, sandbox.Options{})
	if err != nil {
		return err
	}
	defer box.Stop()
	if keep {
		return withCluster(ctx, box, provider, os.Stdout, (*demo).keep)
	}
	return withCluster(ctx, box, provider, os.Stdout, (*demo).play)
}

type demo struct {
	box   *sandbox.Sandbox
	cloud *fakecloud.Cloud
	env   []string
	out   io.Writer
}

// withCluster fills a sandbox with the shop's nodes and workloads, and keeps its cloud going during use.
func withCluster(ctx context.Context, box *sandbox.Sandbox, provider string, out io.Writer, use func(*demo, context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cloud := fakecloud.New(fakecloud.Config{Provider: provider, Pools: pools(), Lag: 2 * time.Second})
	server := httptest.NewServer(cloud.Handler())
	defer server.Close()
	if err := cloud.SyncNodes(ctx, box.Client); err != nil {
		return err
	}
	go cloud.RunNodes(ctx, box.Client)
	if err := box.Create(ctx, workloads(cloud)...); err != nil {
		return err
	}
	if err := box.Settle(ctx); err != nil {
		return err
	}
	// Every pod here is seconds old, which by default keeps its node for ten minutes.
	env := append(cloud.Env(server.URL), "NODEOPT_SETTLE=0s")
	return use(&demo{box: box, cloud: cloud, env: env, out: out}, ctx)
}

func (d *demo) play(ctx context.Context) error {
	if err := d.showNodes(ctx, "Nodes before"); err != nil {
		return err
	}
	monitor, err := d.box.Monitor(ctx, "")
	if err != nil {
		return err
	}
	for _, command := range []string{"plan", "run"} {
		if err := d.optimizer(ctx, command, "--max-nodes", "3"); err != nil {
			return err
		}
	}
	report, err := monitor.Stop(ctx)
	if err != nil {
		return err
	}
	if err := d.showNodes(ctx, "Nodes after"); err != nil {
		return err
	}
	d.showWorkloads(report)
	if err := errors.Join(report.Err(), checkPools(d.cloud)); err != nil {
		return err
	}
	fmt.Fprintf(d.out, "\nThe cloud ended %d VMs and now runs %d. No workload had a gap, and no budget was broken.\n",
		len(d.cloud.Endings()), len(d.cloud.VMs("")))
	return nil
}

func (d *demo) optimizer(ctx context.Context, args ...string) error {
	d.heading("$ node-optimizer " + strings.Join(args, " "))
	cmd, err := d.box.Command(ctx, d.env, args...)
	if err != nil {
		return err
	}
	for _, name := range []string{"TERM", "NO_COLOR", "LANG", "LC_ALL"} {
		if value, set := os.LookupEnv(name); set {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	cmd.Stdout, cmd.Stderr = d.out, d.out
	process, err := sandbox.Spawn(cmd)
	if err == nil {
		err = process.Wait()
	}
	if err != nil {
		return fmt.Errorf("node-optimizer %s: %w", args[0], err)
	}
	return nil
}

func (d *demo) keep(ctx context.Context) error {
	binary, err := sandbox.Binary()
	if err != nil {
		return err
	}
	script := fmt.Sprintf("export PATH=%q:%q:\"$PATH\"\n", filepath.Dir(binary), filepath.Dir(d.box.Programs.Kubectl))
	for _, setting := range append(d.env, "KUBECONFIG="+d.box.Kubeconfig) {
		name, value, _ := strings.Cut(setting, "=")
		script += fmt.Sprintf("export %s=%q\n", name, value)
	}
	path := filepath.Join(d.box.Dir, "env")
	if err := os.WriteFile(path, []byte(script), 0o600); err != nil {
		return err
	}
	if err := d.showNodes(ctx, "Nodes"); err != nil {
		return err
	}
	fmt.Fprintf(d.out, `
The sandbox is up. In another terminal:

  . %s
  kubectl get pods --all-namespaces --output wide
  node-optimizer plan
  node-optimizer run

Ctrl-C here stops the sandbox and deletes it.
`, path)
	<-ctx.Done()
	return nil
}
