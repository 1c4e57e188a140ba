package cli

import "github.com/node-optimizer/node-optimizer/optimizer"

type policySettings struct{}

func defaultPolicySettings() policySettings { return policySettings{} }

func (s policySettings) policy() (optimizer.Policy, error) { return optimizer.DefaultPolicy(), nil }
