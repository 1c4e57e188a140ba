package run

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-optimizer/node-optimizer/internal/state"
	"github.com/node-optimizer/node-optimizer/providers"
)

// Access is what check shows.
type Access struct {
	Version int     `json:"version"`
	Checks  []Grant `json:"checks"`
}

// Grant is one permission and whether we have it.
type Grant struct {
	// System is "cluster" or "cloud".
	System     string `json:"system"`
	Permission string `json:"permission"`
	// Status is "granted", "missing" or "untested".
	Status  string `json:"status"`
	Message string `json:"message,omitempty"`
}

// Need is a set of Kubernetes permissions. Verbs and Resources have spaces between them.
type Need struct {
	Verbs, Group, Resources, Namespace, Name string
	// Acting is true if a dry run does without it.
	Acting bool
}

var engineNeeds = []Need{
	{Verbs: "list", Resources: "nodes pods namespaces services resourcequotas persistentvolumeclaims persistentvolumes"},
	{Verbs: "list", Group: "apps", Resources: "deployments replicasets statefulsets daemonsets"},
	{Verbs: "list", Group: "batch", Resources: "jobs"},
	{Verbs: "list", Group: "policy", Resources: "poddisruptionbudgets"},
	{Verbs: "list", Group: "networking.k8s.io", Resources: "networkpolicies"},
	{Verbs: "list", Group: "storage.k8s.io", Resources: "storageclasses csinodes csidrivers volumeattachments"},
	{Verbs: "get", Resources: "configmaps", Namespace: state.Namespace, Name: state.ConfigMapName},
	{Acting: true, Verbs: "get watch patch", Resources: "nodes pods"},
	{Acting: true, Verbs: "delete", Resources: "nodes"},
	{Acting: true, Verbs: "create", Resources: "pods/eviction events"},
	{Acting: true, Verbs: "get watch", Group: "apps", Resources: "deployments replicasets statefulsets"},
	{Acting: true, Verbs: "watch", Group: "policy", Resources: "poddisruptionbudgets"},
	{Acting: true, Verbs: "list watch", Group: "discovery.k8s.io", Resources: "endpointslices"},
	{Acting: true, Verbs: "watch", Group: "storage.k8s.io", Resources: "volumeattachments"},
	{Acting: true, Verbs: "create update", Resources: "configmaps", Namespace: state.Namespace, Name: state.ConfigMapName},
	{Acting: true, Verbs: "get create update", Group: "coordination.k8s.io", Resources: "leases", Namespace: state.Namespace, Name: state.LeaseName},
}

// Check tests every permission that the settings call for, changing nothing.
func (r *Runner) Check(ctx context.Context, acting bool, cloud func(context.Context, []*corev1.Node) ([]providers.Permission, error)) (*Access, error) {
	access, err := r.checkCluster(ctx, func(need Need) bool { return acting || !need.Acting })
	if err != nil {
		return nil, Explain(err)
	}
	nodes, err := r.newSession(Job{}).listNodes(ctx)
	var permissions []providers.Permission
	if err == nil {
		permissions, err = cloud(ctx, nodes)
	}
	if err != nil {
		permissions = append(permissions, providers.Permission{Name: "access", Err: err})
	}
	for _, permission := range permissions {
		grant := Grant{System: "cloud", Permission: permission.Name, Status: "granted"}
		if permission.Err != nil {
			grant.Status, grant.Message = "missing", permission.Err.Error()
		} else if permission.Untested {
			grant.Status = "untested"
		}
		access.Checks = append(access.Checks, grant)
	}
	return access, nil
}

func (r *Runner) checkCluster(ctx context.Context, wanted func(Need) bool) (*Access, error) {
	var asks []authorizationv1.ResourceAttributes
	for _, need := range slices.DeleteFunc(slices.Concat(engineNeeds, r.Needs), func(need Need) bool { return !wanted(need) }) {
		for resource := range strings.FieldsSeq(need.Resources) {
			for verb := range strings.FieldsSeq(need.Verbs) {
				ask := authorizationv1.ResourceAttributes{Verb: verb, Group: need.Group, Namespace: need.Namespace, Name: need.Name}
				ask.Resource, ask.Subresource, _ = strings.Cut(resource, "/")
				asks = append(asks, ask)
			}
		}
	}
	access := &Access{Version: 1, Checks: make([]Grant, len(asks))}
	asking, ctx := errgroup.WithContext(ctx)
	asking.SetLimit(8)
	for i, ask := range asks {
		asking.Go(func() error {
			review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &ask}}
			return state.Retry(ctx, func() error {
				answer, err := r.Client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
				if err != nil {
					return err
				}
				access.Checks[i] = Grant{System: "cluster", Permission: describe(ask), Status: "missing"}
				if answer.Status.Allowed {
					access.Checks[i].Status = "granted"
				}
				return nil
			})
		})
	}
	return access, asking.Wait()
}

func describe(ask authorizationv1.ResourceAttributes) string {
	text := ask.Verb + " " + strings.TrimSuffix(strings.TrimSuffix(ask.Resource+"."+ask.Group, ".")+"/"+ask.Subresource, "/")
	if ask.Name != "" {
		text += " " + ask.Name
	}
	if ask.Namespace != "" {
		text += " in " + ask.Namespace
	}
	return text
}

// Err names the permissions that are missing, if any.
func (a *Access) Err() error {
	var missing []string
	for _, grant := range a.Checks {
		if grant.Status == "missing" {
			missing = append(missing, grant.Permission)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return fmt.Errorf("permission denied: %s; grant what is missing (docs/install.md has the roles)", strings.Join(missing, ", "))
}

// preflight finds bad input and missing access before anything is written.
// With work to recover it leaves that for later, as recovery must always get its chance.
func (s *Session) preflight(ctx context.Context) (err error) {
	if err := state.Retry(ctx, func() error { s.state, err = s.Store.Load(ctx); return err }); err != nil {
		return err
	}
	nodes, err := s.listNodes(ctx)
	if err != nil {
		return err
	}
	if err := s.checkNames(nodes); err != nil {
		return err
	}
	if len(unfinished(s.state)) > 0 || s.job.undo {
		return nil
	}
	access, err := s.checkCluster(ctx, func(need Need) bool { return need.Acting })
	if err != nil {
		return err
	}
	if err := access.Err(); err != nil || !s.needsCloud() {
		return err
	}
	_, err = s.readCloud(ctx, nodes)
	return err
}

func isDenied(err error) bool { return apierrors.IsForbidden(err) }

type explained struct {
	error
	fix string
}

func (e explained) Error() string { return e.error.Error() + "; " + e.fix }
func (e explained) Unwrap() error { return e.error }

// Explain adds the fix to an error of access to the cluster.
func Explain(err error) error {
	var request *url.Error
	switch {
	case err == nil || errors.As(err, &explained{}) || errors.Is(err, context.Canceled) || errors.Is(err, state.ErrLeaseLost):
		return err
	case apierrors.IsUnauthorized(err):
		return explained{err, "the API server does not accept the credentials: log in again, or check --context"}
	case isDenied(err):
		return explained{err, "\"node-optimizer check\" names every missing permission"}
	case errors.As(err, &request) && strings.Contains(request.URL, "/api/v1/"):
		return explained{err, "the API server cannot be reached: check --kubeconfig, --context and the network"}
	}
	return err
}
