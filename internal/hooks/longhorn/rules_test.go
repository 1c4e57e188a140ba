package longhorn

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

// fixture has nodes a, b and c with one disk of 100 bytes each, and volumes v
// and w of 40 bytes with replicas on a and b.
func fixture(t *testing.T) *storage {
	s := &storage{nodes: map[string]*node{}, volumes: map[string]*volume{}, held: map[string][]*volume{}, settings: map[string]string{}}
	for _, name := range []string{"a", "b", "c"} {
		s.nodes[name] = &node{meta: meta{Name: name}}
		merge(t, s.nodes[name], `{"spec": {"allowScheduling": true, "disks": {"d": {"allowScheduling": true}}},
			"status": {"diskStatus": {"d": {"storageMaximum": 100, "storageAvailable": 100}}}}`)
	}
	for _, name := range []string{"v", "w"} {
		for _, on := range []string{"a", "b"} {
			r := &replica{}
			merge(t, r, fmt.Sprintf(`{"spec": {"nodeID": %q, "healthyAt": "then", "active": true}}`, on))
			v := s.place(name, on)
			v.replicas = append(v.replicas, r)
		}
		merge(t, s.volumes[name], `{"spec": {"size": "40", "numberOfReplicas": 2}, "status": {"state": "attached"}}`)
	}
	return s
}

func merge(t *testing.T, into any, text string) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), into); err != nil {
		t.Fatal(err)
	}
}

func TestRules(t *testing.T) {
	const down = `{"status": {"conditions": [{"type": "Ready", "status": "False"}]}}`
	const failed = `{"spec": {"failedAt": "now"}}`
	remaining := func(s *storage, name string) string { return s.remaining(name, map[string]int{"v": 2}) }
	type edits = map[string]string
	for name, c := range map[string]struct {
		rule  func(*storage, string) string
		edits edits
		want  string
	}{
		"a spare node":       {(*storage).immovable, nil, ""},
		"strict-local":       {(*storage).immovable, edits{"v": `{"spec": {"dataLocality": "strict-local"}}`}, "volume v is strict-local"},
		"spare is down":      {(*storage).immovable, edits{"c": down}, "(1 down, cordoned or closed to replicas, 1 with a replica already)"},
		"soft anti-affinity": {(*storage).immovable, edits{"c": down, "replica-soft-anti-affinity": "true"}, ""},
		"volume overrides it": {(*storage).immovable,
			edits{"c": down, "replica-soft-anti-affinity": "true", "w": `{"spec": {"replicaSoftAntiAffinity": "disabled"}}`}, "volume w has no node"},
		"hard zones":         {(*storage).immovable, edits{"replica-zone-soft-anti-affinity": "false"}, "1 in a zone with a replica"},
		"node tags":          {(*storage).immovable, edits{"v": `{"spec": {"nodeSelector": ["ssd"]}}`}, "2 with other tags"},
		"disk tags":          {(*storage).immovable, edits{"v": `{"spec": {"diskSelector": ["ssd"]}}`}, "without a fitting disk"},
		"room is spent once": {(*storage).immovable, edits{"storage-over-provisioning-percentage": "70"}, "volume w has no node"},
		"disk too full":      {(*storage).immovable, edits{"v": `{"status": {"actualSize": 80}}`}, "volume v has no node"},
		"surplus replica": {(*storage).immovable,
			edits{"c": down, "v": `{"spec": {"numberOfReplicas": 1}}`, "w": `{"spec": {"numberOfReplicas": 1}}`}, ""},

		"dead, replicas failed":    {(*storage).stranded, edits{"v0": failed, "w0": failed}, ""},
		"dead, volume detached":    {(*storage).stranded, edits{"v0": failed}, "volume w counts on a replica"},
		"dead, with the only data": {(*storage).stranded, edits{"v0": failed, "v1": failed}, "volume v has no healthy replica"},

		"a second copy":   {(*storage).lastCopies, nil, ""},
		"its twin failed": {(*storage).lastCopies, edits{"v1": failed}, "volume v has its only healthy replica"},
		"its twin's down": {(*storage).lastCopies, edits{"b": down}, "volume v has its only healthy replica"},
		"allowed, in use": {(*storage).lastCopies, edits{"v1": failed, "node-drain-policy": "always-allow"}, "only healthy replica"},
		"allowed, at rest": {(*storage).lastCopies,
			edits{"v1": failed, "node-drain-policy": "always-allow", "v": `{"status": {"state": "detached"}}`}, ""},

		"not moved yet": {remaining, nil, "volume v is still on the node"},
		"moved":         {remaining, edits{"empty": "", "v0": `{"spec": {"nodeID": "c"}}`}, ""},
		"not rebuilt":   {remaining, edits{"empty": "", "v0": `{"spec": {"nodeID": "c", "healthyAt": ""}}`}, "volume v has 1 of its 2 healthy replicas"},
		"backing image": {remaining, edits{"empty": "", "a": `{"status": {"diskStatus": {"d": {"scheduledBackingImage": {"i": 1}}}}}`}, "backing images"},
	} {
		s := fixture(t)
		for key, edit := range c.edits {
			switch {
			case key == "empty":
				delete(s.held, "a")
			case s.nodes[key] != nil:
				merge(t, s.nodes[key], edit)
			case s.volumes[key] != nil:
				merge(t, s.volumes[key], edit)
			case len(key) == 2:
				merge(t, s.volumes[key[:1]].replicas[key[1]-'0'], edit)
			default:
				s.settings[key] = edit
			}
		}
		if got := c.rule(s, "a"); (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
