package cli

import (
	"context"
	"net/url"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/providers"
	"github.com/node-optimizer/node-optimizer/providers/eks"
	"github.com/node-optimizer/node-optimizer/providers/gke"
)

type cloudSettings struct {
	Provider       string        `oneof:"gke|eks|none" desc:"The cloud: gke, eks or none; otherwise from the nodes' provider ids"`
	Project        string        `legacy:"PROJECT_ID" desc:"Google Cloud project of the cluster; otherwise from the nodes"`
	Location       string        `legacy:"CLUSTER_LOCATION" desc:"Region or zone of the cluster; otherwise from the nodes and their VMs"`
	Cluster        string        `legacy:"CLUSTER_NAME" desc:"The cluster's name in its cloud; otherwise from the nodes' VMs"`
	CloudTimeout   time.Duration `default:"30s" desc:"Deadline of one request to the cloud"`
	GoogleEndpoint string        `desc:"Base URL for all of Google's APIs; an http:// one is sent no credentials"`
	AWSEndpoint    string        `desc:"Base URL for all of AWS's APIs; otherwise as the AWS SDK finds them"`
	Prices         string        `desc:"CSV or YAML file of your own prices, which come before list prices"`
	ListPrices     bool          `default:"true" desc:"Fetch list prices from the cloud's price APIs"`
	PriceCache     string        `desc:"File that keeps list prices between plans, or off; otherwise in your cache folder"`
}

func (s cloudSettings) check() error {
	if s.CloudTimeout == 0 {
		return usagef("--cloud-timeout must be more than 0: every wait has a deadline")
	}
	for _, setting := range [][2]string{{"google-endpoint", s.GoogleEndpoint}, {"aws-endpoint", s.AWSEndpoint}} {
		endpoint, err := url.Parse(setting[1])
		if setting[1] != "" && (err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https") {
			return usagef("--%s must be a URL such as https://proxy.example.com", setting[0])
		}
	}
	return nil
}

// providerName goes by the nodes' provider ids, leaving aside those of no known cloud.
func (s cloudSettings) providerName(nodes []*corev1.Node) (string, error) {
	if err := s.check(); err != nil || s.Provider != "" {
		return s.Provider, err
	}
	name := cluster.ProviderNone
	for _, node := range nodes {
		switch own := cluster.ProviderOf(node); {
		case own == cluster.ProviderNone:
		case name != cluster.ProviderNone && name != own:
			return "", usagef("the cluster has nodes on both Google Cloud and AWS; choose one with --provider")
		default:
			name = own
		}
	}
	return name, nil
}

// connect returns nil for provider none.
func (s cloudSettings) connect(ctx context.Context, nodes []*corev1.Node) (providers.Provider, error) {
	name, err := s.providerName(nodes)
	switch {
	case err != nil || name == cluster.ProviderNone:
		return nil, err
	case name == cluster.ProviderGKE:
		return gke.New(ctx, s.gke(nodes))
	}
	return eks.New(ctx, s.eks(nodes))
}

func (s cloudSettings) permissions(ctx context.Context, nodes []*corev1.Node) ([]providers.Permission, error) {
	name, err := s.providerName(nodes)
	switch {
	case err != nil || name == cluster.ProviderNone:
		return nil, err
	case name == cluster.ProviderGKE:
		return gke.Permissions(ctx, s.gke(nodes))
	}
	return eks.Permissions(ctx, s.eks(nodes))
}

func (s cloudSettings) gke(nodes []*corev1.Node) gke.Config {
	return gke.Config{
		Project: s.Project, Location: s.Location, Cluster: s.Cluster,
		ProviderIDs: providerIDs(nodes), Endpoint: s.GoogleEndpoint, Timeout: s.CloudTimeout,
	}
}

func (s cloudSettings) eks(nodes []*corev1.Node) eks.Config {
	return eks.Config{Region: s.Location, Cluster: s.Cluster, ProviderIDs: providerIDs(nodes), Endpoint: s.AWSEndpoint, Timeout: s.CloudTimeout}
}

// providerIDs puts Ready nodes first, since discovery asks only about the first few VMs.
func providerIDs(nodes []*corev1.Node) []string {
	var ready, others []string
	for _, node := range nodes {
		if cluster.NodeReady(node) {
			ready = append(ready, node.Spec.ProviderID)
		} else {
			others = append(others, node.Spec.ProviderID)
		}
	}
	return append(ready, others...)
}
