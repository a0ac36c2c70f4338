//go:build e2e

package awstest

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
)

const motoVariable = "KARP_E2E_MOTO"

// motoScript serves on a free loopback port until its standard input closes, which it does when the
// test process ends, however that ends.
const motoScript = `
import logging, os, sys
import moto.ec2.models
from moto.server import ThreadedMotoServer
logging.getLogger("werkzeug").setLevel(logging.ERROR)
server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
server.start()
print("http://127.0.0.1:%d" % server.get_host_and_port()[1], flush=True)
sys.stdin.read()
os._exit(0)
`

type moto struct {
	url   string
	proxy *httputil.ReverseProxy
	// lifeline is moto's standard input.
	lifeline io.Closer

	mutex sync.Mutex
	// types keeps the answers about instance types, which never change and take moto seconds.
	types map[string][]byte
}

var sharedMoto = sync.OnceValues(startMoto)

// MotoURL starts the one moto of this test process, if need be, and returns its address. It ends with the process.
func MotoURL(t testing.TB) string {
	t.Helper()
	return must(sharedMoto())(t).url
}

func startMoto() (*moto, error) {
	folder := os.Getenv(motoVariable)
	python := filepath.Join(folder, "bin", "python")
	if _, err := os.Stat(python); folder == "" || err != nil {
		return nil, fmt.Errorf("moto is missing: run `make e2e`, which installs it, or set %s to a Python environment with moto, flask and flask-cors", motoVariable)
	}
	images, err := writeImages()
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.Remove(images) }()                                   // moto reads it as it starts.
	cmd := exec.CommandContext(context.Background(), python, "-c", motoScript) //nolint:gosec // The tester names the folder.
	cmd.Env = []string{"MOTO_AMIS_PATH=" + images, "AWS_EC2_METADATA_DISABLED=true", "AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummy"}
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return nil, err
	}
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		return nil, fmt.Errorf("moto did not start: %w\n%s", cmd.Wait(), &complaints)
	}
	address, err := url.Parse(strings.TrimSpace(line))
	if err != nil {
		return nil, err
	}
	proxy := httputil.NewSingleHostReverseProxy(address)
	proxy.Transport = &http.Transport{DisableKeepAlives: true}
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, err error) {
		http.Error(w, err.Error(), http.StatusBadGateway)
	}
	return &moto{url: address.String(), proxy: proxy, lifeline: stdin, types: map[string][]byte{}}, nil
}

func writeImages() (path string, err error) {
	var records []map[string]string
	for _, image := range Images() {
		records = append(records, map[string]string{
			"ami_id": image.ID, "name": image.Name, "architecture": image.Architecture, "owner_id": "602401143452", "creation_date": image.created(),
		})
	}
	file, err := os.CreateTemp("", "karp-images-")
	if err != nil {
		return "", err
	}
	return file.Name(), errors.Join(json.NewEncoder(file).Encode(records), file.Close())
}

func (m *moto) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // The stand-in holds it in memory.
	r.Body = io.NopCloser(bytes.NewReader(body))
	if !bytes.HasPrefix(body, []byte("Action=DescribeInstanceType")) {
		m.proxy.ServeHTTP(w, r)
		return
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.types[string(body)] == nil {
		recorder := httptest.NewRecorder()
		if m.proxy.ServeHTTP(recorder, r); recorder.Code != http.StatusOK {
			http.Error(w, recorder.Body.String(), recorder.Code)
			return
		}
		m.types[string(body)] = recorder.Body.Bytes()
	}
	_, _ = w.Write(m.types[string(body)])
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func newAccount(t testing.TB, cluster string) *Account {
	t.Helper()
	a := &Account{StandIn: New(t, cluster, must(sharedMoto())(t))}
	ctx, config := t.Context(), a.Config(AdminKey)
	network := ec2.NewFromConfig(config)
	tagged := func(resource types.ResourceType) []types.TagSpecification {
		return []types.TagSpecification{{ResourceType: resource, Tags: []types.Tag{{Key: new(DiscoveryTag), Value: &cluster}}}}
	}
	vpc := must(network.CreateVpc(ctx, &ec2.CreateVpcInput{CidrBlock: new("10.0.0.0/16")}))(t).Vpc.VpcId
	zones, bits := subnetPlan()
	for i, zone := range zones {
		subnet := must(network.CreateSubnet(ctx, &ec2.CreateSubnetInput{
			VpcId: vpc, AvailabilityZone: &zone, CidrBlock: new(fmt.Sprintf("10.0.%d.0/%d", 64*i, bits[i])), TagSpecifications: tagged(types.ResourceTypeSubnet),
		}))(t)
		a.Subnets = append(a.Subnets, *subnet.Subnet.SubnetId)
	}
	a.Group = *must(network.CreateSecurityGroup(ctx, &ec2.CreateSecurityGroupInput{
		VpcId: vpc, GroupName: &cluster, Description: new("nodes"), TagSpecifications: tagged(types.ResourceTypeSecurityGroup),
	}))(t).GroupId

	role := must(iam.NewFromConfig(config).CreateRole(ctx, &iam.CreateRoleInput{RoleName: new(a.NodeRole()), AssumeRolePolicyDocument: new("{}")}))(t)
	must(eks.NewFromConfig(config).CreateCluster(ctx, &eks.CreateClusterInput{
		Name: &cluster, RoleArn: role.Role.Arn, Version: new(KubernetesVersion), ResourcesVpcConfig: &ekstypes.VpcConfigRequest{SubnetIds: a.Subnets},
		KubernetesNetworkConfig: &ekstypes.KubernetesNetworkConfigRequest{ServiceIpv4Cidr: new(ServiceCIDR)},
	}))(t)

	queues := sqs.NewFromConfig(config)
	queue := must(queues.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: &cluster}))(t).QueueUrl
	a.send = func(body string) error {
		_, err := queues.SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: queue, MessageBody: &body})
		return err
	}
	return a
}
