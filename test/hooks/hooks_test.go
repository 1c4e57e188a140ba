package hooks

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/node-optimizer/node-optimizer/test/hooks/scene"
	"github.com/node-optimizer/node-optimizer/test/sandbox"
)

var box *sandbox.Sandbox

func TestMain(m *testing.M) { sandbox.Main(m, &box, sandbox.Options{}) }

func expect(t *testing.T, code int, line string, words ...string) sandbox.Result {
	t.Helper()
	return scene.Expect(t, box, code, strings.Fields(line), words...)
}

// recorder is an outside hook that answers go, unless told otherwise for a step.
type recorder struct {
	*httptest.Server
	mutex   sync.Mutex
	answers map[string]string
	calls   []string
}

func startRecorder(t *testing.T) *recorder {
	r := &recorder{}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, in *http.Request) {
		var request struct {
			Step, Memo string
			Node       struct{ Name string }
		}
		_ = json.NewDecoder(in.Body).Decode(&request)
		r.mutex.Lock()
		defer r.mutex.Unlock()
		r.calls = append(r.calls, strings.TrimSpace(request.Step+" "+request.Node.Name+" "+request.Memo))
		answer, told := r.answers[request.Step]
		if !told {
			answer = "go"
		}
		_, _ = fmt.Fprintf(w, `{"version": 1, "answer": %q, "reason": "because", "memo": "note"}`, answer)
	}))
	t.Cleanup(r.Close)
	return r
}

// answer forgets the calls so far.
func (r *recorder) answer(answers map[string]string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.answers, r.calls = answers, nil
}

// acts lists the calls that may change something, without repeats.
func (r *recorder) acts() []string {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Compact(slices.DeleteFunc(slices.Clone(r.calls), func(call string) bool { return !strings.HasSuffix(call, " note") }))
}

func TestOutsideHookKeepsTheNode(t *testing.T) {
	sandbox.Must(t, scene.Set(t.Context(), box, scene.Nodes("n1", "n2"), "n1"))
	hook := startRecorder(t)
	flag := " --hook cache=" + strings.Replace(hook.URL, "//", "//me:hunter2@", 1)

	hook.answer(map[string]string{"healthy": "wait"})
	expect(t, 0, "plan --settle 0 --shrink-fixed-pools -o json"+flag, `"hook"`, "cache", "because")
	hook.answer(map[string]string{"may-drain": "maybe"})
	expect(t, 1, "remove n1"+flag, "makes no sense")
	sandbox.Must(t, scene.Equal("the calls", hook.acts(), nil))

	hook.answer(map[string]string{"drained": "refuse"})
	expect(t, 1, "remove n1"+flag, "because")
	sandbox.Must(t, scene.Equal("the calls", hook.acts(), []string{"before n1 note", "drained n1 note", "undo n1 note"}))

	hook.Close()
	if result := expect(t, 1, "remove n1"+flag, "connection refused"); strings.Contains(result.Stdout+result.Stderr, "hunter2") {
		t.Errorf("the password shows:\n%s%s", result.Stdout, result.Stderr)
	}
	sandbox.Must(t, scene.Serving(t.Context(), box, "n1", "n2"))
	expect(t, 2, "remove n1 --hook /no/such/file", "/no/such/file")
	expect(t, 2, "remove n1 --hook etcd="+hook.URL, "two hooks")
}

func TestExampleHook(t *testing.T) {
	nodes := scene.Nodes("n1", "n2")
	nodes[0].(*corev1.Node).Labels["example.com/busy"] = "backup"
	sandbox.Must(t, scene.Set(t.Context(), box, nodes, "n1"))
	path := filepath.Join(t.TempDir(), "busy-hook")
	if output, err := exec.Command("go", "build", "-o", path, "../../examples/hook").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	expect(t, 1, "drain n1 --dry-run --hook "+path, "the node is busy: backup")
	expect(t, 0, "drain n2 --hook "+path)
}

func TestRemoveManyNodes(t *testing.T) {
	ctx := t.Context()
	sandbox.Must(t, scene.Set(ctx, box, scene.Nodes("n1", "n2", "n3", "n4"), "n1", "n2", "n3"))
	hook := startRecorder(t)
	hook.answer(map[string]string{"before": "wait"})
	run := scene.Background(t, box, "remove", "n1", "long-gone", "n2", "n3", "--hook", hook.URL)
	sandbox.Eventually(t, func() error { return scene.Equal("the calls", hook.acts(), []string{"before n1 note"}) })
	sandbox.Must(t, scene.Serving(ctx, box, "n1 (cordoned)", "n2 (cordoned)", "n3 (cordoned)", "n4"))

	hook.mutex.Lock()
	hook.answers = nil
	hook.mutex.Unlock()
	sandbox.Must(t, run.Wait())
	var inTurn []string
	for _, node := range []string{"n1", "n2", "n3"} {
		inTurn = append(inTurn, "before "+node+" note", "drained "+node+" note", "after "+node+" note")
	}
	sandbox.Must(t, errors.Join(scene.Equal("the calls", hook.acts(), inTurn), scene.Serving(ctx, box, "n4")))
}
