package kured

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
)

const lockAnnotation = "weave.works/kured-node-lock"

type holder struct {
	NodeID   string          `json:"nodeID"`
	Metadata json.RawMessage `json:"metadata,omitempty"`
	Created  time.Time       `json:"created"`
	TTL      time.Duration   `json:"TTL"`
}

// lock has both of kured's formats: one holder, or a list when it runs with a
// concurrency. We write both, so that kured sees our lock however it is set up.
type lock struct {
	*holder
	MaxOwners int      `json:"maxOwners"`
	Locks     []holder `json:"locks"`
}

// holders returns those whose lock on the DaemonSet has not expired.
func holders(set *appsv1.DaemonSet) ([]holder, error) {
	text, locked := set.Annotations[lockAnnotation]
	if !locked {
		return nil, nil
	}
	value := lock{holder: &holder{}}
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		return nil, fmt.Errorf("read the annotation %s of DaemonSet %s/%s: %w", lockAnnotation, set.Namespace, set.Name, err)
	}
	if len(value.Locks) == 0 && value.MaxOwners == 0 {
		value.Locks = []holder{*value.holder}
	}
	return slices.DeleteFunc(value.Locks, func(h holder) bool { return h.TTL > 0 && time.Since(h.Created) >= h.TTL }), nil
}

// lockPatch sets the holders, unless the DaemonSet has changed since it was read.
func lockPatch(set *appsv1.DaemonSet, all []holder) ([]byte, error) {
	var annotation any
	if len(all) > 0 {
		text, err := json.Marshal(lock{&all[0], len(all), all})
		if err != nil {
			return nil, err
		}
		annotation = string(text)
	}
	return json.Marshal(map[string]any{"metadata": map[string]any{
		"resourceVersion": set.ResourceVersion,
		"annotations":     map[string]any{lockAnnotation: annotation},
	}})
}
