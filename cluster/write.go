package cluster

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	factsGroup   = "node-optimizer.io"
	factsVersion = "v1"
	factsKind    = "Facts"
)

// factsItem is the one item of a saved snapshot that is not a Kubernetes object.
type factsItem struct {
	metav1.TypeMeta
	Absent []string `json:"absent,omitempty"`
	Facts
}

// Write saves the snapshot as a v1 List in JSON, one item a line.
func (s *Snapshot) Write(w io.Writer) error {
	facts, err := json.Marshal(factsItem{
		TypeMeta: metav1.TypeMeta{APIVersion: factsGroup + "/" + factsVersion, Kind: factsKind},
		Absent:   s.Absent,
		Facts:    s.Facts,
	})
	if err != nil {
		return fmt.Errorf("encode the snapshot's facts: %w", err)
	}
	out := bufio.NewWriter(w) // It remembers the first error for Flush.
	_, _ = fmt.Fprintf(out, "{\"apiVersion\":\"v1\",\"kind\":\"List\",\"items\":[\n%s", facts)
	for _, resource := range s.resources(nil) {
		for i := range resource.objects.len() {
			object := resource.objects.at(i).DeepCopyObject()
			object.GetObjectKind().SetGroupVersionKind(resource.GroupVersionKind)
			item, err := json.Marshal(object)
			if err != nil {
				return fmt.Errorf("encode a %s: %w", resource.Kind, err)
			}
			_, _ = fmt.Fprintf(out, ",\n%s", item)
		}
	}
	_, _ = out.WriteString("\n]}\n")
	return out.Flush()
}
