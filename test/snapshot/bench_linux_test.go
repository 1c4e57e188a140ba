package snapshot_test

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/test/sandbox"
)

var nodeCount = flag.Int("nodes", 1000, "nodes in the benchmark's cluster")

const podsPerNode, podsPerWorkload = 30, 15

// BenchmarkBulkyCluster reads one cluster from an API server, and as kubectl prints it.
func BenchmarkBulkyCluster(b *testing.B) {
	// Nodes and pods go straight into an etcd of their own, as the API would take many minutes over them.
	addresses, err := sandbox.FreeAddresses(2)
	sandbox.Must(b, err)
	address := "http://" + addresses[0]
	process, err := sandbox.Spawn(exec.Command(box.Programs.Etcd, "--data-dir="+b.TempDir(), "--unsafe-no-fsync",
		"--listen-client-urls="+address, "--advertise-client-urls="+address, "--listen-peer-urls=http://"+addresses[1]))
	sandbox.Must(b, err)
	defer process.Kill()
	path := filepath.Join(b.TempDir(), "kubectl.json")
	populate(b, address, path)

	large, err := sandbox.Start(b.Context(), sandbox.Options{
		Bare: true, APIServerArgs: []string{"--etcd-servers-overrides=/pods#" + address + ",/nodes#" + address},
	})
	sandbox.Must(b, err)
	defer large.Stop()

	b.Run("live", func(b *testing.B) {
		client, meter := metered(b, large.Config)
		measure(b, func() (*cluster.Snapshot, error) { return cluster.Observe(b.Context(), client) })
		b.ReportMetric(float64(meter.requests.Load())/float64(b.N), "requests")
		b.ReportMetric(float64(meter.volume.Load()>>20)/float64(b.N), "input-MiB")
	})
	b.Run("file", func(b *testing.B) {
		measure(b, func() (*cluster.Snapshot, error) {
			file, err := os.Open(path)
			sandbox.Must(b, err)
			defer file.Close()
			return cluster.Read(file)
		})
		info, err := os.Stat(path)
		sandbox.Must(b, err)
		b.ReportMetric(float64(info.Size()>>20), "input-MiB")
	})
}

// measure reports this process's CPU time, and its peak memory from now on.
func measure(b *testing.B, read func() (*cluster.Snapshot, error)) {
	debug.FreeOSMemory()
	sandbox.Must(b, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0))
	cpu := func() time.Duration {
		var usage syscall.Rusage
		sandbox.Must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	before := cpu()
	for b.Loop() {
		s, err := read()
		if sandbox.Must(b, err); len(s.Nodes) != *nodeCount || len(s.Pods) != *nodeCount*podsPerNode {
			b.Fatalf("read %d nodes and %d pods", len(s.Nodes), len(s.Pods))
		}
	}
	b.ReportMetric((cpu()-before).Seconds()/float64(b.N), "cpu-s")
	status, err := os.ReadFile("/proc/self/status")
	sandbox.Must(b, err)
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	kibibytes, err := strconv.Atoi(strings.Fields(peak)[0])
	sandbox.Must(b, err)
	b.ReportMetric(float64(kibibytes>>10), "peak-MiB")
}

// models returns the sample's node, and its pod with the defaults and managed fields that a real server adds.
func models(b *testing.B) (node, pod string) {
	text, err := os.ReadFile("../../cluster/testdata/kubectl.yaml")
	sandbox.Must(b, err)
	var list struct{ Items []json.RawMessage }
	sandbox.Must(b, yaml.Unmarshal(text, &list))
	var sample corev1.Pod
	sandbox.Must(b, json.Unmarshal([]byte(strings.ReplaceAll(string(list.Items[1]), "SECRET", "secret")), &sample))
	bare := sample.DeepCopy()
	bare.ResourceVersion, bare.UID, bare.OwnerReferences = "", "", nil
	sandbox.Must(b, box.Create(b.Context(), bare))
	pods := box.Client.CoreV1().Pods(sample.Namespace)
	stored, err := pods.Get(b.Context(), sample.Name, metav1.GetOptions{})
	sandbox.Must(b, err)
	stored.Status = sample.Status
	stored, err = pods.UpdateStatus(b.Context(), stored, metav1.UpdateOptions{})
	sandbox.Must(b, err)
	stored.TypeMeta, stored.OwnerReferences = sample.TypeMeta, sample.OwnerReferences
	text, err = json.MarshalIndent(stored, "        ", "    ")
	sandbox.Must(b, err)
	return string(list.Items[0]), strings.ReplaceAll(string(text), string(stored.UID), "own-uid")
}

// populate stores the cluster in etcd and in a file. Each pod has its own ids, times and token volume.
func populate(b *testing.B, address, path string) {
	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{address}})
	sandbox.Must(b, err)
	defer etcd.Close()
	file, err := os.Create(path)
	sandbox.Must(b, err)
	defer file.Close()
	out, separator := bufio.NewWriter(file), `{"apiVersion": "v1", "kind": "List", "items": [`
	var puts []clientv3.Op
	store := func(key, text string, last bool) {
		fmt.Fprint(out, separator, text)
		separator = ",\n"
		object, _, err := scheme.Codecs.UniversalDeserializer().Decode([]byte(text), nil, nil)
		sandbox.Must(b, err)
		object.(metav1.Object).SetResourceVersion("")
		value, err := runtime.Encode(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), object)
		sandbox.Must(b, err)
		if puts = append(puts, clientv3.OpPut("/registry/"+key, string(value))); len(puts) == 50 || last {
			_, err = etcd.Txn(b.Context()).Then(puts...).Commit()
			sandbox.Must(b, err)
			puts = nil
		}
	}
	node, pod := models(b)
	for i := range *nodeCount {
		store(fmt.Sprint("minions/node-", i), strings.ReplaceAll(node, "n1", fmt.Sprint("node-", i)), false)
	}
	for i, count := 0, *nodeCount*podsPerNode; i < count; i++ {
		app, id := fmt.Sprintf("app%05d", i/podsPerWorkload), fmt.Sprintf("%06d", i)
		text := strings.NewReplacer("web", app, "x7k2p", id, "3f3f3f", id, "own-uid", string(uuid.NewUUID()),
			`"n1"`, fmt.Sprintf(`"node-%d"`, i%*nodeCount), "2026-11-28T09:00:00Z", time.Unix(int64(1.79e9+i), 0).UTC().Format(time.RFC3339)).Replace(pod)
		store("pods/shop/"+app+"-5d9c7b6f48-"+id, text, i == count-1)
	}
	fmt.Fprintln(out, "]}")
	sandbox.Must(b, out.Flush())
}
