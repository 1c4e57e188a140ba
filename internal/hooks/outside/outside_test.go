package outside

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/drain"
)

// TestMain lets the test binary play an executable hook, which does what its memo says.
func TestMain(m *testing.M) {
	if os.Getenv("PLAY_HOOK") == "" {
		_ = os.Setenv("PLAY_HOOK", "1")
		os.Exit(m.Run())
	}
	var req request
	_ = json.NewDecoder(os.Stdin).Decode(&req)
	if !play(req.Memo, os.Stdout, nil) {
		fmt.Fprintln(os.Stderr, "database is\nlocked")
		os.Exit(3)
	}
}

// play fails, hangs, floods, or prints the script itself.
func play(script string, out io.Writer, stop <-chan struct{}) bool {
	switch script {
	case "fail":
		_, _ = io.WriteString(out, `{"answer":"go"}`)
		return false
	case "hang":
		select {
		case <-stop:
		case <-time.After(time.Minute):
		}
	case "flood":
		_, _ = io.WriteString(out, `{"answer":"go"}`+strings.Repeat(" ", 1<<20))
	default:
		_, _ = io.WriteString(out, script)
	}
	return true
}

func target(memo string) drain.Target {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n1", UID: "u1", Labels: map[string]string{"a": "b"}}}
	return drain.Target{Node: node, Operation: cluster.Remove, Memo: memo}
}

func hook(t *testing.T, setting string, timeout time.Duration) *Hook {
	t.Helper()
	h, err := New(setting, timeout)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func TestAnswers(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var req request
		body, _ := io.ReadAll(r.Body)
		_ = json.Unmarshal(body, &req)
		if req.Memo == "fail" {
			w.WriteHeader(http.StatusBadGateway)
		}
		play(req.Memo, w, r.Context().Done())
	}))
	defer server.Close()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	for kind, address := range map[string]string{"url": server.URL, "executable": self} {
		for _, c := range []struct {
			script, wantErr string
			want            drain.Verdict
			timeout         time.Duration
		}{
			{script: `{"version":1,"answer":"go","memo":"m"}`, want: drain.Verdict{Answer: drain.Go, Memo: "m"}},
			{script: "\ufeff{\"Answer\": \"Wait\",\r\n\"reason\": \"a\\nb\", \"new\": 1}\r\n", want: drain.Verdict{Answer: drain.Wait, Reason: "a b"}},
			{script: `{"answer":"refuse"}`, want: drain.Verdict{Answer: drain.Refuse, Reason: "no reason given"}},
			{script: ``, wantErr: "want one JSON object"},
			{script: `<html>OK</html>`, wantErr: "want one JSON object"},
			{script: `{"answer":"go"}{"answer":"refuse"}`, wantErr: "want one JSON object"},
			{script: `{}`, wantErr: `"answer" is ""`},
			{script: `{"answer":"skip"}`, wantErr: `"answer" is "skip"`},
			{script: `{"version":2,"answer":"go"}`, wantErr: "version 2"},
			{script: `{"answer":"go","memo":"` + strings.Repeat("m", maxMemo+1) + `"}`, wantErr: "memo is longer"},
			{script: "flood", wantErr: "longer than 64 KiB"},
			{script: "fail", wantErr: map[string]string{"url": "502", "executable": "exit status 3: database is locked"}[kind]},
			{script: "hang", wantErr: "within 200ms", timeout: 200 * time.Millisecond},
		} {
			got, err := hook(t, address, cmp.Or(c.timeout, time.Minute)).MayDrain(t.Context(), target(c.script))
			if got != c.want || (err == nil) != (c.wantErr == "") || !strings.Contains(fmt.Sprint(err), c.wantErr) {
				t.Errorf("%s answering %.50q: got %+v, %v; want %+v, %q", kind, c.script, got, err, c.want, c.wantErr)
			}
		}
		for answer, want := range map[string]string{"go": "true <nil>", "wait": "true <nil>", "skip": "false <nil>", "refuse": "false refused: no reason given"} {
			applies, err := hook(t, address, time.Minute).Applies(t.Context(), target(`{"answer":"`+answer+`"}`))
			if got := fmt.Sprint(applies, err); got != want {
				t.Errorf("%s answering %s to applies: got %s, want %s", kind, answer, got, want)
			}
		}
	}
}

func TestRequestAndCredentials(t *testing.T) {
	got := make(chan string, 2)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		user, password, _ := r.BasicAuth()
		got <- fmt.Sprintln(r.Method, r.URL, user, password, string(body))
		http.Redirect(w, r, "/secret-elsewhere", http.StatusTemporaryRedirect)
	}))
	host := strings.TrimPrefix(server.URL, "http://")
	h := hook(t, "http://me:secret1@"+host+"/secret2?key=secret3", time.Minute)
	_, redirected := h.Undo(t.Context(), target("note"))
	want := `POST /secret2?key=secret3 me secret1 {"version":1,"step":"undo","operation":"remove","node":{"name":"n1","uid":"u1","labels":{"a":"b"}},"memo":"note"}`
	if request := strings.TrimSpace(<-got); request != want {
		t.Errorf("request\n got %s\nwant %s", request, want)
	}
	server.Close()
	_, down := h.Undo(t.Context(), target(""))
	_, badURL := New("https://me:secret%zz@host/", time.Minute)
	_, badScheme := New("ftp://me:secret@host/", time.Minute)
	_, noScheme := New("me:secret@host/path", time.Minute)
	for _, err := range []error{redirected, down, badURL, badScheme, noScheme} {
		if err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("want an error without the secret, got %v", err)
		}
	}
	if named := hook(t, "queue=http://"+host+"/?a=b", time.Minute); h.Name() != host || named.Name() != "queue" {
		t.Errorf("names are %q and %q", h.Name(), named.Name())
	}
}
