package provider

import (
	"context"
	"fmt"
	"net/netip"
	"path"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/cloud/aws/internal/account"
	"github.com/karp-sh/karp/cloud/aws/internal/cluster"
	"github.com/karp-sh/karp/cloud/internal/contract"
	"github.com/karp-sh/karp/cloud/internal/machine"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/test/awstest"
	pb "github.com/karp-sh/karp/proto"
)

// These tests run twice: against canned answers in `make test`, and against moto in `make e2e`.

const (
	createFleet = "ec2:CreateFleet"
	zoneA       = "us-east-1a"
)

type kubernetes struct{ pools *[]*api.NodePool }

func (k kubernetes) Pools(context.Context) ([]*api.NodePool, error) { return *k.pools, nil }

func (kubernetes) Version(context.Context) (string, error) {
	return "v" + awstest.KubernetesVersion + ".3-eks-1", nil
}
func (kubernetes) DNS(context.Context) (netip.Addr, error) { return netip.ParseAddr("10.96.0.10") }

type fixture struct {
	*testing.T
	*awstest.Account
	cloud.Provider
	class  *api.EC2NodeClass
	pools  []*api.NodePool
	config Config
	sdk    aws.Config
	// ahead is how far the provider's clock has been moved.
	ahead  atomic.Int64
	fenced atomic.Pointer[error]
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{T: t, Account: awstest.NewAccount(t)}
	f.Change(func(w *awstest.World) {
		w.Types = []string{"m5.large", "m5.xlarge", "m5.2xlarge", "m6g.large", "g4dn.xlarge", "inf2.xlarge"}
	})
	discovery := map[string]string{awstest.DiscoveryTag: f.Cluster}
	f.class = &api.EC2NodeClass{
		ObjectMeta: metav1.ObjectMeta{Name: "default", UID: "uid-1", Generation: 1},
		Spec: api.EC2NodeClassSpec{
			InstanceProfile:            "nodes",
			AMISelectorTerms:           []api.AMISelectorTerm{{Alias: "al2023@latest"}},
			SubnetSelectorTerms:        []api.SubnetSelectorTerm{{Tags: discovery}},
			SecurityGroupSelectorTerms: []api.SecurityGroupSelectorTerm{{Tags: discovery}},
		},
	}
	f.config = Config{Cluster: cluster.Config{Kubernetes: kubernetes{&f.pools}, CA: func() ([]byte, error) { return []byte("ca"), nil }}, Overheads: machine.DefaultOverheads(), Queue: f.Cluster}
	f.sdk = f.Config(awstest.ControllerKey)
	f.restart()
	return f
}

func (f *fixture) restart() cloud.Provider {
	clock := account.Clock{Now: func() time.Time { return time.Now().Add(time.Duration(f.ahead.Load())) }, MaxBackoff: time.Millisecond}
	f.Provider = New(account.New(f.sdk, f.Cluster, clock, func() error {
		if err := f.fenced.Load(); err != nil {
			return *err
		}
		return nil
	}), f.config)
	return f.Provider
}

func (f *fixture) wait(d time.Duration) { f.ahead.Add(int64(d)) }

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// running is what the account has, whatever the provider thinks.
func (f *fixture) running() []awstest.Instance { return f.Account.Instances() }

// tryResolve stores the status as the observer would.
func (f *fixture) tryResolve() (*pb.ClassSizes, error) {
	status, sizes, err := f.ResolveClass(f.Context(), f.class, false)
	if sizes != nil {
		f.class.Status = status
	}
	return sizes, err
}

func (f *fixture) resolve() *pb.ClassSizes {
	f.Helper()
	sizes, err := f.tryResolve()
	f.must(err)
	return sizes
}

func (f *fixture) ready() metav1.Condition {
	return *meta.FindStatusCondition(f.class.Status.Conditions, "Ready")
}

func launchOf(id string, size int32, types ...string) *pb.Launch {
	launch := &pb.Launch{Stamp: &pb.LaunchStamp{Id: id, Attempt: 1, Size: size}, Pool: "pool", NodeClass: "default"}
	for _, name := range types {
		launch.Options = append(launch.Options, &pb.Offering{InstanceType: name, Zone: zoneA, CapacityType: pb.CapacityType_CAPACITY_TYPE_ON_DEMAND})
	}
	return launch
}

func (f *fixture) prepare(launch *pb.Launch) string {
	f.Helper()
	if len(f.class.Status.Conditions) == 0 {
		f.resolve()
	}
	request, err := f.Prepare(f.Context(), launch, f.class)
	f.must(err)
	return request
}

func (f *fixture) launch(launch *pb.Launch) []*pb.Instance {
	f.Helper()
	result, err := f.Launch(f.Context(), f.prepare(launch))
	f.must(err)
	return result.Instances
}

func (f *fixture) refuse(code string) {
	f.Change(func(w *awstest.World) { w.Refusal = func(string, string, bool) string { return code } })
}

func TestContract(t *testing.T) {
	contract.Run(t, func(t *testing.T) contract.Subject {
		t.Helper()
		f := newFixture(t)
		return contract.Subject{
			Provider: f.Provider, Class: f.class, Restart: f.restart,
			Limit: func(limited string, spare int) {
				f.Change(func(w *awstest.World) {
					w.Refusal = func(instanceType, _ string, _ bool) string {
						if instanceType == limited {
							if spare--; spare < 0 {
								return "InsufficientInstanceCapacity"
							}
						}
						return ""
					}
				})
			},
			Account:   f.levers(),
			LoseReply: func() { f.Inject(createFleet, account.Attempts, awstest.LoseReply) },
			Warn: func(providerID string) {
				f.Notify(t, "EC2 Spot Instance Interruption Warning", fmt.Sprintf(`{"instance-id":%q,"instance-action":"terminate"}`, path.Base(providerID)))
			},
		}
	})
}

func (f *fixture) levers() contract.Account {
	return contract.Account{
		Reserve: func(r *pb.Reservation, count int32, tags map[string]string) {
			made := awstest.Reservation{ID: r.Id, Type: r.InstanceType, Zone: r.Zone, Count: int(count), Tags: tags}
			switch r.Kind {
			case pb.Reservation_KIND_BLOCK:
				made.Market, made.Ends = awstest.Block, time.UnixMilli(r.EndsMs)
			case pb.Reservation_KIND_INTERRUPTIBLE:
				made.Market = awstest.Interruptible
			default:
			}
			f.Reserve(made)
		},
		Cancel: f.CancelReservation,
		AddGroup: func(group machine.PlacementGroup) {
			f.Change(func(w *awstest.World) { w.Types = append(w.Types, "t3.large") })
			f.AddPlacementGroup(awstest.PlacementGroup{ID: group.ID, Name: group.ID, Strategy: awstest.Strategy(group.Strategy), Partitions: int(group.Partitions)})
		},
		Shift: func(zoneID string, until time.Time) {
			f.Change(func(w *awstest.World) { w.Shifts = []awstest.Shift{{ZoneID: zoneID, Expires: until}} })
		},
	}
}
