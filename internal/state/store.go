package state

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
)

const (
	stateKey  = "state.json"
	pausedKey = "paused"
)

var errUnreadable = errors.New("cannot be read")

// Store reads and writes the state ConfigMap.
type Store struct {
	Client kubernetes.Interface
}

// Load reads the state, which is empty before the first run.
func (s Store) Load(ctx context.Context) (*State, error) {
	configMap, err := s.get(ctx)
	if err != nil {
		return nil, fmt.Errorf("read ConfigMap %s/%s: %w", Namespace, ConfigMapName, err)
	}
	return decode(configMap)
}

// Open reads the state and signs it, so that no earlier run can write it again.
func (s Store) Open(ctx context.Context, writer string) (*State, error) {
	var state *State
	err := s.update(ctx, func(configMap *corev1.ConfigMap) (err error) {
		if state, err = decode(configMap); err != nil {
			return err
		}
		state.Writer = writer
		return encode(state, configMap)
	})
	return state, err
}

// Save writes a state that Open returned, and brings its Paused up to date.
func (s Store) Save(ctx context.Context, state *State) error {
	return s.update(ctx, func(configMap *corev1.ConfigMap) error {
		stored, err := decode(configMap)
		if err != nil {
			return err
		}
		if stored.Writer != state.Writer {
			return fmt.Errorf("%w: the journal now belongs to %q", ErrLeaseLost, stored.Writer)
		}
		state.Paused = stored.Paused
		return encode(state, configMap)
	})
}

// SetPaused pauses for a reason, or resumes if that is empty. It needs no Lease.
func (s Store) SetPaused(ctx context.Context, reason string) error {
	return s.update(ctx, func(configMap *corev1.ConfigMap) error {
		configMap.Data[pausedKey] = clip(reason)
		return nil
	})
}

func (s Store) get(ctx context.Context) (*corev1.ConfigMap, error) {
	configMap, err := s.Client.CoreV1().ConfigMaps(Namespace).Get(ctx, ConfigMapName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: ConfigMapName}}, nil
	}
	return configMap, err
}

// update applies a change under a version check. A change sets values and never
// adds to them, so repeating one whose reply was lost is harmless.
func (s Store) update(ctx context.Context, change func(*corev1.ConfigMap) error) error {
	configMaps := s.Client.CoreV1().ConfigMaps(Namespace)
	err := Retry(ctx, func() error {
		configMap, err := s.get(ctx)
		if err != nil {
			return err
		}
		if configMap.Data == nil {
			configMap.Data = map[string]string{}
		}
		if err := change(configMap); err != nil {
			return err
		}
		if configMap.ResourceVersion == "" {
			_, err = configMaps.Create(ctx, configMap, metav1.CreateOptions{})
		} else {
			_, err = configMaps.Update(ctx, configMap, metav1.UpdateOptions{})
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("write ConfigMap %s/%s: %w", Namespace, ConfigMapName, err)
	}
	return nil
}

func decode(configMap *corev1.ConfigMap) (*State, error) {
	state := New()
	if text, stored := configMap.Data[stateKey]; stored {
		state.Version = 0
		err := json.Unmarshal([]byte(text), state)
		if state.Version > formatVersion {
			return nil, fmt.Errorf("the journal %w: it has format %d, and this release knows %d; use a newer node-optimizer",
				errUnreadable, state.Version, formatVersion)
		}
		if err = errors.Join(err, state.validate()); err != nil {
			return nil, fmt.Errorf("the journal %w: %w; once no run is active, delete ConfigMap %s/%s and run \"undo\"",
				errUnreadable, err, Namespace, ConfigMapName)
		}
	}
	state.Paused = configMap.Data[pausedKey]
	return state, nil
}

func (s *State) validate() error {
	if s.Version < 1 || s.Nodes == nil || s.Pools == nil {
		return errors.New("it is not a state document")
	}
	for i, entry := range s.Journal {
		if entry == nil || entry.Node == "" || entry.Call == nil && entry.Phase != Draining && entry.Phase != Emptied {
			return fmt.Errorf("entry %d is incomplete", i+1)
		}
	}
	return nil
}

func encode(state *State, configMap *corev1.ConfigMap) error {
	text, err := json.Marshal(state)
	configMap.Data[stateKey] = string(text)
	return err
}

// Retry repeats, for a few seconds, a harmless request that failed in a way that may pass.
func Retry(ctx context.Context, request func() error) error {
	var last error
	backoff := wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2.5, Jitter: 0.2, Steps: 6}
	err := wait.ExponentialBackoffWithContext(ctx, backoff, func(context.Context) (bool, error) {
		last = request()
		return last == nil || isFinal(last), nil
	})
	if err != nil && last == nil {
		return context.Cause(ctx)
	}
	return last
}

func isFinal(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || apierrors.IsInvalid(err) ||
		errors.Is(err, ErrLeaseLost) || errors.Is(err, errUnreadable)
}
