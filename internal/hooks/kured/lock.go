package kured

import (
	"encoding/json"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/node-optimizer/node-optimizer/cluster"
)

// lock has both of kured's formats, so that kured sees our lock however it is set up.
type lock struct {
	cluster.KuredHolder
	MaxOwners int                   `json:"maxOwners"`
	Locks     []cluster.KuredHolder `json:"locks"`
}

// lockPatch sets the holders, unless the DaemonSet has changed since it was read.
func lockPatch(set *appsv1.DaemonSet, all []cluster.KuredHolder) ([]byte, error) {
	var annotation any
	if len(all) > 0 {
		text, err := json.Marshal(lock{all[0], len(all), all})
		if err != nil {
			return nil, err
		}
		annotation = string(text)
	}
	return json.Marshal(map[string]any{"metadata": map[string]any{
		"resourceVersion": set.ResourceVersion,
		"annotations":     map[string]any{cluster.AnnotationKuredLock: annotation},
	}})
}
