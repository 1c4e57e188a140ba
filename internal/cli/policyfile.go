package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/node-optimizer/node-optimizer/optimizer"
)

const (
	policyFileVersion = "1"
	maxPolicyFileSize = 1 << 20
)

// readPools gives the policy of each pool in the policy file: these settings, with the pool's own on top.
func (s policySettings) readPools() (map[string]optimizer.PoolPolicy, error) {
	document, err := readOneDocument(s.Policy)
	if err != nil {
		return nil, err
	}
	top, err := entriesOf(document, []string{"version", "pools"}, nil)
	if err != nil {
		return nil, err
	}
	if version := top["version"]; version != nil && version.Value != policyFileVersion {
		return nil, fmt.Errorf("line %d: this node-optimizer reads version %s, not %q: upgrade it, or mend the version",
			version.Line, policyFileVersion, version.Value)
	}
	pools, err := mappingOf(top["pools"])
	if err != nil {
		return nil, err
	}
	policies := map[string]optimizer.PoolPolicy{}
	for _, name := range slices.Sorted(maps.Keys(pools)) {
		if policies[name], err = s.overridden(new(pools[name])); err != nil {
			return nil, fmt.Errorf("pool %q: %w", name, err)
		}
	}
	return policies, nil
}

// readOneDocument refuses an empty file, which may have lost the overrides that protect a pool.
func readOneDocument(name string) (*yaml.Node, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, maxPolicyFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxPolicyFileSize {
		return nil, errors.New("it is larger than 1 MiB: is this the right file?")
	}
	var found *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && found == nil:
			return nil, errors.New("it is empty: write `pools: {}` if no pool is to differ")
		case errors.Is(err, io.EOF):
			return found, nil
		case err != nil:
			return nil, err
		case document.Content[0].ShortTag() == "!!null":
		case found != nil:
			return nil, fmt.Errorf("line %d: a second document begins: put all pools in one", document.Line)
		default:
			found = document.Content[0]
		}
	}
}

// overridden parses a pool's settings as the flags of the same names.
func (s policySettings) overridden(pool *yaml.Node) (optimizer.PoolPolicy, error) {
	scratch := &cobra.Command{}
	declare(scratch, &s)
	var keys, others []string
	scratch.Flags().VisitAll(func(flag *pflag.Flag) {
		if tag, _ := settingTag(flag); tag.Get("pool") != "" {
			keys = append(keys, flag.Name)
		} else {
			others = append(others, flag.Name)
		}
	})
	entries, err := entriesOf(pool, keys, others)
	if err != nil {
		return optimizer.PoolPolicy{}, err
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		text, err := flagText(entries[key])
		if err == nil {
			err = scratch.Flags().Lookup(key).Value.Set(text)
		}
		if err != nil {
			return optimizer.PoolPolicy{}, fmt.Errorf("line %d: invalid value %q for %s: %w", entries[key].Line, text, key, err)
		}
	}
	var bad problems
	policy := s.poolPolicy(&bad)
	return policy, errors.Join(bad...)
}

// flagText writes a value or a list of values as on the command line.
func flagText(value *yaml.Node) (string, error) {
	var one string
	var many []string
	switch {
	case value.ShortTag() == "!!null":
		return "", errors.New("give it a value, or leave the key out")
	case value.Decode(&one) == nil:
		return one, nil
	case value.Decode(&many) == nil:
		return strings.Join(many, ","), nil
	}
	return "", errors.New("use a plain value or a list of them")
}

func mappingOf(node *yaml.Node) (map[string]yaml.Node, error) {
	var entries map[string]yaml.Node
	if node == nil {
		return nil, nil
	}
	if tag := node.ShortTag(); tag != "!!map" && tag != "!!null" {
		return nil, fmt.Errorf("line %d: expected keys with values, as in `pools: {batch: {max-age: 168h}}`", node.Line)
	}
	err := node.Decode(&entries)
	return entries, err
}

// entriesOf reads a mapping whose keys may be written as max-age, maxAge or MAX_AGE.
func entriesOf(node *yaml.Node, keys, notHere []string) (map[string]*yaml.Node, error) {
	written, err := mappingOf(node)
	if err != nil {
		return nil, err
	}
	plain := strings.NewReplacer("-", "", "_", "")
	entries := map[string]*yaml.Node{}
	for _, name := range slices.Sorted(maps.Keys(written)) {
		value := written[name]
		same := func(key string) bool { return strings.EqualFold(plain.Replace(key), plain.Replace(name)) }
		i := slices.IndexFunc(keys, same)
		switch {
		case i < 0 && slices.ContainsFunc(notHere, same):
			return nil, fmt.Errorf("line %d: %q cannot differ by pool, so set it as a flag; %s", value.Line, name, suggestKey(name, keys))
		case i < 0:
			return nil, fmt.Errorf("line %d: unknown key %q; %s", value.Line, name, suggestKey(name, keys))
		case entries[keys[i]] != nil:
			return nil, fmt.Errorf("line %d: %s is set twice: keep one", value.Line, keys[i])
		}
		entries[keys[i]] = &value
	}
	return entries, nil
}

// suggestKey borrows the matching by which cobra suggests commands.
func suggestKey(typed string, keys []string) string {
	matcher := &cobra.Command{SuggestionsMinimumDistance: 3}
	for _, key := range keys {
		matcher.AddCommand(&cobra.Command{Use: key, SuggestFor: strings.Split(key, "-"), Run: func(*cobra.Command, []string) {}})
	}
	typed = strings.ReplaceAll(wordStart.ReplaceAllString(typed, "$1$3-$2$4"), "_", "-")
	if near := slices.Compact(matcher.SuggestionsFor(typed)); len(near) > 0 {
		return "did you mean " + strings.Join(near, " or ") + "?"
	}
	return "the keys here are " + strings.Join(keys, ", ")
}
