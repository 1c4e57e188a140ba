package providers_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/providers/eks"
	"github.com/node-optimizer/node-optimizer/providers/gke"
	"github.com/node-optimizer/node-optimizer/test/fakecloud"
)

func TestAWriteInDoubtIsNeitherRefusedNorRepeated(t *testing.T) {
	tookEffect := map[fakecloud.FaultKind]bool{
		fakecloud.LostReply: true, fakecloud.ErrorAfterEffect: true,
		fakecloud.ServerError: false, fakecloud.Unavailable: false, fakecloud.OperationFails: false, fakecloud.Timeout: false,
	}
	run(t, bothClouds, func(w *world) {
		for kind, effect := range tookEffect {
			for _, end := range endings {
				w.each(end.name+" "+string(kind), func(w *world) {
					vm := w.victim()
					w.Inject(fakecloud.Fault{Kind: kind, Writes: true, Delay: time.Millisecond})
					w.wantDoubt(end.do(w.provider, w.Context(), vm, uuid.NewString()))
					if w.writes() != 1 {
						w.Errorf("sent %d writes", w.writes())
					}
					w.wantState(vm, map[bool]cluster.VMState{true: cluster.VMLeaving, false: cluster.VMRunning}[effect])
				})
			}
		}
	})
}

func TestAReplyThatComesTooLateIsADoubt(t *testing.T) {
	run(t, bothClouds, func(w *world) {
		vm := w.victim()
		ctx, cancel := context.WithCancel(w.Context())
		defer cancel()
		w.BeforeEnd(func(fakecloud.Ending) { cancel() })
		w.Inject(fakecloud.Fault{Kind: fakecloud.LateReply, Writes: true, Delay: time.Hour})
		w.wantDoubt(w.provider.Remove(ctx, vm, uuid.NewString()))
		w.wantPool(3, vm)
		w.wantRefused(w.provider.Remove(ctx, w.VMs(pool)[0].VM, uuid.NewString()), "canceled")
	})
}

func TestAnOperationThatCannotBeReadIsADoubt(t *testing.T) {
	run(t, []variant{onGKE}, func(w *world) {
		w.Deny("compute.zoneOperations.get")
		w.wantDoubt(w.remove(w.victim()))
	})
}

func TestAThrottledWriteLooksAgainAndIsRepeated(t *testing.T) {
	run(t, bothClouds, func(w *world) {
		for _, kind := range []fakecloud.FaultKind{fakecloud.Throttled, fakecloud.RateLimited} {
			w.each(string(kind), func(w *world) {
				vm := w.victim()
				w.Inject(fakecloud.Fault{Kind: kind, Writes: true})
				w.ok(w.remove(vm))
				w.wantPool(3, vm)
			})
		}
		w.each("while the pool reaches its minimum", func(w *world) {
			vm := w.victim()
			w.Inject(fakecloud.Fault{Kind: fakecloud.Throttled, Writes: true})
			for _, write := range []string{"DeleteInstances", "TerminateInstanceInAutoScalingGroup"} {
				w.before(write, func() { w.SetLimits(pool, 4, 6) })
			}
			w.wantRefused(w.remove(vm), "minimum")
		})
	})
}

func TestReadsOutlastPassingFaults(t *testing.T) {
	run(t, bothClouds, func(w *world) {
		for i, kind := range []fakecloud.FaultKind{fakecloud.RateLimited, fakecloud.ServerError, fakecloud.LostReply} {
			w.Inject(fakecloud.Fault{Kind: kind, Skip: 2 * i})
		}
		w.wantModel()
	})
}

func TestAnErrorIsNeverTakenForGone(t *testing.T) {
	run(t, bothClouds, func(w *world) {
		vm := w.victim()
		for skip := range 2 {
			w.Inject(fakecloud.Fault{Kind: fakecloud.Denied, Skip: skip})
			if state, err := w.provider.Inspect(w.Context(), vm); err == nil {
				w.Errorf("got %q and no error", state)
			}
		}
	})
}

func TestAProxysNotFoundIsNotTakenForGone(t *testing.T) {
	run(t, []variant{onGKE}, func(w *world) {
		proxy := httptest.NewServer(http.NotFoundHandler())
		defer proxy.Close()
		provider, err := gke.New(w.Context(), gke.Config{Project: "p", Location: "l", Cluster: "c", Endpoint: proxy.URL})
		w.ok(err)
		_, err = provider.Inspect(w.Context(), w.victim())
		w.wantError(err, "404")
	})
}

func TestADeniedWriteNamesThePermission(t *testing.T) {
	run(t, bothClouds, func(w *world) {
		permission := "autoscaling:TerminateInstanceInAutoScalingGroup"
		if w.gke() {
			permission = "compute.instanceGroupManagers.update"
		}
		w.Deny(permission)
		err := w.remove(w.victim())
		w.wantRefused(err, "denied the permission "+permission)
		w.wantRefused(err, "deploy/iam")
	})
}

func TestAnUnreachableCloudIsNamed(t *testing.T) {
	run(t, bothClouds, func(w *world) {
		w.each("closed", func(w *world) {
			closed := httptest.NewServer(http.NotFoundHandler())
			closed.Close()
			w.url = closed.URL
			_, err := w.connect()
			w.wantError(err, "cannot reach")
		})
		w.each("silent", func(w *world) {
			w.timeout = 50 * time.Millisecond
			w.Inject(fakecloud.Fault{Kind: fakecloud.Timeout, Times: -1})
			_, err := w.connect()
			w.wantError(err, "no answer within 50ms")
		})
	})
}

func TestMissingCredentialsNameTheFix(t *testing.T) {
	w := &world{T: t}
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", filepath.Join(t.TempDir(), "missing.json"))
	_, err := gke.New(t.Context(), gke.Config{})
	w.wantError(err, "gcloud auth application-default login")

	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	_, err = eks.New(t.Context(), eks.Config{Region: fakecloud.EKSRegion})
	w.wantError(err, "aws sso login")
}

func TestAnExpiredGoogleLoginNamesTheFix(t *testing.T) {
	w := &world{T: t}
	tokens := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		http.Error(out, `{"error": "invalid_grant", "error_description": "reauth related error"}`, http.StatusBadRequest)
	}))
	defer tokens.Close()
	// Unlike a user's login, this kind of credential names its own token server. Its subject token can be any file.
	login := filepath.Join(t.TempDir(), "login.json")
	w.ok(os.WriteFile(login, fmt.Appendf(nil, `{"type": "external_account", "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
		"audience": "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/a/providers/b",
		"token_url": %q, "credential_source": {"file": %q}}`, tokens.URL, login), 0o600))
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", login)
	_, err := gke.New(t.Context(), gke.Config{ProviderIDs: []string{"gce://p/z/n"}, Endpoint: "https://" + tokens.Listener.Addr().String()})
	w.wantError(err, "invalid_grant")
	w.wantError(err, "gcloud auth application-default login")
}
