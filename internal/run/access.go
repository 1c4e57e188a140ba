package run

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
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
	// Optional is true for a missing permission that a run with the default settings does without.
	Optional bool `json:"optional,omitempty"`
}

// Need is a set of Kubernetes permissions. Verbs and Resources have spaces between them.
type Need struct {
	Verbs, Group, Resources, Namespace, Name string
	// Acting is true if a dry run does without it.
	Acting bool
	// IfServed is true if it is needed only where the cluster has the Group.
	IfServed bool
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
func (r *Runner) Check(ctx context.Context, acting bool) (*Access, error) {
	access, err := r.checkCluster(ctx, func(need Need) bool { return acting || !need.Acting })
	if err != nil {
		return nil, Explain(err)
	}
	nodes, err := r.listNodes(ctx)
	var permissions []providers.Permission
	if err == nil {
		permissions, err = r.CloudPermissions(ctx, nodes)
	}
	if err != nil {
		permissions = append(permissions, providers.Permission{Name: "access to the cloud", Err: err})
	}
	for _, permission := range permissions {
		if acting || !permission.Acting {
			access.Checks = append(access.Checks, grantOf(permission))
		}
	}
	return access, nil
}

func grantOf(permission providers.Permission) Grant {
	grant := Grant{System: "cloud", Permission: permission.Name, Status: "granted"}
	switch {
	case permission.Err != nil:
		grant.Status, grant.Message, grant.Optional = "missing", permission.Err.Error(), permission.Optional
		if permission.NeededFor != "" {
			grant.Message = "needed for " + permission.NeededFor + ": " + grant.Message
		}
	case permission.Untested:
		grant.Status = "untested"
	}
	return grant
}

func (r *Runner) checkCluster(ctx context.Context, wanted func(Need) bool) (*Access, error) {
	var asks []authorizationv1.ResourceAttributes
	for _, need := range slices.DeleteFunc(slices.Concat(engineNeeds, r.Needs), func(need Need) bool { return !wanted(need) }) {
		if need.IfServed {
			err := r.Client.Discovery().RESTClient().Get().AbsPath("apis", need.Group).Do(ctx).Error()
			if apierrors.IsNotFound(err) {
				continue
			}
		}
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
		if grant.Status == "missing" && !grant.Optional {
			missing = append(missing, grant.Permission)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return fmt.Errorf("permission denied: %s; grant what is missing (docs/install.md has the roles)", strings.Join(missing, ", "))
}
