package scale

import (
	"context"
	"io"
	"strconv"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	k8stesting "k8s.io/client-go/testing"

	"github.com/node-optimizer/node-optimizer/internal/scale/probe"
)

const (
	namespace = "work"
	anyProbe  = "\nredis: {hosts: [cache], list_keys: [jobs]}"
)

var (
	defaults       = Settings{Namespace: namespace, TimeZone: "UTC", MaxStep: 1, MaxReadingAge: 20 * time.Minute}
	deploymentKind = appsv1.SchemeGroupVersion.WithResource("deployments")
)

// world is a namespace, a clock and a load, all in memory. Version checks and
// real probes are tested in test/scale.
type world struct {
	t      *testing.T
	client *fake.Clientset
	now    time.Time
	// read answers for every probe, given the Deployment's name.
	read func(ctx context.Context, name string) (float64, error)
	// slowPods keeps new replicas from becoming available.
	slowPods bool
}

func newWorld(t *testing.T, replicas int32, entries map[string]string) *world {
	t.Helper()
	w := &world{t: t, client: fake.NewSimpleClientset(), now: time.Date(2030, 3, 4, 12, 0, 0, 0, time.UTC)}
	w.add(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: ConfigName, Namespace: namespace}, Data: entries})
	for name := range entries {
		w.add(&appsv1.Deployment{
			ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: namespace},
			Spec:       appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}},
		})
		w.set(name, replicas, replicas)
	}
	w.client.PrependReactor("update", "deployments", func(action k8stesting.Action) (bool, runtime.Object, error) {
		if action.GetSubresource() != "scale" {
			t.Errorf("wrote a Deployment, and not its scale")
		}
		scale := action.(k8stesting.UpdateAction).GetObject().(*autoscalingv1.Scale)
		available := scale.Spec.Replicas
		if w.slowPods {
			available = min(available, w.deployment(scale.Name).Status.AvailableReplicas)
		}
		w.set(scale.Name, scale.Spec.Replicas, available)
		return true, scale, nil
	})
	return w
}

func (w *world) add(object runtime.Object) {
	w.t.Helper()
	if err := w.client.Tracker().Add(object); err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) deployment(name string) *appsv1.Deployment {
	object, err := w.client.Tracker().Get(deploymentKind, namespace, name)
	if err != nil {
		panic(err)
	}
	return object.(*appsv1.Deployment)
}

func (w *world) replicas(name string) int32 { return *w.deployment(name).Spec.Replicas }

func (w *world) set(name string, replicas, available int32) {
	deployment := w.deployment(name)
	deployment.Spec.Replicas = &replicas
	deployment.Status = appsv1.DeploymentStatus{Replicas: replicas, AvailableReplicas: available}
	if err := w.client.Tracker().Update(deploymentKind, deployment, namespace); err != nil {
		panic(err)
	}
}

// load makes every probe answer the number, or fail if it is none.
func (w *world) load(reading string) {
	w.read = func(context.Context, string) (float64, error) { return strconv.ParseFloat(reading, 64) }
}

func (w *world) scaler(settings Settings) *Scaler {
	log := logrus.New()
	log.SetOutput(io.Discard)
	scaler := New(w.client, log, settings)
	scaler.now = func() time.Time { return w.now }
	scaler.read = func(ctx context.Context, _ probe.Probe, target probe.Target) (float64, error) {
		return w.read(ctx, target.Deployment.Name)
	}
	return scaler
}

func (w *world) pass(scaler *Scaler) []Decision {
	w.t.Helper()
	result, err := scaler.Pass(w.t.Context())
	if err != nil {
		w.t.Fatal(err)
	}
	return result.Decisions
}

// tick lets a minute go by, and runs a new scaler on the reading.
func (w *world) tick(reading string) Decision {
	w.t.Helper()
	w.now = w.now.Add(time.Minute)
	w.load(reading)
	return w.pass(w.scaler(defaults))[0]
}

func (w *world) events() []corev1.Event {
	w.t.Helper()
	events, err := w.client.CoreV1().Events(namespace).List(w.t.Context(), metav1.ListOptions{})
	if err != nil {
		w.t.Fatal(err)
	}
	return events.Items
}
