package etcd

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
)

const callTimeout = 10 * time.Second

type member struct {
	*etcdserverpb.Member
	// sick is nil if the member answered a read that needs a quorum.
	sick   error
	leader bool
}

func (m *member) String() string {
	if m.Name == "" {
		return fmt.Sprintf("%x", m.ID)
	}
	return m.Name
}

// membership is an etcd cluster at one moment.
type membership struct {
	clusterID uint64
	members   []*member
}

// call runs one short exchange with these endpoints only.
func (h *Hook) call(ctx context.Context, endpoints []string, do func(context.Context, *clientv3.Client) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	client, err := clientv3.New(clientv3.Config{Context: ctx, Endpoints: endpoints, TLS: h.TLS, Logger: zap.NewNop()})
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	err = do(ctx, client)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no answer from %s within %s", strings.Join(endpoints, ", "), callTimeout)
	}
	return err
}

// list takes the first linearizable answer of all endpoints. One client for
// all of them could settle on the member that has just been removed.
func (h *Hook) list(ctx context.Context) (*membership, error) {
	if len(h.Endpoints) == 0 {
		return nil, errors.New(notConfigured)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type answer struct {
		list *clientv3.MemberListResponse
		err  error
	}
	answers := make(chan answer, len(h.Endpoints))
	for _, endpoint := range h.Endpoints {
		go func() {
			var a answer
			a.err = h.call(ctx, []string{endpoint}, func(ctx context.Context, client *clientv3.Client) (err error) {
				a.list, err = client.MemberList(ctx)
				return err
			})
			answers <- a
		}()
	}
	var a answer
	for range h.Endpoints {
		if a = <-answers; a.err == nil {
			m := &membership{clusterID: a.list.Header.ClusterId}
			for _, one := range a.list.Members {
				m.members = append(m.members, &member{Member: one})
			}
			return m, nil
		}
	}
	return nil, fmt.Errorf("list etcd's members: %w; check --etcd-endpoints, the certificates, and that etcd has a quorum", a.err)
}

// examine asks each member itself how it is.
func (h *Hook) examine(ctx context.Context, m *membership) {
	var all sync.WaitGroup
	for _, one := range m.members {
		if one.IsLearner {
			continue
		}
		all.Go(func() { one.sick = h.probe(ctx, one) })
	}
	all.Wait()
}

func (h *Hook) probe(ctx context.Context, m *member) error {
	if len(m.ClientURLs) == 0 {
		return errors.New("it has never started")
	}
	return h.call(ctx, m.ClientURLs, func(ctx context.Context, client *clientv3.Client) error {
		status, err := etcdserverpb.NewMaintenanceClient(client.ActiveConnection()).Status(ctx, &etcdserverpb.StatusRequest{})
		switch {
		case err != nil:
			return err
		case status.Header.MemberId != m.ID:
			return fmt.Errorf("another member answers at %s", m.ClientURLs[0])
		case len(status.Errors) > 0:
			// Alarms and the lack of a leader both show here.
			return errors.New(strings.Join(status.Errors, ", "))
		}
		m.leader = status.Leader == m.ID
		// A denied read has passed the quorum too.
		if _, err := client.Get(ctx, "health"); !errors.Is(err, rpctypes.ErrPermissionDenied) {
			return err
		}
		return nil
	})
}

func (m *membership) byID(id uint64) *member {
	for _, one := range m.members {
		if one.ID == id {
			return one
		}
	}
	return nil
}

// on returns the members on the node: those of its name, or else those whose peer URL has its address.
func (m *membership) on(node *corev1.Node) []*member {
	var named, addressed []*member
	for _, one := range m.members {
		if one.Name == node.Name {
			named = append(named, one)
		}
		if slices.ContainsFunc(one.PeerURLs, func(peer string) bool { return pointsAt(peer, node) }) {
			addressed = append(addressed, one)
		}
	}
	if len(named) > 0 {
		return named
	}
	return addressed
}

func pointsAt(peerURL string, node *corev1.Node) bool {
	peer, err := url.Parse(peerURL)
	return err == nil && slices.ContainsFunc(node.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Address == peer.Hostname() })
}

// votersBut returns the voting members other than this one, which may be nil.
func (m *membership) votersBut(leaving *member) []*member {
	return slices.DeleteFunc(slices.Clone(m.members), func(one *member) bool { return one == leaving || one.IsLearner })
}
