package hooks

import (
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/node-optimizer/node-optimizer/test/hooks/scene"
	"github.com/node-optimizer/node-optimizer/test/host"
	"github.com/node-optimizer/node-optimizer/test/sandbox"
)

// TestControlPlanes takes one etcd cluster from six members down to two, with writes going on throughout.
func TestControlPlanes(t *testing.T) {
	ctx, names := t.Context(), []string{"cp1", "cp2", "cp3", "cp4", "cp5", "cp6"}
	e, err := StartEtcd(ctx, box, names...)
	sandbox.Must(t, err)
	defer e.Stop()
	sandbox.Must(t, scene.Set(ctx, box, scene.Nodes(append(slices.Clone(names), "w1")...), "cp1", "w1"))
	etcd := " " + strings.Join(e.Flags, " ")
	left := func(want ...string) {
		t.Helper()
		sandbox.Eventually(t, func() error { return e.Has(ctx, want...) })
		sandbox.Must(t, scene.Serving(ctx, box, want...))
	}

	expect(t, 1, "remove cp1", "--etcd-endpoints")
	expect(t, 2, "remove cp1"+etcd+" --etcd-key "+os.DevNull, "--etcd-key")
	expect(t, 0, "run --settle 0 --shrink-fixed-pools --node cp1 -o json"+etcd, `"control-plane"`)

	// The worker goes first, and the leader hands over.
	sandbox.Must(t, e.Lead(ctx, "cp1"))
	sandbox.Must(t, os.Truncate(filepath.Join(e.dir, "cp1.log"), 0))
	hook := startRecorder(t)
	expect(t, 0, "remove cp1 cp2 w1 --hook "+hook.URL+etcd)
	var inTurn []string
	for _, node := range []string{"w1", "cp1", "cp2"} {
		inTurn = append(inTurn, "before "+node+" note", "drained "+node+" note", "after "+node+" note")
	}
	sandbox.Must(t, errors.Join(e.HandedOver("cp1"), scene.Equal("the calls", hook.acts(), inTurn)))
	left(names[2:]...)

	// A run that dies once the member is gone is finished, even by undo.
	kubeconfig, reached := withoutDeletes(t)
	run := scene.Background(t, box, strings.Fields("remove cp3 --call-expiry 4s --kubeconfig "+kubeconfig+etcd)...)
	select {
	case <-reached:
	case <-run.Done():
		t.Fatal("the run ended before it tried to delete the Node")
	}
	run.Kill()
	expect(t, 0, "undo"+etcd, "cannot be undone")
	left(names[3:]...)

	expect(t, 1, "remove cp4"+etcd, "left with 2 voting members")
	hosts, err := host.Start(ctx, box)
	sandbox.Must(t, err)
	defer hosts.Stop()
	expect(t, 0, "reboot cp4 "+host.ImageFlag+etcd)

	e.Kill("cp4")
	sandbox.Eventually(t, func() error { return e.Has(ctx, names[3:]...) })
	expect(t, 1, "remove cp5 --etcd-min-members 1"+etcd, "cp4 is not healthy")
	expect(t, 1, "reboot cp5 "+host.ImageFlag+etcd, "cp4 is not healthy")
	sandbox.Must(t, box.AnnotateNode(ctx, "cp4", sandbox.AnnotationNotReady, "true"))
	sandbox.Eventually(t, func() error {
		return box.Kubectl(ctx, "wait", "node/cp4", "--for=condition=Ready=false").Run()
	})
	expect(t, 0, "remove cp4"+etcd)
	left(names[4:]...)
	sandbox.Must(t, hosts.Did(ctx, "reboot cp4"))
	confirmed, sent := e.Writes()
	t.Logf("%d of %d writes were confirmed, and none of them is lost", confirmed, sent)
}

// withoutDeletes is a way to the sandbox on which the deletion of a Node hangs.
func withoutDeletes(t *testing.T) (kubeconfig string, reached <-chan struct{}) {
	account, err := box.Account()
	sandbox.Must(t, err)
	server, err := url.Parse(account.Config.Host)
	sandbox.Must(t, err)
	proxy, deleting := httputil.NewSingleHostReverseProxy(server), make(chan struct{}, 1)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	proxy.Transport, err = rest.TransportFor(account.Config)
	sandbox.Must(t, err)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodDelete || !strings.Contains(r.URL.Path, "/nodes/") {
			proxy.ServeHTTP(w, r)
			return
		}
		select {
		case deleting <- struct{}{}:
		default:
		}
		<-t.Context().Done()
	}))
	t.Cleanup(front.Close)
	kubeconfig = filepath.Join(t.TempDir(), "kubeconfig")
	sandbox.Must(t, sandbox.WriteKubeconfig(kubeconfig, &rest.Config{Host: front.URL}))
	return kubeconfig, deleting
}
