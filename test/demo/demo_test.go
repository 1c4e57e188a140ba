package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/test/fakecloud"
	"github.com/node-optimizer/node-optimizer/test/sandbox"
)

var box *sandbox.Sandbox

func TestMain(m *testing.M) { sandbox.Main(m, &box, sandbox.Options{}) }

func TestDemoShrinksAndReplacesWithoutAGap(t *testing.T) {
	for _, provider := range []string{cluster.ProviderGKE, cluster.ProviderEKS} {
		t.Run(provider, func(t *testing.T) {
			box.Setup(t)
			var out strings.Builder
			if err := withCluster(t.Context(), box, provider, &out, (*demo).play); err != nil {
				t.Fatalf("%v\n%s", err, &out)
			}
			for _, want := range []string{`Nodes before: 12`, `Nodes after: 10`, `shop/checkout +1 +1 +1 +0s`} {
				if !regexp.MustCompile(want).MatchString(out.String()) {
					t.Errorf("the output lacks %q:\n%s", want, &out)
				}
			}
		})
	}
}

func TestDemoFailsIfNoVMWasRemoved(t *testing.T) {
	if checkPools(fakecloud.New(fakecloud.Config{Provider: cluster.ProviderGKE, Pools: pools()})) == nil {
		t.Error("an untouched cloud passed")
	}
}
