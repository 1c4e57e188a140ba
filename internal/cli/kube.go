package cli

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // The kubeconfig auth providers that kubectl has.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/node-optimizer/node-optimizer/internal/state"
)

type kubeSettings struct {
	Kubeconfig         string        `desc:"Path of the kubeconfig; otherwise as kubectl finds it, or the pod's service account"`
	Context            string        `desc:"Context of the kubeconfig to use"`
	UseLocalKubeConfig bool          `legacy:"USE_LOCAL_KUBE_CONFIG" desc:"Use .kube/config in the home folder, whatever KUBECONFIG says"`
	RequestTimeout     time.Duration `default:"30s" desc:"How long the API server may take to start answering a request"`
}

func (s kubeSettings) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = s.Kubeconfig
	if s.Kubeconfig == "" && s.UseLocalKubeConfig {
		rules.ExplicitPath = clientcmd.RecommendedHomeFile
	}
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: s.Context})
}

// connect returns a client, and the configuration for making others.
func (s kubeSettings) connect() (kubernetes.Interface, *rest.Config, error) {
	if s.RequestTimeout == 0 {
		return nil, nil, usagef("--request-timeout must be more than 0")
	}
	config, err := s.loader().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, nil, usagef("no cluster is configured: set KUBECONFIG or --kubeconfig, or plan from a file with --snapshot")
	} else if err != nil {
		return nil, nil, usagef("cannot use the kubeconfig: %w; check --kubeconfig and --context", err)
	}
	config.UserAgent = "node-optimizer/" + buildVersion()
	// A drain of a full node needs a few requests for each pod at once.
	config.QPS, config.Burst = 200, 400
	config.Wrap(state.Fence)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return impatient{next, s.RequestTimeout} })
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, nil, usagef("cannot use the kubeconfig: %w", err)
	}
	return client, config, nil
}

// impatient bounds the wait for a reply's headers. rest.Config.Timeout would cut watches short too.
type impatient struct {
	next  http.RoundTripper
	limit time.Duration
}

func (t impatient) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	timer := time.AfterFunc(t.limit, func() { cancel(fmt.Errorf("no answer within %s (--request-timeout)", t.limit)) })
	defer timer.Stop()
	return t.next.RoundTrip(request.WithContext(ctx))
}

// completeNodes offers the names of the cluster's nodes to the shell.
func (a *app) completeNodes(cmd *cobra.Command, given []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if applyEnvironment(cmd.Flags()) != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	client, _, err := a.kube.connect()
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), 5*time.Second)
	defer cancel()
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	var names []string
	for i := range nodes.Items {
		if name := nodes.Items[i].Name; strings.HasPrefix(name, prefix) && !slices.Contains(given, name) {
			names = append(names, name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
