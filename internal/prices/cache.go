package prices

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/node-optimizer/node-optimizer/cluster"
)

const (
	cacheVersion = 1

	onDemandLife = 7 * 24 * time.Hour
	spotLife     = 6 * time.Hour
	// longestLife is how long a price is used while it cannot be refreshed.
	longestLife = 30 * 24 * time.Hour

	refreshTimeout = time.Minute
)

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

// Load takes the newest entries from copies of a cache in JSON. One that is empty or broken is passed over.
func (c *Cache) Load(copies ...[]byte) error {
	for _, text := range copies {
		var saved Cache
		err := json.Unmarshal(text, &saved)
		if saved.Version > cacheVersion {
			return fmt.Errorf("the price cache has version %d, which is newer than this program; it is left alone", saved.Version)
		}
		if err != nil {
			continue
		}
		c.Version = cacheVersion
		for _, entry := range saved.Entries {
			if known := c.entry(entry.Kind); known == nil {
				c.Entries = append(c.Entries, entry)
			} else if entry.Fetched.After(known.Fetched) {
				*known = entry
			}
		}
	}
	return nil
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
