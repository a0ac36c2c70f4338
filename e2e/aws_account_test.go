//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/karp-sh/karp/e2e/internal/harness"
	"github.com/karp-sh/karp/internal/controller/kube"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/sim/livekubelet"
	"github.com/karp-sh/karp/internal/test/awstest"
)

const createFleet = "ec2:CreateFleet"

// onAWS is a cluster whose cloud is the AWS stand-in.
type onAWS struct {
	*harness.Cluster
	account *awstest.Account
	karp    *harness.Karp
}

// newOnAWS prepares karp, and does not start it. Its role has the standard policy and no more.
func newOnAWS(t testing.TB, c *harness.Cluster, args ...string) *onAWS {
	t.Helper()
	a := &onAWS{Cluster: c, account: awstest.NewAccount(t)}
	a.account.Change(func(w *awstest.World) { w.Types = []string{"m5.large", "m5.xlarge", "m5.2xlarge", "m6g.large"} })
	a.karp = c.NewKarp("karp", append([]string{
		"--cloud", "aws", "--cluster-name", a.account.Cluster, "--cluster-endpoint", c.Config.Host, "--disable-leader-election",
	}, args...)...)
	a.karp.Env = a.account.Env(awstest.ControllerKey)
	return a
}

func (a *onAWS) nodeClass() string {
	return strings.NewReplacer("role: node", "role: "+a.account.NodeRole(), "discovery: e2e", "discovery: "+a.account.Cluster).Replace(nodeClass)
}

// bootInstances has each instance join as its user data tells it to, until the test ends.
func (a *onAWS) bootInstances(t *testing.T) {
	t.Helper()
	client, err := kube.Server{Config: a.Config}.Connect(kube.Options{Agent: "kubelet", QPS: 200, Burst: 200})
	a.Must(err)
	machines := func(context.Context) ([]livekubelet.Machine, error) {
		var running []livekubelet.Machine
		for _, instance := range a.account.Instances() {
			node, err := a.nodeOf(&instance)
			if err != nil {
				t.Errorf("%s cannot join: %v", instance.ID, err)
				return nil, err
			}
			running = append(running, livekubelet.Machine{Node: node, Joins: time.Unix(1, 0)})
		}
		return running, nil
	}
	var kubelets sync.WaitGroup
	kubelets.Go(func() {
		livekubelet.Run(t.Context(), livekubelet.Config{Client: client, Machines: machines, Logger: slog.New(slog.DiscardHandler)})
	})
	t.Cleanup(kubelets.Wait)
}

// nodeOf builds the Node that an instance's kubelet and the cloud controller would.
func (a *onAWS) nodeOf(instance *awstest.Instance) (*corev1.Node, error) {
	config, err := instance.Nodeadm()
	if err != nil {
		return nil, err
	}
	if to := config.Spec.Cluster; to.Name != a.account.Cluster || to.APIServerEndpoint != a.Config.Host || to.CIDR != awstest.ServiceCIDR ||
		!strings.Contains(string(to.CertificateAuthority), "BEGIN CERTIFICATE") || !slices.Contains(a.account.Profiles(), instance.Profile) {
		return nil, fmt.Errorf("it is told to join %+v with the profile %q", to, instance.Profile)
	}
	cpus := map[string]int64{"m5.large": 2, "m5.xlarge": 4, "m5.2xlarge": 8}[instance.Type]
	size := corev1.ResourceList{
		corev1.ResourceCPU: *resource.NewQuantity(cpus, resource.DecimalSI), corev1.ResourceMemory: *resource.NewQuantity(cpus*3800<<20, resource.BinarySI),
		corev1.ResourcePods: *resource.NewQuantity(config.Spec.Kubelet.Config.MaxPods, resource.DecimalSI), corev1.ResourceEphemeralStorage: resource.MustParse("20893676Ki"),
	}
	// The disk's two figures are those of a real AL2023 node.
	allocatable := size.DeepCopy()
	allocatable[corev1.ResourceEphemeralStorage] = resource.MustParse("18181869946")
	return instance.Node(config, size, allocatable), nil
}

// fleetOf checks that there are exactly n ready claims, with one node and one instance each, and that
// each instance passes a test, if one is given.
func (a *onAWS) fleetOf(n int, wanted func(*awstest.Instance) bool) func() error {
	return func() error {
		var claimed, joined, running []string
		for _, claim := range a.Claims() {
			if !meta.IsStatusConditionTrue(claim.Status.Conditions, model.ConditionReady) || claim.DeletionTimestamp != nil {
				return fmt.Errorf("claim %s is not ready, or is being deleted: %+v", claim.Name, claim.Status.Conditions)
			}
			claimed = append(claimed, claim.Status.ProviderID)
		}
		for _, node := range a.Nodes() {
			joined = append(joined, node.Spec.ProviderID)
		}
		for _, instance := range a.account.Instances() {
			if wanted != nil && !wanted(&instance) {
				return fmt.Errorf("%s (spot %t, image %s) is not the instance that is wanted", instance.ID, instance.Spot, instance.Image)
			}
			running = append(running, instance.ProviderID())
		}
		slices.Sort(claimed)
		slices.Sort(joined)
		slices.Sort(running)
		if len(claimed) != n || !slices.Equal(claimed, joined) || !slices.Equal(claimed, running) {
			return fmt.Errorf("want %d of each:\nclaims    %v\nnodes     %v\ninstances %v", n, claimed, joined, running)
		}
		return nil
	}
}

func holds(condition func() bool) func() error {
	return func() error {
		if !condition() {
			return errors.New("it is not so")
		}
		return nil
	}
}
