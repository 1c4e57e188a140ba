package cluster

import (
	"encoding/json"
	"errors"
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// Read reads a saved snapshot. Every error is the input's fault.
func Read(r io.Reader) (*Snapshot, error) {
	var list struct{ Items []json.RawMessage }
	if err := yaml.NewYAMLOrJSONDecoder(r, 4096).Decode(&list); err != nil {
		return nil, err
	}
	s := &Snapshot{}
	resources := s.resources(nil)
	var facts factsItem
	for _, item := range list.Items {
		var kind metav1.TypeMeta
		err := json.Unmarshal(item, &kind)
		if kind.Kind == factsKind {
			err = json.Unmarshal(item, &facts)
		}
		for _, resource := range resources {
			if resource.GroupVersionKind == kind.GroupVersionKind() {
				err = json.Unmarshal(item, resource.objects.add())
			}
		}
		if err != nil {
			return nil, err
		}
	}
	s.Facts, s.Absent = facts.Facts, facts.Absent
	for _, resource := range resources {
		_ = resource.objects.sort(func(_, _ apiObject) error { return nil })
		if facts.Kind == "" && resource.objects.len() == 0 {
			s.Absent = append(s.Absent, resource.Kind)
		}
	}
	if len(s.Nodes) == 0 {
		return nil, errors.New("the snapshot has no nodes")
	}
	return s, nil
}
