package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/node-optimizer/node-optimizer/test/sandbox"
)

// refuses checks that a command fails with one message, and has written nothing.
func (s *scene) refuses(code int, args []string, parts ...string) {
	s.Helper()
	e := s.exits(code, args...)
	s.says(e.Stderr, parts...)
	if lines := strings.Count(e.Stderr, "\n"); lines != 1 || e.Stdout != "" || s.state().Writer != "" {
		s.Errorf("%v: stdout %q, state written by %q, stderr:\n%s", args, e.Stdout, s.state().Writer, e.Stderr)
	}
}

func (s *scene) kubeconfig(change func(*rest.Config)) string {
	config := rest.CopyConfig(box.Config)
	change(config)
	path := filepath.Join(s.TempDir(), "kubeconfig")
	s.must(sandbox.WriteKubeconfig(path, config))
	return path
}

func TestBadInputChangesNothing(t *testing.T) {
	s := newScene(t, poolOf("gke", 3)).withSpare()
	for _, args := range [][]string{{"drain", "typo"}, {"remove", "typo"}, {"replace", s.nodes[0], "typo"}, {"run", "--node", "typo"}, {"plan", "--node", "typo"}} {
		s.refuses(2, args, "no such node: typo", "kubectl get nodes")
	}
	s.refuses(2, []string{"run", "--utilization-threshold", "50"}, "utilization-threshold")
	s.refuses(2, []string{"run", "--context", "typo"}, "typo", "--context")
	s.refuses(2, []string{"run", "--prices", "typo.csv"}, "typo.csv")

	free, err := sandbox.FreeAddresses(1)
	s.must(err)
	s.refuses(1, []string{"run", "--kubeconfig", s.kubeconfig(func(c *rest.Config) { c.Host = "https://" + free[0] })}, free[0], "cannot be reached")
	s.refuses(1, []string{"run", "--kubeconfig", s.kubeconfig(func(c *rest.Config) { c.BearerToken = "stale" })}, "log in again")
	s.cloudIs(3)
	s.clean()
}

func TestMissingCloudAccess(t *testing.T) {
	for provider, permission := range map[string]string{"gke": "container.clusters.get", "eks": "autoscaling:DescribeAutoScalingGroups"} {
		t.Run(provider, func(t *testing.T) {
			s := newScene(t, poolOf(provider, 3)).withSpare()
			s.exits(0, "check")
			s.cloud.Deny(permission)
			s.refuses(1, []string{"run"}, permission)
			s.says(s.exits(1, "check").Stderr, permission)

			// An https endpoint is sent credentials, and there are none.
			s.env = append(s.env, "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=",
				"NODEOPT_GOOGLE_ENDPOINT="+box.Config.Host, "GOOGLE_APPLICATION_CREDENTIALS="+filepath.Join(t.TempDir(), "none.json"))
			s.refuses(1, []string{"remove", s.nodes[0]}, "credentials")
			if plan := s.exits(0, "plan").run; len(plan.Actions) != 1 || !slices.ContainsFunc(plan.Warnings, func(w string) bool { return strings.Contains(w, "credentials") }) {
				t.Errorf("actions %v, warnings %q", plan.Actions, plan.Warnings)
			}
		})
	}
}

func TestADeniedCloudWriteIsFoundBeforeTheDrain(t *testing.T) {
	s := newScene(t, poolOf("gke", 3)).withSpare()
	s.cloud.Deny("compute.instanceGroupManagers.update")
	denied := s.exits(1, "run")
	s.outcomes(denied)
	s.says(denied.Stderr, "compute.instanceGroupManagers.update")
}

func TestReadOnlyAccessPlansButDoesNotAct(t *testing.T) {
	s := newScene(t, poolOf("gke", 3)).withSpare()
	ctx, name := t.Context(), metav1.ObjectMeta{Name: "viewer", Namespace: "default"}
	s.must(box.Create(ctx, &corev1.ServiceAccount{ObjectMeta: name}, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "viewer"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "node-optimizer-read"},
		Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Name: "viewer", Namespace: "default"}},
	}))
	token, err := box.Client.CoreV1().ServiceAccounts("default").CreateToken(ctx, "viewer", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	s.must(err)
	s.env = append(s.env, "KUBECONFIG="+s.kubeconfig(func(c *rest.Config) { c.BearerToken = token.Status.Token }))

	if plan := s.exits(0, "plan").run; len(plan.Actions) != 1 {
		t.Errorf("actions %v", plan.Actions)
	}
	s.refuses(1, []string{"run"}, "node-optimizer-state", "node-optimizer check")
	s.says(s.exits(1, "check").Stderr, "create pods/eviction", "patch nodes", "update leases.coordination.k8s.io node-optimizer in kube-system")
	s.clean()
}
