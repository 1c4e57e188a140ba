package scale

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os/user"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-optimizer/node-optimizer/internal/scale/probe"
	"github.com/node-optimizer/node-optimizer/test/sandbox"
)

const nginxConfig = `
user %s %s;
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
  access_log off;
  client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; scgi_temp_path tmp; uwsgi_temp_path tmp;
  server {
    listen 127.0.0.1:%d ssl;
    listen 127.0.0.1:%d;
    ssl_certificate tls.crt;
    ssl_certificate_key tls.key;
    location = /stats/active_connections { return 200 $connections_active; }
    location = /stub_status { stub_status; }
    location = /page { return 200 "0 results"; }
    location / { return 404; }
  }
}`

// webTarget is a Deployment whose Ready pods all answer on 127.0.0.1.
func webTarget(replicas int32) probe.Target {
	web := map[string]string{"app": "shop", "type": "web"}
	target := probe.Target{Deployment: &appsv1.Deployment{Spec: appsv1.DeploymentSpec{
		Replicas: &replicas,
		Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "shop"}},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: web}},
	}}}
	target.Pods = []*corev1.Pod{
		{ObjectMeta: metav1.ObjectMeta{Name: "worker", Labels: map[string]string{"app": "shop"}}},
		{ObjectMeta: metav1.ObjectMeta{Name: "evicted", Labels: web}, Status: corev1.PodStatus{Phase: corev1.PodFailed}},
	}
	for i := range replicas {
		target.Pods = append(target.Pods, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("web-", i), Labels: web},
			Status:     corev1.PodStatus{PodIP: "127.0.0.1", Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
		})
	}
	return target
}

func TestNginx(t *testing.T) {
	t.Parallel()
	id, port, tlsPort := newIdentity(), freePort(), freePort()
	me := must(user.Current())
	group := must(user.LookupGroupId(me.Gid))
	serve(t, port, map[string]string{"nginx.conf": fmt.Sprintf(nginxConfig, me.Username, group.Name, tlsPort, port), "tls.crt": id.chain, "tls.key": id.key},
		"nginx", "-p", ".", "-c", "nginx.conf", "-e", "stderr")
	for range 4 {
		visitor := must(net.Dial("tcp", loopback(port)))
		defer visitor.Close()
	}
	reader := newReader(t, map[string]string{"web/ca.crt": id.chain})
	once := func(endpoint string) *probe.Nginx {
		return &probe.Nginx{Endpoint: endpoint, Port: uint16(port), Reads: 1, RequestTimeout: probe.Duration(time.Minute)}
	}
	secure := once("")
	secure.Port, secure.TLSServerName, secure.Credentials = uint16(tlsPort), "web.test", "web"

	// nginx counts the probe's own connection, and for a moment the one before it.
	for _, p := range []*probe.Nginx{once(""), once("stub_status"), secure} {
		if err := p.Prepare(); err != nil {
			t.Fatal(err)
		}
		sandbox.Eventually(t, func() error {
			if reading := must(reader.Read(t.Context(), p, webTarget(1))); reading != 5 {
				return fmt.Errorf("%s counts %v", p.Endpoint, reading)
			}
			return nil
		})
	}
	expect(t, reader, once(""), webTarget(0), 0)
	expect(t, reader, once("/absent"), webTarget(1), "pod web-0: /absent answered with status 404")
	expect(t, reader, once("/page"), webTarget(1), "neither a count")

	unready, short := webTarget(2), webTarget(2)
	unready.Pods[3].Status.Conditions = nil
	short.Pods = short.Pods[:3]
	expect(t, reader, once(""), unready, probe.ErrPodsNotReady.Error())
	expect(t, reader, once(""), short, probe.ErrPodsNotReady.Error())
}

func TestNginxStatistics(t *testing.T) {
	t.Parallel()
	// Two pods are read four times, for sums of 30, 2, 7 and 4.
	counts := []string{"10", "20\n", "1", "1", "7", "0", "2", "2", "0", "oops"}
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, counts[requests.Add(1)-1])
	}))
	defer server.Close()
	read := func(statistic string, reads int, want any) {
		t.Helper()
		requests.Store(0)
		expect(t, newReader(t, nil), &probe.Nginx{
			Statistic: statistic, Reads: reads, Pause: 1, RequestTimeout: probe.Duration(time.Minute),
			Port: uint16(server.Listener.Addr().(*net.TCPAddr).Port),
		}, webTarget(2), want)
	}
	read("", 4, 30)
	read("average", 4, 11)
	read("median", 4, 6)
	read("median", 3, 7)
	read("", 5, "neither a count")
}
