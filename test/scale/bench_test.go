package scale

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/node-optimizer/node-optimizer/internal/scale"
	"github.com/node-optimizer/node-optimizer/test/sandbox"
)

// BenchmarkPass times the whole process on the real API server. Every probe
// takes 2 s, and in the last case every Deployment also takes a step.
func BenchmarkPass(b *testing.B) {
	for _, size := range []struct{ deployments, steps int }{{1, 0}, {500, 0}, {500, 500}} {
		b.Run(fmt.Sprintf("deployments=%d/steps=%d", size.deployments, size.steps), func(b *testing.B) {
			prometheus := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				time.Sleep(2 * time.Second)
				fmt.Fprintf(w, `{"status": "success", "data": {"resultType": "scalar", "result": [1, "%d"]}}`, min(size.steps, 1))
			}))
			defer prometheus.Close()
			entries := map[string]string{}
			var deployments []runtime.Object
			for i := range size.deployments {
				name := fmt.Sprint("worker-", i)
				entries[name] = "threshold: 1\nprometheus: {query: jobs, url: " + prometheus.URL + "}"
				deployments = append(deployments, sandbox.Deployment("default", name, 0))
			}
			must(sandbox.Binary())
			must(box.Account())
			b.ResetTimer()
			for range b.N {
				b.StopTimer()
				env := standalone(b, entries, deployments...)
				b.StartTimer()
				if result, outcome := scaleOnce(b, env); outcome.ExitCode != 0 || result.Count(scale.Up) != size.steps {
					b.Fatalf("%d steps: %s", result.Count(scale.Up), outcome.Stderr)
				}
			}
		})
	}
}
