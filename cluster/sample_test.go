package cluster_test

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/node-optimizer/node-optimizer/cluster"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// The sample is a List as kubectl prints it. All that must not be kept says SECRET.
var (
	sampleYAML = string(must(os.ReadFile("testdata/kubectl.yaml")))
	sampleJSON = string(must(yaml.YAMLToJSON([]byte(sampleYAML))))
)

type object = map[string]any

// sampleItems returns fresh copies: a Node, a Pod, and four more.
func sampleItems() []object {
	var list struct{ Items []object }
	must(0, json.Unmarshal([]byte(sampleJSON), &list))
	return list.Items
}

func asJSON(value any) string { return string(must(json.MarshalIndent(value, "", "    "))) }
func asYAML(value any) string { return string(must(yaml.Marshal(value))) }

func listOf[T any](items ...T) object {
	return object{"apiVersion": "v1", "kind": "List", "items": items}
}

func each(items []object, write func(any) string, separator string) string {
	var parts []string
	for _, item := range items {
		parts = append(parts, write(item))
	}
	return strings.Join(parts, separator)
}

func read(t testing.TB, text string) *cluster.Snapshot {
	t.Helper()
	s, err := cluster.Read(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func saved(t testing.TB, s *cluster.Snapshot) string {
	t.Helper()
	var out bytes.Buffer
	if err := s.Write(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}
