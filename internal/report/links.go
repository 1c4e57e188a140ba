package report

import (
	"fmt"
	"net/url"
	"regexp"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/optimizer"
)

const googleConsole = "https://console.cloud.google.com/"

// A link is made only of parts that match these, so that cluster text cannot point it elsewhere.
var (
	googleVM  = regexp.MustCompile(`^gce://([a-z0-9.:-]+)/([a-z0-9-]+)/([a-z0-9-]+)$`)
	amazonVM  = regexp.MustCompile(`^aws:///([a-z]{2}(?:-[a-z]+)+-\d)[a-z0-9-]*/(i-[0-9a-f]+)$`)
	awsRegion = regexp.MustCompile(`^[a-z]{2}(-[a-z]+)+-\d$`)
)

// clusterLink is the cluster's page in its cloud's console, or empty.
func clusterLink(id optimizer.Identity) string {
	switch {
	case id.Name == "":
	case id.Provider == cluster.ProviderGKE && id.Project != "" && id.Location != "":
		return fmt.Sprintf("%skubernetes/clusters/details/%s/%s/nodes?project=%s", googleConsole,
			url.QueryEscape(id.Location), url.QueryEscape(id.Name), url.QueryEscape(id.Project))
	case id.Provider == cluster.ProviderEKS && awsRegion.MatchString(id.Location):
		return fmt.Sprintf("https://%s.console.aws.amazon.com/eks/home?region=%[1]s#/clusters/%s", id.Location, url.QueryEscape(id.Name))
	}
	return ""
}

// vmLink is the VM's page in its cloud's console, or empty.
func vmLink(providerID string) string {
	if m := googleVM.FindStringSubmatch(providerID); m != nil {
		return fmt.Sprintf("%scompute/instancesDetail/zones/%s/instances/%s?project=%s", googleConsole, m[2], m[3], m[1])
	}
	if m := amazonVM.FindStringSubmatch(providerID); m != nil {
		return fmt.Sprintf("https://%s.console.aws.amazon.com/ec2/home?region=%[1]s#InstanceDetails:instanceId=%s", m[1], m[2])
	}
	return ""
}
