package scheduler_test

import (
	"slices"
	"testing"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler"
)

func TestAReservationTakesOnlyNodesOfItsTenancy(t *testing.T) {
	dedicated := []*pb.Requirement{in(model.LabelTenancy, model.TenancyDedicated)}
	for name, test := range map[string]struct {
		pool, pod            []*pb.Requirement
		dedicated, wantsSlot bool
	}{
		"both shared":             {wantsSlot: true},
		"a dedicated reservation": {dedicated: true},
		"a dedicated pool":        {pool: dedicated},
		"a dedicated pod":         {pod: dedicated},
		"dedicated like the pool": {pool: dedicated, dedicated: true, wantsSlot: true},
		"dedicated like the pod":  {pod: dedicated, dedicated: true, wantsSlot: true},
	} {
		pod := &pb.PodTemplate{}
		if test.pod != nil {
			pod.NodeTerms = []*pb.Selector{selecting(test.pod...)}
		}
		r := twoTypes(t, &pb.ClassSizes{Reservations: []*pb.Reservation{{Id: "cr-1", InstanceType: "cheap", Zone: "a", Dedicated: test.dedicated}}}, pod)
		r.apply(reading(startMs, "cr-1", 1, 1), &pb.Event{Kind: &pb.Event_Pool{Pool: &pb.Pool{Name: "general", NodeClass: "default", Requirements: test.pool}}})
		_, d := r.firstDecision()
		if planned := d.GetCreateClaim().GetClaim().GetPlanned(); planned == nil || (planned.Reservation != "") != test.wantsSlot {
			t.Errorf("%s: got %v", name, d)
		}
	}
}

// withBothTenancies has a free slot of each tenancy, of which the shared one is the cheaper.
func withBothTenancies(t *testing.T, pool *pb.Pool) *rig {
	r := twoTypes(t, &pb.ClassSizes{Reservations: []*pb.Reservation{
		{Id: "cr-1", InstanceType: "cheap", Zone: "a"}, {Id: "cr-2", InstanceType: "dear", Zone: "a", Dedicated: true},
	}}, &pb.PodTemplate{NodeSelector: labelList(map[string]string{poolKey: "none"})})
	settings := defaultSettings()
	settings.StaticCapacity, settings.ReservedCapacity = true, true
	pool.Name, pool.NodeClass, pool.Requirements = "general", "default", []*pb.Requirement{in(model.LabelTenancy, model.TenancyDedicated)}
	r.apply(&pb.Event{Kind: &pb.Event_Settings{Settings: settings}}, &pb.Event{Kind: &pb.Event_Pool{Pool: pool}},
		reading(startMs, "cr-1", 1, 1), reading(startMs, "cr-2", 1, 1))
	return r
}

// await runs passes until one has a decision that is wanted.
func (r *rig) await(wanted func(*pb.Decision) bool) *pb.Decision {
	for range 20 {
		r.nowMs = max(r.nowMs, scheduler.NextDue(r.state))
		pass, decisions := r.decider.Decide(r.state, r.nowMs)
		if at := slices.IndexFunc(decisions, wanted); at >= 0 {
			return decisions[at]
		}
		r.record(pass, decisions)
	}
	return nil
}

func TestAStaticPoolTakesTheReservationOfItsTenancy(t *testing.T) {
	d := withBothTenancies(t, &pb.Pool{Replicas: new(int64(1))}).await(func(d *pb.Decision) bool { return d.GetCreateClaim() != nil })
	if d.GetCreateClaim().GetClaim().GetPlanned().GetReservation() != "cr-2" {
		t.Errorf("got %v", d)
	}
}

func TestAClaimWithoutAPlanIsLaunchedIntoTheReservationOfItsTenancy(t *testing.T) {
	r := withBothTenancies(t, &pb.Pool{})
	r.apply(&pb.Event{Kind: &pb.Event_Claim{Claim: &pb.Claim{
		Name: "adopted", Uid: "adopted", Pool: "general", NodeClass: "default", CreatedMs: startMs, Finalizer: true,
		Requirements: []*pb.Requirement{in(model.LabelTenancy, model.TenancyDedicated), in(capacityKey, "reserved")},
	}}})
	options := r.await(func(d *pb.Decision) bool { return d.GetLaunch() != nil }).GetLaunch().GetOptions()
	if len(options) != 1 || options[0].Reservation != "cr-2" {
		t.Errorf("got %v", options)
	}
}
