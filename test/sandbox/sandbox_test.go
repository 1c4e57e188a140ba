package sandbox

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-optimizer/node-optimizer/cluster"
)

var box *Sandbox

func TestMain(m *testing.M) { Main(m, &box, Options{}) }

func pods(t *testing.T, name string) []corev1.Pod {
	t.Helper()
	found, err := box.Pods(t.Context(), "shop", name)
	Must(t, err)
	return found
}

func awaitPods(t *testing.T, name string, count int, each func(*corev1.Pod) bool) {
	t.Helper()
	Eventually(t, func() error {
		found := pods(t, name)
		if len(found) != count || slices.ContainsFunc(found, func(pod corev1.Pod) bool { return !each(&pod) }) {
			return fmt.Errorf("the pods of %s are %v", name, found)
		}
		return nil
	})
}

func deletePod(t *testing.T, name string) {
	t.Helper()
	Must(t, box.Client.CoreV1().Pods("shop").Delete(t.Context(), name, metav1.DeleteOptions{}))
}

func TestOnPlacesTheFirstPods(t *testing.T) {
	box.Setup(t, Node("a", "4", "8Gi"), Node("b", "4", "8Gi"),
		Deployment("shop", "web", 3, On("b"), NeverReady()), StatefulSet("shop", "db", 2, On("b")))
	placed := func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "b" && metav1.GetControllerOf(pod) != nil }
	awaitPods(t, "web", 3, placed)
	awaitPods(t, "db", 2, placed)
	set, err := box.Client.AppsV1().StatefulSets("shop").Get(t.Context(), "db", metav1.GetOptions{})
	Must(t, err)
	if set.Status.UpdatedReplicas != 2 {
		t.Errorf("the StatefulSet would roll its pods: %+v", set.Status)
	}
}

func TestAnnotationsSteerPods(t *testing.T) {
	box.Setup(t, Node("a", "4", "8Gi"), Pod("shop", "sick", NeverReady()), Pod("shop", "stuck", StuckTerminating()),
		Job("shop", "short", RunFor(100*time.Millisecond)))
	awaitPods(t, "stuck", 1, cluster.PodReady)
	deletePod(t, "stuck")
	awaitPods(t, "short", 1, func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodSucceeded })
	awaitPods(t, "sick", 1, func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning && !cluster.PodReady(pod) })
	Must(t, box.AnnotatePod(t.Context(), "shop", "sick", AnnotationNotReady, ""))
	awaitPods(t, "sick", 1, cluster.PodReady)
	if len(pods(t, "stuck")) != 1 {
		t.Error("the stuck pod has gone")
	}
	Must(t, box.AnnotatePod(t.Context(), "shop", "stuck", AnnotationStuck, ""))
	awaitPods(t, "stuck", 0, nil)
}

func TestAnnotationsSteerNodes(t *testing.T) {
	box.Setup(t, Node("a", "4", "8Gi"))
	for _, value := range []string{"true", ""} {
		Must(t, box.AnnotateNode(t.Context(), "a", AnnotationNotReady, value))
		Eventually(t, func() error {
			node, err := box.Client.CoreV1().Nodes().Get(t.Context(), "a", metav1.GetOptions{})
			if err == nil && cluster.NodeReady(node) != (value == "") {
				return errors.New("the node's condition has not followed")
			}
			return err
		})
	}
}

func TestMonitorSeesGapsAndBreaches(t *testing.T) {
	const delay = 500 * time.Millisecond
	box.Setup(t, Node("a", "4", "8Gi"), Node("b", "4", "8Gi"),
		Deployment("shop", "single", 1, On("a"), StartDelay(delay)),
		Deployment("shop", "pair", 2, NodeSelector(corev1.LabelHostname, "a")), MinAvailable("shop", "pair", "2"),
		Deployment("shop", "calm", 2, On("a")), Pod("shop", "lost", On("b")))
	awaitPods(t, "lost", 1, cluster.PodReady)
	monitor, err := box.Monitor(t.Context(), "shop")
	Must(t, err)
	deletePod(t, pods(t, "single")[0].Name)
	deletePod(t, pods(t, "pair")[0].Name)
	awaitPods(t, "single", 1, cluster.PodReady)
	Must(t, box.Client.CoreV1().Nodes().Delete(t.Context(), "b", metav1.DeleteOptions{}))
	report, err := monitor.Stop(t.Context())
	Must(t, err)

	for name, lowest := range map[string]int{"single": 0, "pair": 1, "calm": 2, "lost": 0} {
		if got := report.Workloads["shop/"+name].Lowest; got != lowest {
			t.Errorf("%s had %d Ready pods at its lowest, want %d", name, got, lowest)
		}
	}
	if report.Workloads["shop/single"].Gap <= 0 || report.Workloads["shop/pair"].Gap != 0 {
		t.Errorf("wrong gaps: %v", report.Err())
	}
	if len(report.Breaches) != 1 || report.Breaches[0].Budget != "shop/pair" {
		t.Errorf("breaches are %v, want one of shop/pair", report.Breaches)
	}
}

func TestAccountIsConfined(t *testing.T) {
	account, err := box.Account()
	Must(t, err)
	if _, err := account.Client.CoreV1().Secrets("").List(t.Context(), metav1.ListOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("listing Secrets gave %v, want a refusal", err)
	}
}
