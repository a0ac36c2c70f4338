package observer

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/intake"
	"github.com/karp-sh/karp/internal/model"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/clock"
	pb "github.com/karp-sh/karp/proto"
)

type scriptedCloud struct {
	cloud.Provider
	failure           error
	created, released bool
}

func (s *scriptedCloud) Instances(context.Context) ([]*pb.Instance, error) {
	return []*pb.Instance{{ProviderId: "i-1"}}, s.failure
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

func TestAFailedListingIsReportedOnceAndRemovesNothing(t *testing.T) {
	provider := &scriptedCloud{failure: errors.New("throttled")}
	poller := NewCloud(CloudConfig{Provider: provider})
	health := func(input intake.Input) *pb.CloudHealth {
		report, _ := input.(intake.Report)
		return report.Event.GetCloudHealth()
	}
	if inputs, err := poller.PollInstances(t.Context()); err == nil || len(inputs) != 1 || health(inputs[0]).GetError() != "throttled" {
		t.Errorf("first failure: %v, %v", inputs, err)
	}
	if inputs, err := poller.PollInstances(t.Context()); err == nil || len(inputs) != 0 {
		t.Errorf("second failure: %v, %v", inputs, err)
	}
	provider.failure = nil
	if inputs, err := poller.PollInstances(t.Context()); err != nil || len(inputs) != 4 || health(inputs[0]) == nil || health(inputs[0]).GetError() != "" {
		t.Errorf("recovery: %v, %v", inputs, err)
	}
}

func TestClassFromCreationToRelease(t *testing.T) {
	server := apiserver.New(clock.New(time.Unix(1_800_000_000, 0)), rand.New(rand.NewPCG(1, 2)))
	if err := server.Classes.Create(&api.EC2NodeClass{ObjectMeta: metav1.ObjectMeta{Name: "class"}}); err != nil {
		t.Fatal(err)
	}
	provider := &scriptedCloud{}
	poller := NewCloud(CloudConfig{Provider: provider, Now: server.Clock.Now, Cluster: apiserver.Client{
		Server: server, Send: func(_ apiserver.Call, deliver func() error) error { return deliver() },
	}})
	class := func() *api.EC2NodeClass { return server.Classes.Named("class") }
	poll := func(use ClassUse) (inputs []intake.Input, wrote bool) {
		server.Clock.Advance(time.Minute)
		before := server.Version()
		inputs, err := poller.PollClass(t.Context(), class(), use)
		if !errors.Is(err, provider.failure) {
			t.Fatal(err)
		}
		return inputs, server.Version() != before
	}
	leader := ClassUse{Write: true}

	if inputs, wrote := poll(ClassUse{}); wrote || provider.created || len(inputs) != 1 {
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

	server.Classes.Delete(apiserver.Key{Name: "class"})
	if poll(leader); class() == nil {
		t.Fatal("the class went although its release failed")
	}
	provider.failure = nil
	if poll(ClassUse{Write: true, Claimed: true}); provider.released || len(class().Status.Conditions) != 1 {
		t.Errorf("a claimed class stays, and recovers: %v", class().Status)
	}
	if poll(leader); !provider.released || class() != nil {
		t.Error("the class was not released")
	}
}
