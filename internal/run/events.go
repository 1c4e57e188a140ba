package run

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/node-optimizer/node-optimizer/internal/state"
)

const eventTimeout = 5 * time.Second

// recorder sends Events in the background. client-go's own drops those that are still queued at exit.
type recorder struct {
	ctx     context.Context
	client  kubernetes.Interface
	log     logrus.FieldLogger
	sending errgroup.Group
}

func startRecorder(ctx context.Context, client kubernetes.Interface, log logrus.FieldLogger) *recorder {
	return &recorder{ctx: ctx, client: client, log: log}
}

func (r *recorder) onNode(entry *state.Entry, warning bool, reason, message string) {
	r.send(corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: entry.Node, UID: entry.UID}, warning, reason, message)
}

func (r *recorder) send(object corev1.ObjectReference, warning bool, reason, message string) {
	now := metav1.Now()
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: object.Name + "-"},
		InvolvedObject: object, Type: corev1.EventTypeNormal, Reason: reason, Message: fmt.Sprintf("%.1000s", message),
		Source: corev1.EventSource{Component: "node-optimizer"}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
	if warning {
		event.Type = corev1.EventTypeWarning
	}
	r.sending.Go(func() error {
		ctx, cancel := context.WithTimeout(r.ctx, eventTimeout)
		defer cancel()
		_, err := r.client.CoreV1().Events(cmp.Or(object.Namespace, metav1.NamespaceDefault)).Create(ctx, event, metav1.CreateOptions{})
		return err
	})
}

// flush waits until every Event is sent. One that is lost fails no run.
func (r *recorder) flush() {
	if err := r.sending.Wait(); err != nil {
		r.log.WithError(err).Warn("an Event was not sent")
	}
}
