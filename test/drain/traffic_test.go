package drain_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/drain"
	"github.com/node-optimizer/node-optimizer/test/sandbox"
)

func (s *scene) ingress() *networkingv1.Ingress {
	return &networkingv1.Ingress{ObjectMeta: metav1.ObjectMeta{Namespace: s.ns, Name: "web"}, Spec: networkingv1.IngressSpec{
		DefaultBackend: &networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{Name: "web", Port: networkingv1.ServiceBackendPort{Number: 80}}},
	}}
}

func TestOldAndNewPodOverlap(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(*scene){
		"for minReadySeconds": func(s *scene) {
			web := s.single(sandbox.NeverReady())
			web.Spec.MinReadySeconds = int32(short.Seconds())
			s.add(web)
		},
		"behind an Ingress": func(s *scene) {
			s.add(s.single(sandbox.NeverReady()), sandbox.Service(s.ns, "web"), s.ingress())
			s.BalancerDelay = short
		},
		"behind a readiness gate": func(s *scene) {
			s.add(s.single(sandbox.NeverReady(), func(pod *corev1.PodTemplateSpec) {
				pod.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: "target-health.elbv2.k8s.aws/web"}}
			}))
			s.BalancerDelay = short
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			prepare(s)
			s.midSurge()
			unready := time.Now()
			s.letReady("web", 1)
			s.awaitEvent("evicted", "web")
			s.noSooner(unready, short)
			s.succeeds()
		})
	}
}

func TestTheOldPodStaysUntilItsServiceHasTheNewOne(t *testing.T) {
	s := newScene(t)
	s.add(s.single(), sandbox.Service(s.ns, "web"))
	s.await("the old endpoint", func() bool {
		slices, err := box.Client.DiscoveryV1().EndpointSlices(s.ns).List(t.Context(), metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName})
		return err == nil && len(slices.Items) == 1 && len(slices.Items[0].Endpoints) == 1
	})
	published := make(chan struct{})
	s.intercept(func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if isWatch(request, "endpointslices") {
			select {
			case <-published:
			case <-request.Context().Done():
			}
		}
		return next.RoundTrip(request)
	})
	s.start(s.moves(cluster.Surge, "web"))
	s.await("a Ready successor", func() bool { return cluster.PodReady(&s.successors("web", 1)[0]) })
	time.Sleep(short / 2) // time enough to do the wrong thing
	if evicted := s.reported("evicted", ""); len(evicted) > 0 {
		t.Errorf("evicted %v", evicted)
	}
	close(published)
	s.succeeds()
}

// Not parallel, since any load balancer in the cluster may use any node.
func TestTheBalancerDelayAppliesOnlyWithABalancer(t *testing.T) {
	s := newSerialScene(t)
	s.add(s.single(), sandbox.Service(s.ns, "web"))
	s.cordon()
	ctx, cancel := context.WithTimeout(t.Context(), sandbox.Patience)
	defer cancel()
	s.must(s.Retire(ctx, s.a, s.node.UID))

	balanced := sandbox.Service(s.ns, "web")
	balanced.Name, balanced.Spec.Type = "public", corev1.ServiceTypeLoadBalancer
	s.create(balanced)
	defer func() { s.must(box.Client.CoreV1().Services(s.ns).Delete(ctx, "public", metav1.DeleteOptions{})) }()
	s.BalancerDelay = short / 2
	for _, step := range []func(){
		func() { s.start(s.moves(cluster.Surge, "web")); s.succeeds() },
		func() { s.must(s.Retire(ctx, s.a, s.node.UID)) },
	} {
		began := time.Now()
		step()
		s.noSooner(began, s.BalancerDelay)
	}
	if s.readNode().Labels[cluster.LabelExcludeFromBalancers] != "true" {
		t.Error("the node is still in the load balancers")
	}
	s.restore()
}

func (s *scene) attachment(volume string) *storagev1.VolumeAttachment {
	return &storagev1.VolumeAttachment{ObjectMeta: metav1.ObjectMeta{Name: s.ns + "-" + volume}, Spec: storagev1.VolumeAttachmentSpec{
		Attacher: "disks.example.com", NodeName: s.a, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &volume},
	}}
}

// retire retires node a in the background.
func (s *scene) retire() {
	s.cordon()
	s.result = make(chan error, 1)
	go func() { s.result <- s.Retire(s.Context(), s.a, s.node.UID) }()
}

func TestVolumesDetachButForThoseOfDaemons(t *testing.T) {
	s := newScene(t)
	daemon := sandbox.Pod(s.ns, "agent", sandbox.On(s.a), sandbox.Annotate("cluster-autoscaler.kubernetes.io/daemonset-pod", "true"))
	daemon.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "agent"}}}}
	elsewhere := s.attachment("far")
	elsewhere.Spec.NodeName = s.b
	s.create(daemon, s.attachment("agent-disk"), s.attachment("db-disk"), elsewhere, &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.ns, Name: "agent"},
		Spec: corev1.PersistentVolumeClaimSpec{
			VolumeName: "agent-disk", AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
		},
	})
	s.DetachTimeout = short / 4
	s.retire()
	s.failsSaying("volumes to detach: db-disk")

	s.DetachTimeout, s.events = sandbox.Patience, nil
	s.retire()
	s.awaitEvent("waiting", "db-disk")
	s.must(box.Client.StorageV1().VolumeAttachments().Delete(t.Context(), s.ns+"-db-disk", metav1.DeleteOptions{}))
	s.succeeds()
}

func TestADelayDeletionMarkIsWaitedFor(t *testing.T) {
	t.Parallel()
	const mark = "delay-deletion.cluster-autoscaler.kubernetes.io/backup"
	marked := func(t *testing.T) *scene {
		s := newScene(t)
		s.must(box.AnnotateNode(t.Context(), s.a, mark, "yes"))
		s.retire()
		s.awaitEvent("waiting", mark)
		return s
	}
	t.Run("until it goes", func(t *testing.T) {
		s := marked(t)
		s.must(box.AnnotateNode(t.Context(), s.a, mark, ""))
		s.succeeds()
	})
	t.Run("until someone uncordons", func(t *testing.T) {
		s := marked(t)
		s.patchNode(uncordon)
		s.failsWith(drain.ErrUncordoned)
		s.restore()
	})
}
