package providers_test

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/internal/prices"
	"github.com/node-optimizer/node-optimizer/test/fakecloud"
)

func (w *world) listPrices() ([]cluster.Price, []string) {
	snapshot := &cluster.Snapshot{Facts: cluster.Facts{Cloud: w.Observe()}}
	return prices.Find(w.Context(), snapshot, nil, &prices.Cache{}, w.priceList(), time.Now())
}

func TestListPricesComeFromTheCloud(t *testing.T) {
	run(t, bothClouds, func(w *world) {
		machineTypes := []string{"c5.2xlarge", "r6i.large"}
		if w.gke() {
			machineTypes = []string{"n1-highmem-8", "n2d-highcpu-16"}
		}
		w.AddPool(fakecloud.PoolSpec{Name: "spot", Size: 1, MachineType: machineTypes[0], Capacity: cluster.Spot})
		w.AddPool(fakecloud.PoolSpec{Name: "empty", MachineType: machineTypes[1]})
		found, warnings := w.listPrices()
		for _, p := range w.Observe().Pools {
			if !slices.ContainsFunc(found, func(price cluster.Price) bool {
				return price.MachineType == p.MachineType && price.Capacity == p.Capacity && strings.HasPrefix(w.Zones()[0], price.Location) &&
					math.Abs(price.Hourly-fakecloud.Hourly(p.MachineType, p.Capacity)) < 1e-6 && price.Currency == "USD"
			}) {
				w.Errorf("pool %s has no right price in %+v; warnings: %q", p.Name, found, warnings)
			}
		}
	})
}

func TestATypeThatTheCatalogueLacksHasNoPrice(t *testing.T) {
	run(t, []variant{onGKE}, func(w *world) {
		w.AddPool(fakecloud.PoolSpec{Name: "new", Size: 1, MachineType: "z9-standard-4"})
		found, warnings := w.listPrices()
		if len(found) != 1 || len(warnings) != 1 || !strings.Contains(warnings[0], "z9-standard-4") {
			w.Errorf("got %+v and %q", found, warnings)
		}
	})
}

func TestAFailingPriceAPIIsOneWarning(t *testing.T) {
	run(t, bothClouds, func(w *world) {
		w.AddPool(fakecloud.PoolSpec{Name: "other", MachineType: "n2-standard-8"})
		before := len(w.Calls())
		w.Inject(fakecloud.Fault{Kind: fakecloud.Denied, Times: -1})
		found, warnings := w.listPrices()
		if calls := len(w.Calls()) - before; len(found) > 0 || len(warnings) != 1 || calls != 1 {
			w.Errorf("got %+v and %q in %d calls", found, warnings, calls)
		}
	})
}
