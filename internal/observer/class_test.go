package observer

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/actuator"
	"github.com/karp-sh/karp/internal/api"
	pb "github.com/karp-sh/karp/proto"
)

// oneClass is a cluster that holds a class, and a cloud that resolves it to a given status.
type oneClass struct {
	cloud.Provider
	actuator.Cluster
	class    api.EC2NodeClass
	resolved api.EC2NodeClassStatus
}

func (o *oneClass) GetClass(context.Context, actuator.Ref) (*api.EC2NodeClass, error) {
	return &o.class, nil
}

func (o *oneClass) ResolveClass(context.Context, *api.EC2NodeClass, bool) (api.EC2NodeClassStatus, *pb.ClassSizes, error) {
	return o.resolved, &pb.ClassSizes{}, nil
}

func readyStatus() api.EC2NodeClassStatus {
	return api.EC2NodeClassStatus{
		AMIs: []api.AMI{{ID: "ami-old"}}, Subnets: []api.Subnet{{ID: "subnet-a"}, {ID: "subnet-b"}}, SecurityGroups: []api.SecurityGroup{{ID: "sg-a"}},
		Conditions: []metav1.Condition{{Type: "Ready", Status: metav1.ConditionTrue, ObservedGeneration: 1}},
	}
}

func TestAStandbyWarnsOnceOfEachStatusThatItWouldChange(t *testing.T) {
	world, output := &oneClass{resolved: readyStatus()}, &strings.Builder{}
	world.class.Generation, world.class.Status = 1, readyStatus()
	poller := NewCloud(CloudConfig{Provider: world, Logger: slog.New(slog.NewTextHandler(output, &slog.HandlerOptions{Level: slog.LevelWarn}))})
	resolved := &world.resolved
	for i, step := range []struct {
		change func()
		want   string
	}{
		{func() { resolved.Subnets = []api.Subnet{{ID: "subnet-b"}, {ID: "subnet-a"}} }, ""},
		{func() { resolved.AMIs = append(resolved.AMIs, resolved.AMIs...) }, ""},
		{func() { resolved.AMIs = []api.AMI{{ID: "ami-new"}} }, "images: [ami-old] in the status, [ami-new] by karp"},
		{func() {}, ""},
		{func() { *resolved = readyStatus() }, ""},
		{func() { resolved.AMIs = []api.AMI{{ID: "ami-new"}} }, "images:"},
		{func() { resolved.Subnets = resolved.Subnets[:1] }, "subnets:"},
		{func() { resolved.SecurityGroups = nil }, "security groups:"},
		{func() { resolved.Conditions[0].Status = metav1.ConditionFalse }, "Ready: true in the status, false by karp"},
		// The leader has not yet resolved the new spec.
		{func() { world.class.Generation, resolved.AMIs = 2, nil }, ""},
	} {
		output.Reset()
		step.change()
		_, err := poller.PollClass(t.Context(), &world.class, ClassUse{})
		if got := output.String(); err != nil || !strings.Contains(got, step.want) || (got == "") != (step.want == "") {
			t.Errorf("step %d: got %q and %v, want %q", i, got, err, step.want)
		}
	}
}

func TestAClassThatIsNotReadyIsResolvedAgainSooner(t *testing.T) {
	for ready, want := range map[metav1.ConditionStatus]time.Duration{
		metav1.ConditionTrue: 5 * time.Minute, metav1.ConditionFalse: time.Minute, metav1.ConditionUnknown: time.Minute,
	} {
		world := &oneClass{resolved: readyStatus()}
		world.resolved.Conditions[0].Status = ready
		resolver := &classResolver{config: &Config{Cluster: world}, poller: NewCloud(CloudConfig{Provider: world})}
		if _, again, err := resolver.resolve(t.Context(), "class"); again != want || err != nil {
			t.Errorf("Ready=%s: again after %v, with %v", ready, again, err)
		}
	}
}
