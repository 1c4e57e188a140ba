package cluster

import (
	"context"
	"io"

	"k8s.io/client-go/kubernetes"
)

// Observe reads a live cluster with a fixed number of paged lists.
func Observe(ctx context.Context, client kubernetes.Interface) (*Snapshot, error) { panic("pending") }

// Read reads a saved snapshot. Every error is the input's fault.
func Read(r io.Reader) (*Snapshot, error) { panic("pending") }

// Write saves the snapshot as a v1 List in JSON.
func (s *Snapshot) Write(w io.Writer) error { panic("pending") }
