package scale

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	k8stesting "k8s.io/client-go/testing"

	"github.com/node-optimizer/node-optimizer/cluster"
)

const plain = "threshold: 10" + anyProbe

func TestTroubleIsReportedByNameAndHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1, map[string]string{"bad": "nonsense", "gone": plain, "good": plain, "hangs": plain, "owned": plain})
		if err := w.client.Tracker().Delete(deploymentKind, namespace, "gone"); err != nil {
			t.Fatal(err)
		}
		w.add(&autoscalingv2.HorizontalPodAutoscaler{
			ObjectMeta: metav1.ObjectMeta{Name: "keda", Namespace: namespace},
			Spec:       autoscalingv2.HorizontalPodAutoscalerSpec{ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{Kind: "Deployment", Name: "owned"}},
		})
		w.read = func(_ context.Context, name string) (float64, error) {
			if name != "hangs" {
				return 90, nil
			}
			time.Sleep(time.Second)
			if w.replicas("good") != 2 {
				t.Error("a good entry waits for a dead probe")
			}
			return 0, errors.New("timed out")
		}
		var got []string
		for _, d := range w.pass(w.scaler(defaults)) {
			got = append(got, fmt.Sprint(d.Deployment, " ", d.Action, " ", d.Reason))
		}
		want := "bad failed bad-entry, gone failed no-deployment, good up limit, hangs failed probe-failed, owned failed owned-by-hpa"
		if got := strings.Join(got, ", "); got != want || w.replicas("owned") != 1 {
			t.Errorf("got %s\nwant %s", got, want)
		}
	})
}

func TestAllProbesRunAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		entries := map[string]string{}
		for i := range 500 {
			entries[fmt.Sprint("worker-", i)] = plain
		}
		w := newWorld(t, 1, entries)
		var started sync.WaitGroup
		started.Add(len(entries))
		w.read = func(context.Context, string) (float64, error) {
			started.Done()
			started.Wait()
			return 10, nil
		}
		w.pass(w.scaler(defaults))
		if calls := len(w.client.Actions()); calls != 8 {
			t.Errorf("a pass with no step made %d calls", calls)
		}
	})
}

func TestLeavesADrainAlone(t *testing.T) {
	w := newWorld(t, 2, map[string]string{"a-claimed": plain, "b-released": plain, "c-cordoned": plain})
	marked := func(key string) map[string]string { return map[string]string{key: "x"} }
	pod := func(app, node string, annotations map[string]string) {
		w.add(&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: app, Namespace: namespace, Labels: map[string]string{"app": app}, Annotations: annotations},
			Spec:       corev1.PodSpec{NodeName: node},
		})
	}
	w.add(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "ours", Annotations: marked(cluster.AnnotationClaim)}})
	w.add(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "theirs"}})
	pod("a-claimed", "ours", nil)
	pod("b-released", "theirs", marked(cluster.AnnotationReleased))
	pod("c-cordoned", "theirs", nil)
	w.load("1")
	if got := w.pass(w.scaler(defaults)); got[0].Reason != Draining || got[1].Reason != Draining || got[2].Action != Down {
		t.Errorf("%+v", got)
	}
}

func TestEventsAreForStepsAndNewFailures(t *testing.T) {
	w := newWorld(t, 1, map[string]string{"worker": "cooldown_period: 0\n" + plain, "z-quiet": "enable_events: false\n" + plain})
	for reading := range strings.FieldsSeq("10 20 30 30 x x 20") {
		w.tick(reading)
	}
	var got []string
	for _, event := range w.events() {
		got = append(got, event.InvolvedObject.Name+" "+event.Type+" "+event.Reason)
	}
	want := "worker Normal ScaledUp, worker Warning ScaledUp, worker Warning ScalingFailed, worker Normal ScaledDown"
	if got := strings.Join(got, ", "); got != want || !strings.HasSuffix(w.events()[1].Message, "readings [10 20 30]") {
		t.Errorf("got %s\nwant %s\n%s", got, want, w.events()[1].Message)
	}
}

func TestDryRunWritesNothingYetKeepsCount(t *testing.T) {
	w := newWorld(t, 1, map[string]string{"worker": plain})
	settings := defaults
	settings.DryRun = true
	scaler := w.scaler(settings)
	w.load("0")
	for range 4 {
		w.pass(scaler)
	}
	if d := w.pass(scaler)[0]; d.Action != Down || d.To != 0 {
		t.Errorf("the fifth zero gave %+v", d)
	}
	for _, action := range w.client.Actions() {
		if verb := action.GetVerb(); verb != "get" && verb != "list" {
			t.Errorf("a dry run did %s %s", verb, action.GetResource().Resource)
		}
	}
}

func TestAnEditStartsTheReadingsAfresh(t *testing.T) {
	w := newWorld(t, 1, map[string]string{"worker": plain})
	for range 4 {
		w.tick("0")
	}
	edited := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: ConfigName}, Data: map[string]string{"worker": "threshold: 10\nsqs: {queues: [other]}"}}
	if _, err := w.client.CoreV1().ConfigMaps(namespace).Update(t.Context(), edited, metav1.UpdateOptions{}); err != nil {
		t.Fatal(err)
	}
	if d := w.tick("0"); d.Reason != AwaitingZeros || len(d.Readings) != 1 {
		t.Errorf("%+v", d)
	}
}

func TestFailedWrites(t *testing.T) {
	kind := deploymentKind.GroupResource()
	for name, test := range map[string]struct {
		verb, resource string
		err            error
		reason         Reason
		next           Action
	}{
		"no step without a stored cooldown": {"create", "configmaps", apierrors.NewInternalError(errors.New("etcd")), WriteFailed, Up},
		"a refused step owes no cooldown":   {"update", "deployments", apierrors.NewForbidden(kind, "worker", errors.New("no")), WriteFailed, Up},
		"nor does one that was overtaken":   {"update", "deployments", apierrors.NewConflict(kind, "worker", errors.New("stale")), Overtaken, Up},
		"a step that may have landed does":  {"update", "deployments", context.DeadlineExceeded, WriteFailed, Hold},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, map[string]string{"worker": plain})
			failing := true
			w.client.PrependReactor(test.verb, test.resource, func(k8stesting.Action) (bool, runtime.Object, error) { return failing, nil, test.err })
			if d := w.tick("90"); d.Reason != test.reason || d.To != 1 || w.replicas("worker") != 1 {
				t.Errorf("while it fails: %+v", d)
			}
			failing = false
			if d := w.tick("90"); d.Action != test.next {
				t.Errorf("afterwards: %+v", d)
			}
		})
	}
}

func TestRefusesRecordsThatItCannotRead(t *testing.T) {
	for stored, want := range map[string]string{
		`{"version": 2, "deployments": []}`: "use a newer node-optimizer",
		`{"version": 1, "deploy`:            "is damaged",
		`{}`:                                "is damaged",
	} {
		w := newWorld(t, 1, map[string]string{"worker": plain})
		w.add(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: memoryName, Namespace: namespace}, Data: map[string]string{memoryKey: stored}})
		if _, err := w.scaler(defaults).Pass(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", stored, err, want)
		}
	}
}

func TestAStopIsNoFailedProbe(t *testing.T) {
	w := newWorld(t, 1, map[string]string{"worker": plain})
	w.tick("0")
	ctx, stop := context.WithCancel(t.Context())
	w.read = func(ctx context.Context, _ string) (float64, error) { stop(); return 0, ctx.Err() }
	if result, err := w.scaler(defaults).Pass(ctx); !errors.Is(err, context.Canceled) || len(result.Decisions) != 0 {
		t.Errorf("%+v, %v", result, err)
	}
	if d := w.tick("0"); len(d.Readings) != 2 {
		t.Errorf("afterwards: %+v", d)
	}
}
