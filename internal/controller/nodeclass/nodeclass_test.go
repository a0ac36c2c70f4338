package nodeclass

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/controller/actuator"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/clock"
	pb "github.com/karp-sh/karp/proto"
)

// oneClass is a cluster that holds a class, and a cloud that resolves it to a given status.
type oneClass struct {
	cloud.Provider
	actuator.Cluster
	class    api.EC2NodeClass
	resolved api.EC2NodeClassStatus
}

func (o *oneClass) GetNodeClass(context.Context, actuator.Ref) (*api.EC2NodeClass, error) {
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
	reconciler := NewReconciler(Config{Provider: world, Cluster: world, Logger: slog.New(slog.NewTextHandler(output, &slog.HandlerOptions{Level: slog.LevelWarn}))})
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
		reconciler.Reconcile(t.Context(), "class")
		if got := output.String(); !strings.Contains(got, step.want) || (got == "") != (step.want == "") {
			t.Errorf("step %d: got %q, want %q", i, got, step.want)
		}
	}
}

func TestAClassThatIsNotReadyIsResolvedAgainSooner(t *testing.T) {
	for ready, want := range map[metav1.ConditionStatus]time.Duration{
		metav1.ConditionTrue: 5 * time.Minute, metav1.ConditionFalse: time.Minute, metav1.ConditionUnknown: time.Minute,
	} {
		world := &oneClass{resolved: readyStatus()}
		world.resolved.Conditions[0].Status = ready
		if _, again := NewReconciler(Config{Provider: world, Cluster: world}).Reconcile(t.Context(), "class"); again != want {
			t.Errorf("Ready=%s: again after %v", ready, again)
		}
	}
}

func TestAReadyClassIsResolvedAtItsPeriod(t *testing.T) {
	for period, want := range map[time.Duration]time.Duration{time.Minute: time.Minute, time.Hour: 5 * time.Minute} {
		world := &oneClass{resolved: readyStatus()}
		if _, again := NewReconciler(Config{Provider: world, Cluster: world, Period: period}).Reconcile(t.Context(), "class"); again != want {
			t.Errorf("period %v: again after %v", period, again)
		}
	}
}

func TestReservationsAndPlacementGroupsAreReadEachMinuteByAStandbyToo(t *testing.T) {
	for _, spec := range []api.EC2NodeClassSpec{
		{CapacityReservationSelectorTerms: []api.CapacityReservationSelectorTerm{{ID: "cr-1"}}}, {PlacementGroupSelector: &api.PlacementGroupSelector{}},
	} {
		world := &oneClass{resolved: readyStatus(), class: api.EC2NodeClass{Spec: spec}}
		reconciler := NewReconciler(Config{Provider: world, Cluster: world, Period: time.Hour})
		for range 2 {
			if inputs, again := reconciler.Reconcile(t.Context(), "class"); again != time.Minute || len(inputs) != 1 {
				t.Errorf("%+v gave %v, and is read again after %v", spec, inputs, again)
			}
		}
	}
}

func TestAShadowPrintsAClassesWarningsOnce(t *testing.T) {
	world, output := &oneClass{resolved: readyStatus()}, &strings.Builder{}
	world.resolved.Conditions = append(world.resolved.Conditions, metav1.Condition{Type: "ConfigurationSound", Status: metav1.ConditionFalse, Message: "a-typo"})
	reconciler := NewReconciler(Config{Provider: world, Cluster: world, Logger: slog.New(slog.NewTextHandler(output, nil))})
	reconciler.Reconcile(t.Context(), "class")
	reconciler.Reconcile(t.Context(), "class")
	if strings.Count(output.String(), "a-typo") != 1 {
		t.Errorf("got %q", output)
	}
}

type scriptedCloud struct {
	cloud.Provider
	failure           error
	created, released bool
}

func (s *scriptedCloud) ResolveClass(_ context.Context, class *api.EC2NodeClass, readOnly bool) (api.EC2NodeClassStatus, *pb.ClassSizes, error) {
	s.created = s.created || !readOnly
	ready := []metav1.Condition{{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Ready"}}
	return api.EC2NodeClassStatus{Conditions: ready}, &pb.ClassSizes{NodeClass: class.Name}, s.failure
}

func (s *scriptedCloud) ReleaseClass(context.Context, *api.EC2NodeClass) error {
	s.released = s.failure == nil
	return s.failure
}

func TestClassFromCreationToRelease(t *testing.T) {
	server := apiserver.New(clock.New(time.Unix(1_800_000_000, 0)), rand.New(rand.NewPCG(1, 2)))
	if err := server.NodeClasses.Create(&api.EC2NodeClass{ObjectMeta: metav1.ObjectMeta{Name: "class"}}); err != nil {
		t.Fatal(err)
	}
	provider := &scriptedCloud{}
	reconciler := NewReconciler(Config{Provider: provider, Now: server.Clock.Now, Cluster: apiserver.Client{
		Server: server, Send: func(_ apiserver.Call, deliver func() error) error { return deliver() },
	}})
	class := func() *api.EC2NodeClass { return server.NodeClasses.Named("class") }
	type use struct{ write, claimed bool }
	poll := func(as use) (inputs []intake.Input, wrote bool) {
		server.Clock.Advance(time.Minute)
		before := server.Version()
		reconciler.config.Write = as.write
		reconciler.config.Claimed = func(context.Context, string) (bool, error) { return as.claimed, nil }
		inputs, _, err := reconciler.resolve(t.Context(), class())
		if !errors.Is(err, provider.failure) {
			t.Fatal(err)
		}
		return inputs, server.Version() != before
	}
	leader := use{write: true}

	if inputs, wrote := poll(use{}); wrote || provider.created || len(inputs) != 1 {
		t.Errorf("a standby reports the sizes and nothing else: %v", inputs)
	}
	if poll(leader); !slices.Contains(class().Finalizers, api.ClassFinalizer) || class().Annotations[api.AnnotationClassHashVersion] != api.HashVersion {
		t.Errorf("resolved as %v", class())
	}
	if _, wrote := poll(leader); wrote {
		t.Error("the same result was written again")
	}
	provider.failure = errors.New("expired token")
	if poll(leader); !meta.IsStatusConditionTrue(class().Status.Conditions, "Ready") || !meta.IsStatusConditionFalse(class().Status.Conditions, model.ConditionCloudReachable) {
		t.Errorf("a failure must show, and leave the class ready: %v", class().Status)
	}

	server.NodeClasses.Delete(apiserver.Key{Name: "class"})
	if poll(leader); class() == nil {
		t.Fatal("the class went although its release failed")
	}
	provider.failure = nil
	if poll(use{write: true, claimed: true}); provider.released || len(class().Status.Conditions) != 1 {
		t.Errorf("a claimed class stays, and recovers: %v", class().Status)
	}
	if poll(leader); !provider.released || class() != nil {
		t.Error("the class was not released")
	}
}
