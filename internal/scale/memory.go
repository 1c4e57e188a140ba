package scale

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
)

const (
	memoryName    = "node-optimizer-scale"
	memoryKey     = "state.json"
	formatVersion = 1
)

// memory is all that one pass hands to the next.
type memory struct {
	Version int               `json:"version"`
	Records map[string]record `json:"deployments"`
}

// record is the last check of one Deployment.
type record struct {
	Source   string    `json:"source"`
	Checked  time.Time `json:"checked"`
	Stepped  time.Time `json:"stepped,omitzero"`
	Readings []float64 `json:"readings,omitempty"`
	Failure  Reason    `json:"failure,omitempty"`
}

// recall reads the records, and the ConfigMap that holds them.
func (s *Scaler) recall(ctx context.Context) (map[string]record, *corev1.ConfigMap, error) {
	if s.rehearsed != nil {
		return s.rehearsed, nil, nil
	}
	configMap, err := s.client.CoreV1().ConfigMaps(s.Namespace).Get(ctx, memoryName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return map[string]record{}, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: memoryName}}, nil
	}
	if err != nil {
		return nil, nil, fmt.Errorf("read ConfigMap %s/%s: %w", s.Namespace, memoryName, err)
	}
	var stored memory
	err = json.Unmarshal([]byte(configMap.Data[memoryKey]), &stored)
	if stored.Version > formatVersion {
		return nil, nil, fmt.Errorf("ConfigMap %s/%s has format %d, and this release knows %d; use a newer node-optimizer",
			s.Namespace, memoryName, stored.Version, formatVersion)
	}
	if err != nil || stored.Version < 1 || stored.Records == nil {
		return nil, nil, fmt.Errorf("ConfigMap %s/%s is damaged; delete it, which only forgets readings and cooldowns", s.Namespace, memoryName)
	}
	return stored.Records, configMap, nil
}

// remember changes the records under a version check. If another scaler wrote
// first, the change is made again on what that one stored.
func (s *Scaler) remember(ctx context.Context, change func(map[string]record)) error {
	backoff := wait.Backoff{Duration: 20 * time.Millisecond, Factor: 1.5, Jitter: 1, Steps: 8}
	lostRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(backoff, lostRace, func() error {
		records, configMap, err := s.recall(ctx)
		if err != nil {
			return err
		}
		change(records)
		if s.DryRun {
			s.rehearsed = records
			return nil
		}
		text, err := json.Marshal(memory{Version: formatVersion, Records: records})
		if err != nil {
			return err
		}
		isNew := configMap.Data == nil
		configMap.Data = map[string]string{memoryKey: string(text)}
		if configMaps := s.client.CoreV1().ConfigMaps(s.Namespace); isNew {
			_, err = configMaps.Create(ctx, configMap, metav1.CreateOptions{})
		} else {
			_, err = configMaps.Update(ctx, configMap, metav1.UpdateOptions{})
		}
		if err != nil {
			return fmt.Errorf("write ConfigMap %s/%s: %w", s.Namespace, memoryName, err)
		}
		return nil
	})
}
