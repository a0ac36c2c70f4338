package observer

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/engine/intake"
	pb "github.com/karp-sh/karp/proto"
)

type scriptedCloud struct {
	cloud.Provider
	failure error
}

func (s *scriptedCloud) Instances(context.Context) ([]*pb.Instance, error) {
	return []*pb.Instance{{ProviderId: "i-1"}}, s.failure
}

func TestAFailedListingIsReportedOnceAndRemovesNothing(t *testing.T) {
	provider := &scriptedCloud{failure: errors.New("throttled")}
	poller := NewCloud(provider)
	health := func(input intake.Input) *pb.CloudHealth {
		report, _ := input.(intake.Report)
		return report.Event.GetCloudHealth()
	}
	if inputs, err := poller.pollInstances(t.Context()); err == nil || len(inputs) != 1 || health(inputs[0]).GetError() != "throttled" {
		t.Errorf("first failure: %v, %v", inputs, err)
	}
	if inputs, err := poller.pollInstances(t.Context()); err == nil || len(inputs) != 0 {
		t.Errorf("second failure: %v, %v", inputs, err)
	}
	provider.failure = nil
	if inputs, err := poller.pollInstances(t.Context()); err != nil || len(inputs) != 4 || health(inputs[0]) == nil || health(inputs[0]).GetError() != "" {
		t.Errorf("recovery: %v, %v", inputs, err)
	}
}

func TestAFailingPollBacksOffUpToItsPeriod(t *testing.T) {
	provider := &scriptedCloud{failure: errors.New("throttled")}
	poll := every(instancePeriod, NewCloud(provider).pollInstances)
	for i, want := range []int{10, 20, 40, 80, 120, 120, 120, 10} {
		if provider.failure = errors.New("throttled"); i == 6 {
			provider.failure = nil
		}
		if _, again := poll(t.Context()); again != time.Duration(want)*time.Second {
			t.Errorf("poll %d: again after %v, want %d s", i, again, want)
		}
	}
}
