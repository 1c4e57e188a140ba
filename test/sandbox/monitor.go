package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
)

// Change is one version of a pod, node or budget, as a watch delivered it.
type Change struct {
	// Revision orders the changes of all kinds, since one etcd stores them.
	Revision int64
	At       time.Time
	Object   metav1.Object
	Deleted  bool
	// Initial is true of the state in which the Monitor found the object.
	Initial bool
}

// Monitor records every change of pods, nodes and budgets.
type Monitor struct {
	sources []*cache.ListWatch
	stop    context.CancelFunc

	mutex   sync.Mutex
	changes []Change
	latest  map[types.UID]Change
}

// Monitor starts to watch one namespace, or all if it is empty, until Stop or the end of ctx.
func (s *Sandbox) Monitor(ctx context.Context, namespace string) (*Monitor, error) {
	ctx, stop := context.WithCancel(ctx)
	m := &Monitor{stop: stop, latest: map[types.UID]Change{}, sources: []*cache.ListWatch{
		cache.NewListWatchFromClient(s.Client.CoreV1().RESTClient(), "nodes", "", fields.Everything()),
		cache.NewListWatchFromClient(s.Client.CoreV1().RESTClient(), "pods", namespace, fields.Everything()),
		cache.NewListWatchFromClient(s.Client.PolicyV1().RESTClient(), "poddisruptionbudgets", namespace, fields.Everything()),
	}}
	for _, source := range m.sources {
		if err := m.follow(ctx, source); err != nil {
			stop()
			return nil, err
		}
	}
	return m, nil
}

func (m *Monitor) follow(ctx context.Context, source *cache.ListWatch) error {
	objects, version, err := list(ctx, source)
	if err != nil {
		return err
	}
	for _, object := range objects {
		m.record(Change{Object: object, Initial: true})
	}
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, version, source)
	if err != nil {
		return err
	}
	go func() {
		for event := range watcher.ResultChan() {
			if object, ok := event.Object.(metav1.Object); ok {
				m.record(Change{Object: object, Deleted: event.Type == watch.Deleted})
			}
		}
	}()
	return nil
}

func list(ctx context.Context, source *cache.ListWatch) (objects []metav1.Object, version string, err error) {
	all, err := source.ListWithContext(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, "", err
	}
	err = apimeta.EachListItem(all, func(item runtime.Object) error {
		objects = append(objects, item.(metav1.Object))
		return nil
	})
	return objects, all.(metav1.ListInterface).GetResourceVersion(), err
}

func revision(object metav1.Object) int64 {
	number, _ := strconv.ParseInt(object.GetResourceVersion(), 10, 64)
	return number
}

func (m *Monitor) record(change Change) {
	change.Revision, change.At = revision(change.Object), time.Now()
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.changes = append(m.changes, change)
	if change.Deleted {
		delete(m.latest, change.Object.GetUID())
	} else {
		m.latest[change.Object.GetUID()] = change
	}
}

// Stop waits until the watches have caught up with the cluster, ends them, and tells what they saw.
func (m *Monitor) Stop(ctx context.Context) (*Report, error) {
	defer m.stop()
	if err := Until(ctx, func() error { return m.caughtUp(ctx) }); err != nil {
		return nil, err
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	changes := slices.Clone(m.changes)
	order := func(change Change) int64 {
		if change.Initial {
			return 0
		}
		return change.Revision
	}
	slices.SortStableFunc(changes, func(a, b Change) int { return cmp.Compare(order(a), order(b)) })
	return replay(changes, time.Now()), nil
}

func (m *Monitor) caughtUp(ctx context.Context) error {
	var live []metav1.Object
	for _, source := range m.sources {
		objects, _, err := list(ctx, source)
		if err != nil {
			return err
		}
		live = append(live, objects...)
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for _, object := range live {
		if m.latest[object.GetUID()].Revision < revision(object) {
			return fmt.Errorf("the watch lags behind on %s", object.GetName())
		}
	}
	if len(live) != len(m.latest) {
		return fmt.Errorf("the watch knows %d objects of %d", len(m.latest), len(live))
	}
	return nil
}
