package scale

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/node-optimizer/node-optimizer/internal/scale"
	"github.com/node-optimizer/node-optimizer/test/sandbox"
)

var box *sandbox.Sandbox

func TestMain(m *testing.M) { sandbox.Main(m, &box, sandbox.Options{}) }

func configMap(namespace string, entries map[string]string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: scale.ConfigName, Namespace: namespace}, Data: entries}
}

func redisEntry(address, key, more string) string {
	return fmt.Sprintf("threshold: 10\nredis: {hosts: [%q], list_keys: [%s]}\n%s", address, key, more)
}

// standalone fills the cluster, and returns the environment of a scaler with
// the permissions of deploy/manifests/scaler, which are for the namespace "default".
func standalone(t testing.TB, entries map[string]string, objects ...runtime.Object) []string {
	t.Helper()
	box.Setup(t, append([]runtime.Object{sandbox.Node("n1", "64", "64Gi"), configMap("default", entries)}, objects...)...)
	sandbox.Must(t, box.Apply(t.Context(), "deploy/manifests/scaler/rbac.yaml"))
	config, kubeconfig := rest.CopyConfig(box.Config), filepath.Join(t.TempDir(), "kubeconfig")
	config.BearerToken = must(box.Client.CoreV1().ServiceAccounts("default").CreateToken(t.Context(),
		"node-optimizer-scaler", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})).Status.Token
	sandbox.Must(t, sandbox.WriteKubeconfig(kubeconfig, config))
	return []string{"KUBECONFIG=" + kubeconfig}
}

func scaleOnce(t testing.TB, env []string, args ...string) (scale.Result, sandbox.Result) {
	t.Helper()
	outcome := must(box.Run(t.Context(), env, append([]string{"scale", "-o", "json"}, args...)...))
	var result scale.Result
	if err := json.Unmarshal([]byte(outcome.Stdout), &result); err != nil {
		t.Errorf("no result: %+v", outcome)
	}
	return result, outcome
}

func replicas(t testing.TB, namespace, name string) int32 {
	return *must(box.Client.AppsV1().Deployments(namespace).Get(t.Context(), name, metav1.GetOptions{})).Spec.Replicas
}

func TestOnePassWithAirHelpsFlags(t *testing.T) {
	cache := startRedis(t, nil)
	push(t, cache, "mail", 25)
	busy := redisEntry(cache.Options().Addr, "mail", "")
	env := standalone(t,
		map[string]string{"bad": "threshold: [", "dead": redisEntry("redis://:"+password+"@127.0.0.1:1", "mail", ""), "mailer": busy, "owned": busy},
		sandbox.Deployment("default", "dead", 1), sandbox.Deployment("default", "mailer", 1), sandbox.Deployment("default", "owned", 1),
		&autoscalingv2.HorizontalPodAutoscaler{
			ObjectMeta: metav1.ObjectMeta{Name: "by-cpu", Namespace: "default"},
			Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
				MaxReplicas: 3, ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "owned"},
			},
		})
	messages := make(chan string, 10)
	slack := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { messages <- string(must(io.ReadAll(r.Body))) }))
	defer slack.Close()
	flags := []string{"--namespace", "default", "--environment", "staging", "--cluster_name", "eu-1", "--slack_url", slack.URL, "--slack_channel", "#scaling", "-v"}
	expectPass := func(want string, wantReplicas int32, wantMessages int, more ...string) {
		t.Helper()
		result, outcome := scaleOnce(t, env, append(flags, more...)...)
		var got []string
		for _, d := range result.Decisions {
			got = append(got, fmt.Sprint(d.Deployment, " ", d.Reason))
		}
		if strings.Join(got, ", ") != "bad bad-entry, dead probe-failed, "+want+", owned owned-by-hpa" || outcome.ExitCode != 1 ||
			!strings.Contains(outcome.Stderr, "could not scale bad (bad-entry), dead") || strings.Contains(outcome.Stdout+outcome.Stderr, password) {
			t.Errorf("%+v", outcome)
		}
		if got := replicas(t, "default", "mailer"); got != wantReplicas || len(messages) != wantMessages {
			t.Fatalf("%d replicas and %d Slack messages, want %d and %d", got, len(messages), wantReplicas, wantMessages)
		}
	}
	expectPass("mailer load", 1, 0, "--dry-run")
	expectPass("mailer load", 2, 1)
	sandbox.Must(t, box.Settle(t.Context(), "default"))
	expectPass("mailer cooldown", 2, 1)

	message := <-messages
	for _, want := range []string{"#scaling", "staging", "eu-1", "mailer", "25", "redis", "by-cpu"} {
		if !strings.Contains(message, want) || strings.Contains(message, password) {
			t.Errorf("the Slack message lacks %q, or has the password: %s", want, message)
		}
	}
	events := must(box.Client.CoreV1().Events("default").List(t.Context(), metav1.ListOptions{FieldSelector: "reason=ScaledUp"})).Items
	if len(events) != 1 || events[0].InvolvedObject.Name != "mailer" || !strings.Contains(events[0].Message, "[25]") {
		t.Errorf("events: %+v", events)
	}
}

// The probe answers only once all the scalers have asked, so that they do overlap.
// With no cooldown, only the version checks keep them from each taking a step.
func TestScalersAtOnceTakeOneStep(t *testing.T) {
	const scalers = 3
	var asked sync.WaitGroup
	prometheus := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked.Done()
		asked.Wait()
		fmt.Fprint(w, `{"status": "success", "data": {"resultType": "scalar", "result": [1, "90"]}}`)
	}))
	defer prometheus.Close()
	env := standalone(t, map[string]string{"worker": "threshold: 1\ncooldown_period: 0\nprometheus: {query: jobs, url: " + prometheus.URL + "}"},
		sandbox.Deployment("default", "worker", 0))

	// The first round races to create the records, the second to update them.
	for round := 1; round <= 2; round++ {
		asked.Add(scalers)
		results := make([]scale.Result, scalers)
		var running sync.WaitGroup
		for i := range results {
			running.Go(func() { results[i], _ = scaleOnce(t, env, "--probe-timeout", "2m") })
		}
		running.Wait()
		steps := 0
		for _, result := range results {
			steps += result.Count(scale.Up)
			if d := result.Decisions[0]; len(d.Readings) != round || d.Action != scale.Up && d.Message != "another scaler has just checked it" {
				t.Errorf("round %d: %+v", round, d)
			}
		}
		if got := replicas(t, "default", "worker"); steps != 1 || int(got) != round {
			t.Fatalf("round %d: %d steps, to %d replicas", round, steps, got)
		}
		sandbox.Must(t, box.Settle(t.Context(), "default"))
	}
}

func TestAnEditDuringTheProbeWins(t *testing.T) {
	prometheus := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		must(box.Kubectl(r.Context(), "scale", "deployment/worker", "--replicas=7").Output())
		fmt.Fprint(w, `{"status": "success", "data": {"resultType": "scalar", "result": [1, "2"]}}`)
	}))
	defer prometheus.Close()
	env := standalone(t, map[string]string{"worker": "threshold: 1\nprometheus: {query: jobs, url: " + prometheus.URL + "}"}, sandbox.Deployment("default", "worker", 1))
	if result, outcome := scaleOnce(t, env, "--probe-timeout", "2m"); result.Decisions[0].Reason != scale.Overtaken || replicas(t, "default", "worker") != 7 {
		t.Errorf("%+v", outcome)
	}
}

func TestALoopKeepsEachEntrysInterval(t *testing.T) {
	address := startRedis(t, nil).Options().Addr
	env := standalone(t, map[string]string{"often": redisEntry(address, "mail", "check_interval: 1s"), "seldom": redisEntry(address, "mail", "")},
		sandbox.Deployment("default", "often", 1), sandbox.Deployment("default", "seldom", 1))
	command := must(box.Command(t.Context(), env, "scale", "--every", "1h"))
	process := must(sandbox.Spawn(command))
	defer process.Kill()
	sandbox.Eventually(t, func() error {
		if replicas(t, "default", "often") != 0 {
			return fmt.Errorf("often is not at zero")
		}
		return nil
	})
	sandbox.Must(t, command.Process.Signal(syscall.SIGTERM))
	sandbox.Must(t, process.Wait())
	if result, outcome := scaleOnce(t, env); len(result.Decisions[1].Readings) != 2 {
		t.Errorf("the loop should have read seldom once: %+v", outcome)
	}
}

func TestBadUsageChangesNothing(t *testing.T) {
	box.Setup(t)
	for args, want := range map[string]struct {
		code int
		text string
	}{
		"--max-step 0":        {2, "more than 0"},
		"--time-zone Mars":    {2, "Europe/Warsaw"},
		"-n a,b":              {2, "not the name of a namespace"},
		"-o html":             {2, "json"},
		"-n node-optimizer":   {1, "has no ConfigMap autoscaler-config"},
		"-n not-ours-to-read": {1, "deploy/manifests/scaler"},
		"--version":           {0, "version"},
	} {
		got := must(box.Run(t.Context(), nil, strings.Fields("scale "+args)...))
		if got.ExitCode != want.code || !strings.Contains(got.Stdout+got.Stderr, want.text) {
			t.Errorf("%s: %+v, want %+v", args, got, want)
		}
	}
}

func TestTheManualsExampleWorks(t *testing.T) {
	box.Setup(t, sandbox.Node("n1", "4", "8Gi"), sandbox.Deployment("shop", "mailer", 1))
	cache := startRedis(t, nil)
	push(t, cache, "mail", 50)
	_, example, _ := strings.Cut(string(must(os.ReadFile("../../docs/scaling.md"))), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	apply := box.Kubectl(t.Context(), "apply", "--validate=false", "-f", "-")
	apply.Stdin = strings.NewReader(strings.Replace(example, "cache.shop:6379", cache.Options().Addr, 1))
	must(apply.Output())
	outcome := must(box.Run(t.Context(), []string{"KUBECONFIG=" + box.Kubeconfig}, "scale", "--namespace", "shop"))
	if outcome.ExitCode != 0 || !strings.Contains(outcome.Stdout, "mailer") || strings.Contains(outcome.Stderr, "warning") || replicas(t, "shop", "mailer") != 2 {
		t.Errorf("%+v", outcome)
	}
}
