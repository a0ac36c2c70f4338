package scheduler_test

import (
	"slices"
	"testing"

	pb "github.com/karp-sh/karp/proto"
)

func TestOnlyAQuarantinedMachineSparesAClaimWithNoNode(t *testing.T) {
	for kind, timesOut := range map[pb.ObjectKind]bool{pb.ObjectKind_OBJECT_KIND_POD: true, pb.ObjectKind_OBJECT_KIND_NODE: false} {
		settings := defaultSettings()
		r := newRig(t, settings, &pb.Catalog{}, &pb.ClassSizes{NodeClass: "default"})
		r.apply(
			&pb.Event{Kind: &pb.Event_Instance{Instance: &pb.Instance{ProviderId: "i-1"}}},
			&pb.Event{Kind: &pb.Event_Claim{Claim: &pb.Claim{Name: "silent", ProviderId: "i-1", CreatedMs: startMs - settings.RegistrationTimeoutMs}}},
			&pb.Event{Kind: &pb.Event_Quarantine{Quarantine: &pb.Quarantine{Object: &pb.ObjectRef{Kind: kind, Name: "odd"}}}},
		)
		r.sync()
		_, decisions := r.runUntil(pb.Pass_STAGE_LIFECYCLE)
		deleted := slices.ContainsFunc(decisions, func(d *pb.Decision) bool {
			return d.GetDeleteClaim().GetReason() == pb.RemovalReason_REMOVAL_REASON_NEVER_REGISTERED
		})
		if deleted != timesOut {
			t.Errorf("with an %s quarantined: %v", kind, decisions)
		}
	}
}

func TestRegistrationIsTriedAgainWhileAQuarantineHoldsUpItsTimeOut(t *testing.T) {
	settings := defaultSettings()
	r := newRig(t, settings, &pb.Catalog{}, &pb.ClassSizes{NodeClass: "default"})
	r.apply(
		&pb.Event{Kind: &pb.Event_Instance{Instance: &pb.Instance{ProviderId: "i-1"}}},
		&pb.Event{Kind: &pb.Event_Claim{Claim: &pb.Claim{Name: "late", ProviderId: "i-1", CreatedMs: startMs - settings.RegistrationTimeoutMs}}},
		&pb.Event{Kind: &pb.Event_Node{Node: &pb.Node{Name: "node", ProviderId: "i-1"}}},
		&pb.Event{Kind: &pb.Event_Quarantine{Quarantine: &pb.Quarantine{Object: &pb.ObjectRef{Kind: pb.ObjectKind_OBJECT_KIND_POD, Name: "odd"}}}},
	)
	r.sync()
	for tries, passes := 0, 0; tries < 2; passes++ {
		if passes == 10 {
			t.Fatalf("registration was tried %d times", tries)
		}
		pass, decisions := r.runUntil(pb.Pass_STAGE_LIFECYCLE)
		r.record(pass, decisions)
		if len(decisions) == 1 && decisions[0].GetUpdateNode().GetPurpose() == pb.UpdateNode_PURPOSE_REGISTER {
			tries++
			r.apply(&pb.Event{Kind: &pb.Event_Outcome{Outcome: &pb.Outcome{Intent: r.seq, Error: "the webhook is down"}}})
		}
	}
}
