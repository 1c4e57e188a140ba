package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/node-optimizer/node-optimizer/cluster"
)

// ErrPodsNotReady means that a count of connections would miss some pods.
var ErrPodsNotReady = errors.New("not all of its pods are Ready to be asked")

const maxNginxReads = 60

// connectionCount matches a bare count, or the first line of stub_status.
var connectionCount = regexp.MustCompile(`^\s*(\d+)\s*$|^Active connections: (\d+)`)

// statistics turn the sorted sums of the reads into one reading.
var statistics = map[string]func(sorted []float64) float64{
	"maximum": slices.Max[[]float64],
	"average": mean,
	"median":  func(sorted []float64) float64 { return mean(sorted[(len(sorted)-1)/2 : len(sorted)/2+1]) },
}

// Nginx adds up the active connections of the Deployment's pods.
type Nginx struct {
	Endpoint  string `yaml:"endpoint"`
	Statistic string `yaml:"statistic"`
	Reads     int    `yaml:"consecutive_reads"`
	// Pause is the time between reads.
	Pause          Duration `yaml:"timeout"`
	RequestTimeout Duration `yaml:"request_timeout"`
	Port           uint16   `yaml:"port"`
	// TLSServerName switches HTTPS on. Pods are reached by address, which no certificate names.
	TLSServerName string `yaml:"tls_server_name"`
	Credentials   string `yaml:"credentials"`
}

// Kind implements Probe.
func (*Nginx) Kind() string { return "nginx" }

// Prepare implements Probe.
func (p *Nginx) Prepare() error {
	p.Endpoint = "/" + strings.TrimLeft(cmp.Or(p.Endpoint, "stats/active_connections"), "/")
	p.Statistic = strings.ToLower(cmp.Or(p.Statistic, "maximum"))
	p.Reads = cmp.Or(p.Reads, 3)
	p.Pause = cmp.Or(p.Pause, Duration(time.Second))
	p.RequestTimeout = cmp.Or(p.RequestTimeout, Duration(3*time.Second))
	switch {
	case statistics[p.Statistic] == nil:
		return fmt.Errorf("statistic is %q; use maximum, average or median", p.Statistic)
	case p.Reads < 1 || p.Reads > maxNginxReads:
		return fmt.Errorf("consecutive_reads is %d; use 1 to %d", p.Reads, maxNginxReads)
	case float64(p.Reads-1)*time.Duration(p.Pause).Minutes() > 1:
		return errors.New("the reads would take over a minute; lower consecutive_reads, or timeout, the pause between them")
	}
	return nil
}

func (p *Nginx) read(ctx context.Context, reader *Reader, target Target) (float64, error) {
	secret, err := reader.credentials(p.Credentials)
	if err != nil {
		return 0, err
	}
	pods, err := webPods(target)
	if err != nil || len(pods) == 0 {
		return 0, err
	}
	secret.tls.ServerName = p.TLSServerName
	client := secret.httpClient(&http.Transport{}, nil)
	client.Timeout = time.Duration(p.RequestTimeout)

	sums := make([]float64, p.Reads)
	for i := range sums {
		if i > 0 {
			select {
			case <-ctx.Done():
				return 0, ctx.Err()
			case <-time.After(time.Duration(p.Pause)):
			}
		}
		sums[i], err = sum(ctx, pods, func(ctx context.Context, pod *corev1.Pod) (uint64, error) {
			count, err := p.connections(ctx, client, pod.Status.PodIP)
			if err != nil {
				return 0, fmt.Errorf("pod %s: %w", pod.Name, err)
			}
			return count, nil
		})
		if err != nil {
			return 0, err
		}
	}
	slices.Sort(sums)
	return math.Ceil(statistics[p.Statistic](sums)), nil
}

// webPods returns the pods to ask: all that serve, or an error.
func webPods(target Target) ([]*corev1.Pod, error) {
	spec := target.Deployment.Spec
	selector, err := metav1.LabelSelectorAsSelector(spec.Selector)
	if err != nil {
		return nil, err
	}
	// Users of AirHelp's autoscaler tell web pods from workers with the same selector by this label.
	onlyWeb := spec.Template.Labels["type"] == "web"
	var pods []*corev1.Pod
	for _, pod := range target.Pods {
		if !selector.Matches(labels.Set(pod.Labels)) || onlyWeb && pod.Labels["type"] != "web" ||
			pod.DeletionTimestamp != nil || cluster.RoleOf(pod) != cluster.RoleMover {
			continue
		}
		if !cluster.PodReady(pod) || pod.Status.PodIP == "" {
			return nil, ErrPodsNotReady
		}
		pods = append(pods, pod)
	}
	if len(pods) < int(ptr.Deref(spec.Replicas, 1)) {
		return nil, ErrPodsNotReady
	}
	return pods, nil
}

func (p *Nginx) connections(ctx context.Context, client *http.Client, address string) (uint64, error) {
	scheme, port := "http://", cmp.Or(p.Port, 80)
	if p.TLSServerName != "" {
		scheme, port = "https://", cmp.Or(p.Port, 443)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, scheme+net.JoinHostPort(address, strconv.Itoa(int(port)))+p.Endpoint, nil)
	if err != nil {
		return 0, err
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return 0, fmt.Errorf("%s answered with status %d", p.Endpoint, response.StatusCode)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, 1024))
	if err != nil {
		return 0, err
	}
	if match := connectionCount.FindStringSubmatch(string(body)); match != nil {
		if count, err := strconv.ParseUint(match[1]+match[2], 10, 63); err == nil {
			return count, nil
		}
	}
	return 0, fmt.Errorf("%s answered with neither a count nor a stub_status page", p.Endpoint)
}

func mean(values []float64) float64 {
	total := 0.0
	for _, value := range values {
		total += value
	}
	return total / float64(len(values))
}
