// Package prices finds what VMs cost: from a user's file, or from a cloud's
// price list through a cache. A price that it cannot find stays unknown.
package prices

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/node-optimizer/node-optimizer/cluster"
)

const (
	cacheVersion = 1
	// listCurrency is that of the clouds' price lists, and of a file that names none.
	listCurrency = "USD"

	onDemandLife = 7 * 24 * time.Hour
	spotLife     = 6 * time.Hour
	// longestLife is how long a price is used while it cannot be refreshed.
	longestLife = 30 * 24 * time.Hour

	requestTimeout = 15 * time.Second
	refreshTimeout = time.Minute
)

// Kind is a kind of VM that has one list price, or for AWS Spot one per zone.
type Kind struct {
	MachineType string           `json:"machineType"`
	Capacity    cluster.Capacity `json:"capacity"`
	Region      string           `json:"region"`
}

// Want is a kind of VM that the cluster has or could have, with one place where it does.
type Want struct {
	Kind
	Zone string
}

// List asks a cloud. The result has every kind that it got an answer for, even
// if that was "no price", and may be partial after an error.
type List func(context.Context, []Want) (map[Kind][]cluster.Price, error)

// Cache holds list prices between runs. Its zero value is empty.
type Cache struct {
	Version int     `json:"version,omitempty"`
	Entries []Entry `json:"entries,omitempty"`
}

// Entry is a cloud's answer about one kind of VM.
type Entry struct {
	Kind
	Fetched time.Time       `json:"fetched"`
	Prices  []cluster.Price `json:"prices,omitempty"`
}

// Find prices the snapshot's VMs: by the user's own prices where they apply, else
// by list prices from the cache, which it refreshes in place unless list is nil.
func Find(ctx context.Context, snapshot *cluster.Snapshot, own []cluster.Price, cache *Cache, list List, now time.Time) ([]cluster.Price, []string) {
	wants := slices.DeleteFunc(wantsOf(snapshot), func(want Want) bool {
		return has(own, want.Kind, "") || has(own, want.Kind, want.Region)
	})
	if len(wants) == 0 {
		return own, nil
	}
	if len(own) > 0 && own[0].Currency != listCurrency {
		if wants = unpriced(wants, own); len(wants) == 0 {
			return own, nil
		}
		return own, []string{fmt.Sprintf("the price file has no price for %s; list prices are in %s, and are not mixed with its %s", describe(wants), listCurrency, own[0].Currency)}
	}
	var warnings []string
	if cache.Version > cacheVersion {
		warnings = append(warnings, fmt.Sprintf("the price cache has version %d, which is newer than this program; it is not used", cache.Version))
		cache = &Cache{}
	}
	var err error
	if list != nil {
		if err = cache.refresh(ctx, wants, list, now); err != nil {
			warnings = append(warnings, fmt.Sprintf("cannot fetch list prices: %v; see docs/prices.md, or give your own with --prices FILE", err))
		}
	}
	found := slices.Clone(own)
	for _, want := range wants {
		if entry := cache.entry(want.Kind); entry != nil && now.Sub(entry.Fetched) < longestLife {
			for _, price := range entry.Prices {
				if !has(own, want.Kind, price.Location) {
					price.Source += " of " + entry.Fetched.Format(time.DateOnly)
					found = append(found, price)
				}
			}
		}
	}
	if missing := unpriced(wants, found); len(missing) > 0 && err == nil && (list != nil || len(own) > 0) {
		warnings = append(warnings, fmt.Sprintf("no price is known for %s; give one with --prices FILE", describe(missing)))
	}
	return found, warnings
}

// has reports whether there is a price for every pool at exactly this location.
func has(prices []cluster.Price, kind Kind, location string) bool {
	return slices.ContainsFunc(prices, func(price cluster.Price) bool {
		return price.MachineType == kind.MachineType && price.Capacity == kind.Capacity && price.Location == location && price.Pool == ""
	})
}

// unpriced returns the wants for which there is no price in any part of their region.
func unpriced(wants []Want, prices []cluster.Price) []Want {
	return slices.DeleteFunc(slices.Clone(wants), func(want Want) bool {
		return slices.ContainsFunc(prices, func(price cluster.Price) bool {
			return price.MachineType == want.MachineType && price.Capacity == want.Capacity &&
				(price.Location == "" || strings.HasPrefix(price.Location, want.Region))
		})
	})
}

func describe(wants []Want) string {
	const shown = 5
	var names []string
	for _, want := range wants[:min(len(wants), shown)] {
		names = append(names, fmt.Sprintf("%s %s", want.Capacity, want.MachineType))
	}
	if len(wants) > shown {
		names = append(names, fmt.Sprintf("%d more", len(wants)-shown))
	}
	return strings.Join(names, ", ")
}

func (c *Cache) entry(kind Kind) *Entry {
	if i := slices.IndexFunc(c.Entries, func(entry Entry) bool { return entry.Kind == kind }); i >= 0 {
		return &c.Entries[i]
	}
	return nil
}

func (c *Cache) refresh(ctx context.Context, wants []Want, list List, now time.Time) error {
	due := slices.DeleteFunc(slices.Clone(wants), func(want Want) bool {
		life := spotLife
		if want.Capacity == cluster.OnDemand {
			life = onDemandLife
		}
		entry := c.entry(want.Kind)
		return entry != nil && now.Sub(entry.Fetched).Abs() < life
	})
	if len(due) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	answers, err := list(ctx, due)
	c.Version = cacheVersion
	c.Entries = slices.DeleteFunc(c.Entries, func(entry Entry) bool {
		_, answered := answers[entry.Kind]
		return answered || now.Sub(entry.Fetched) >= longestLife
	})
	for _, want := range due {
		if prices, answered := answers[want.Kind]; answered {
			c.Entries = append(c.Entries, Entry{Kind: want.Kind, Fetched: now.UTC().Truncate(time.Second), Prices: prices})
		}
	}
	return err
}

// wantsOf lists, sorted, the kinds of the nodes and of the VMs that the pools would add.
func wantsOf(snapshot *cluster.Snapshot) []Want {
	zones := map[Kind]string{}
	add := func(machineType string, capacity cluster.Capacity, region, zone string) {
		if machineType != "" && capacity != "" {
			zones[Kind{machineType, capacity, cmp.Or(regionOf(zone), region)}] = zone
		}
	}
	known := map[string]bool{}
	if cloud := snapshot.Facts.Cloud; cloud != nil {
		for _, pool := range cloud.Pools {
			for _, group := range pool.Groups {
				for _, zone := range group.Zones {
					add(pool.MachineType, pool.Capacity, "", zone)
				}
				for _, vm := range group.VMs {
					add(vm.MachineType, vm.Capacity, "", vm.Zone)
					known[vm.ProviderID] = true
				}
			}
		}
	}
	for _, node := range snapshot.Nodes {
		if !known[node.Spec.ProviderID] {
			add(cluster.MachineTypeOf(node), cluster.CapacityOf(node), cluster.RegionOf(node), cluster.ZoneOf(node))
		}
	}
	var wants []Want
	for kind, zone := range zones {
		wants = append(wants, Want{kind, zone})
	}
	slices.SortFunc(wants, func(a, b Want) int {
		return cmp.Or(cmp.Compare(a.MachineType, b.MachineType), cmp.Compare(a.Capacity, b.Capacity), cmp.Compare(a.Region, b.Region))
	})
	return wants
}

// regionOf drops the letter of a zone such as us-central1-a or us-east-1a; any other zone gives "".
func regionOf(zone string) string {
	if match := zonePattern.FindStringSubmatch(zone); match != nil {
		return match[1]
	}
	return ""
}

var zonePattern = regexp.MustCompile(`^([a-z]+(?:-[a-z]+)+-?\d+)-?[a-z]$`)

func listed(kind Kind, location string, hourly float64, source string) cluster.Price {
	return cluster.Price{
		MachineType: kind.MachineType, Capacity: kind.Capacity, Location: location, Hourly: hourly, Currency: listCurrency, Source: source,
	}
}
