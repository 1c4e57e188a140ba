package cluster

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
)

// AnnotationKuredLock is the reboot lock of kured, on its DaemonSet.
const AnnotationKuredLock = "weave.works/kured-node-lock"

// KuredHolder is one holder of kured's lock, as kured writes it.
type KuredHolder struct {
	NodeID   string          `json:"nodeID"`
	Metadata json.RawMessage `json:"metadata,omitempty"`
	Created  time.Time       `json:"created"`
	TTL      time.Duration   `json:"TTL"`
}

// KuredHolders returns those whose lock on the DaemonSet has not expired. kured
// writes one holder, or a list when it runs with a concurrency.
func KuredHolders(set *appsv1.DaemonSet, now time.Time) ([]KuredHolder, error) {
	text, locked := set.Annotations[AnnotationKuredLock]
	if !locked {
		return nil, nil
	}
	var lock struct {
		KuredHolder
		MaxOwners int
		Locks     []KuredHolder
	}
	if err := json.Unmarshal([]byte(text), &lock); err != nil {
		return nil, fmt.Errorf("read the annotation %s of DaemonSet %s: %w", AnnotationKuredLock, Key(set), err)
	}
	if len(lock.Locks) == 0 && lock.MaxOwners == 0 {
		lock.Locks = []KuredHolder{lock.KuredHolder}
	}
	return slices.DeleteFunc(lock.Locks, func(h KuredHolder) bool { return h.TTL > 0 && now.Sub(h.Created) >= h.TTL }), nil
}
