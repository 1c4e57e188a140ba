package providers_test

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asg "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	awseks "github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/google/uuid"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/providers"
	"github.com/node-optimizer/node-optimizer/providers/eks"
	"github.com/node-optimizer/node-optimizer/test/fakecloud"
	"github.com/node-optimizer/node-optimizer/test/need"
)

const motoPatience = 3 * time.Minute

func startMoto(t *testing.T) string {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	moto := exec.CommandContext(ctx, need.Program(t, "moto_server"), "--host", "127.0.0.1", "--port", "0")
	// Loading every stock image takes moto seconds.
	moto.Env = append(moto.Environ(), "MOTO_EC2_LOAD_DEFAULT_AMIS=false")
	log, err := moto.StderrPipe()
	if err == nil {
		err = moto.Start()
	}
	t.Cleanup(func() { cancel(); _ = moto.Wait() })
	if err != nil {
		t.Fatal(err)
	}
	defer time.AfterFunc(motoPatience, cancel).Stop()
	address := regexp.MustCompile(`http://127\.0\.0\.1:\d+`)
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if found := address.FindString(lines.Text()); found != "" {
			var written strings.Builder
			logged := make(chan struct{})
			t.Cleanup(func() {
				cancel()
				<-logged
				t.Log(written.String())
			})
			go func() { _, _ = io.Copy(&written, log); close(logged) }()
			return withRefreshes(t, found)
		}
	}
	t.Fatal("moto_server did not start")
	return ""
}

// withRefreshes answers the one call that moto lacks, and passes on the rest.
func withRefreshes(t *testing.T, moto string) string {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: strings.TrimPrefix(moto, "http://")})
	names := fakecloud.New(fakecloud.Config{Provider: cluster.ProviderEKS})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if names.Classify(r).Name != "DescribeInstanceRefreshes" {
			proxy.ServeHTTP(w, r)
			return
		}
		_, _ = io.WriteString(w, "<DescribeInstanceRefreshesResponse><DescribeInstanceRefreshesResult/></DescribeInstanceRefreshesResponse>")
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// fillMoto makes a cluster with a managed node group, behind which moto has no
// group, and two self-managed groups. It returns the provider id of one VM.
func (w *world) fillMoto(config aws.Config) string {
	ctx, scaling, clusters := w.Context(), autoscaling.NewFromConfig(config), awseks.NewFromConfig(config)
	role, image := aws.String("arn:aws:iam::123456789012:role/demo"), aws.String("ami-12345678")
	_, err := clusters.CreateCluster(ctx, &awseks.CreateClusterInput{Name: aws.String("demo"), RoleArn: role, ResourcesVpcConfig: &ekstypes.VpcConfigRequest{SubnetIds: []string{"subnet-1"}}})
	w.ok(err)
	_, err = clusters.CreateNodegroup(ctx, &awseks.CreateNodegroupInput{ClusterName: aws.String("demo"), NodegroupName: aws.String("managed"), NodeRole: role, Subnets: []string{"subnet-1"}})
	w.ok(err)
	_, err = scaling.CreateLaunchConfiguration(ctx, &autoscaling.CreateLaunchConfigurationInput{LaunchConfigurationName: aws.String("nodes"), ImageId: image, InstanceType: aws.String("m5.large")})
	w.ok(err)
	_, err = ec2.NewFromConfig(config).CreateLaunchTemplate(ctx, &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: aws.String("nodes"), LaunchTemplateData: &ec2types.RequestLaunchTemplateData{ImageId: image, InstanceType: "c5.large"},
	})
	w.ok(err)
	for _, group := range []autoscaling.CreateAutoScalingGroupInput{
		{AutoScalingGroupName: aws.String(pool), LaunchConfigurationName: aws.String("nodes")},
		{AutoScalingGroupName: aws.String("api"), LaunchTemplate: &asg.LaunchTemplateSpecification{LaunchTemplateName: aws.String("nodes"), Version: aws.String("$Latest")}},
	} {
		group.MinSize, group.DesiredCapacity, group.MaxSize, group.AvailabilityZones = aws.Int32(2), aws.Int32(4), aws.Int32(6), []string{"us-east-1a"}
		group.Tags = []asg.Tag{{Key: aws.String("kubernetes.io/cluster/demo"), Value: aws.String("owned"), PropagateAtLaunch: aws.Bool(true)}}
		_, err = scaling.CreateAutoScalingGroup(ctx, &group)
		w.ok(err)
	}
	members, err := scaling.DescribeAutoScalingInstances(ctx, &autoscaling.DescribeAutoScalingInstancesInput{})
	w.ok(err)
	return "aws:///us-east-1a/" + *members.AutoScalingInstances[0].InstanceId
}

func (w *world) wantRunning(count int) {
	w.Helper()
	got := w.pool()
	running := slices.DeleteFunc(got.Groups[0].VMs, func(vm cluster.VM) bool { return vm.State != cluster.VMRunning })
	if got.Size() != count || len(running) != count {
		w.Fatalf("the size is %d with %d VMs running, want %d", got.Size(), len(running), count)
	}
}

// moto is a fake of AWS that this project did not write.
func TestEKSAgainstMoto(t *testing.T) {
	t.Parallel()
	w := &world{T: t}
	config := eks.Config{Region: "us-east-1", Endpoint: startMoto(t), Timeout: motoPatience}
	loaded, err := config.Load(t.Context())
	w.ok(err)
	config.Region, config.ProviderIDs = "", []string{w.fillMoto(loaded)}
	w.provider, err = eks.New(t.Context(), config)
	w.ok(err)

	cloud := w.observe()
	if len(cloud.Pools) != 2 || cloud.Cluster != "demo" || cloud.Busy != "" {
		t.Fatalf("saw %+v", cloud)
	}
	for i, machineType := range []string{"c5.large", "m5.large"} {
		got := cloud.Pools[i]
		vm := got.Groups[0].VMs[0]
		if got.Min != 2 || got.Max != 6 || got.Busy != "" || got.MachineType != machineType || vm.Outdated || vm.Started.IsZero() || vm.Capacity != cluster.OnDemand {
			t.Errorf("saw %+v", got)
		}
	}

	vm := w.victim()
	w.ok(w.remove(vm))
	w.wantState(vm, cluster.VMGone)
	w.wantRefused(w.remove(vm), "no longer")
	w.wantRunning(3)

	vm = w.victim()
	w.ok(w.provider.Replace(t.Context(), vm, uuid.NewString()))
	w.wantState(vm, cluster.VMGone)
	w.wantRunning(3)

	addition := providers.Addition{Group: pool, Zone: vm.Zone, Token: uuid.NewString(), SizeBefore: 3}
	for _, member := range w.pool().Groups[0].VMs {
		addition.Members = append(addition.Members, member.ID)
	}
	w.ok(w.provider.Withdraw(t.Context(), addition))
	w.ok(w.provider.Add(t.Context(), addition))
	added, err := w.provider.Added(t.Context(), addition)
	if err != nil || added == nil || slices.Contains(addition.Members, added.ID) {
		t.Fatalf("added %+v, %v", added, err)
	}
	w.wantRunning(4)
	w.ok(w.remove(*added))

	vm = w.victim()
	w.ok(w.provider.Stop(t.Context(), vm, uuid.NewString()))
	w.wantState(vm, cluster.VMStopped)
	w.wantRunning(2)
}
