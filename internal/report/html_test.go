package report

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/node-optimizer/node-optimizer/test/need"
)

var screenshots = flag.String("screenshots", "", "save a screenshot of each page in this folder")

// seen is what testdata/visit.html finds.
type seen struct {
	Answer, FoundBlockers, Detail                                      string
	Tiles, Gone, Lanes, Moves, MoreMoves, FoundMoves, Linked, Injected int
	Overflows                                                          bool
}

func visit(t *testing.T, value any) (got seen) {
	t.Helper()
	program, page := need.Program(t, "chromium"), shown(t, "html", value, Style{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/":
			http.ServeFile(w, r, "testdata/visit.html")
		case "/page":
			_, _ = io.WriteString(w, page)
		case "/favicon.ico":
		default:
			t.Errorf("the page loaded %s", r.URL)
		}
	}))
	defer server.Close()
	chromium := func(args ...string) []byte {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
		defer cancel()
		out, err := exec.CommandContext(ctx, program, append([]string{
			"--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--no-proxy-server",
			"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir=" + t.TempDir(),
		}, args...)...).Output()
		if err != nil {
			t.Fatalf("chromium: %v", err)
		}
		return out
	}
	if *screenshots != "" {
		chromium("--window-size=1200,2000", "--screenshot="+filepath.Join(*screenshots, filepath.Base(t.Name())+".png"), server.URL+"/page")
	}
	dom := chromium("--dump-dom", server.URL)
	found := regexp.MustCompile(`<pre id="seen">(.+)</pre>`).FindSubmatch(dom)
	if found == nil || json.Unmarshal([]byte(html.UnescapeString(string(found[1]))), &got) != nil {
		t.Fatalf("nothing was seen: %s", dom)
	}
	return got
}

func TestPageInChromium(t *testing.T) {
	for name, c := range map[string]struct {
		value any
		want  seen
	}{
		"large-plan": {samplePlan(625), seen{
			Answer: "Remove 625 and replace 625 of 5,000 nodes", Detail: "shop/api-0 → " + nodeName(2), FoundBlockers: "1,250 of 5,625",
			Tiles: 2 * 5625, Gone: 3 * 625, Moves: 100, MoreMoves: 200, FoundMoves: 1, Linked: 1,
		}},
		"run": {sampleRun(2), seen{
			Answer: "Removed 2 nodes, replaced 1 node, failed on 1 node, moved 5 pods", Detail: "its VM is gone", FoundBlockers: "4 of 18",
			Tiles: 36, Gone: 5, Lanes: 9, Moves: 5, MoreMoves: 5, FoundMoves: 1, Linked: 1,
		}},
		"hostile-run": {hostile(sampleRun(1)), seen{
			Answer: "</script><img id=injected", Detail: "shop/api-0</script><img id=injected", FoundBlockers: "2 of 9",
			Tiles: 18, Gone: 2, Lanes: 4, Moves: 2, MoreMoves: 2, FoundMoves: 1, Linked: 1,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			got := visit(t, c.value)
			if strings.Contains(got.Answer, c.want.Answer) && strings.Contains(got.Detail, c.want.Detail) {
				got.Answer, got.Detail = c.want.Answer, c.want.Detail
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestOnlyPlansAndRunsHaveAPage(t *testing.T) {
	if err := Write(io.Discard, "html", sampleOverview(), Style{}); !errors.Is(err, ErrNoPage) {
		t.Errorf("got %v", err)
	}
}
