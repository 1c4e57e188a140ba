package cli

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/providers"
)

type cloudSettings struct{}

func (s cloudSettings) connect(context.Context, []*corev1.Node) (providers.Provider, error) {
	return nil, nil
}

func (s cloudSettings) permissions(context.Context, []*corev1.Node) ([]providers.Permission, error) {
	return nil, nil
}

// addPrices adds prices and their warnings to snapshot.Facts. cache is the stored price cache, to be
// refreshed in place; it is nil for a saved snapshot, which needs no network. Its only error is a usageError.
func (a *app) addPrices(context.Context, *cluster.Snapshot, *json.RawMessage) error { return nil }
