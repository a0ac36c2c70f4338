package scheduler_test

import (
	"testing"

	pb "github.com/karp-sh/karp/proto"
)

func TestALaunchIsInDoubtUnlessThisLogSawItGiveNothing(t *testing.T) {
	const earlier, own, later = startMs - 20_000, startMs, startMs + 20_000
	for name, test := range map[string]struct {
		attempt   int32
		startedMs int64
		want      pb.Launch_Mode
	}{
		"the attempt that failed":                    {2, own, pb.Launch_MODE_UNSPECIFIED},
		"the one before it":                          {1, earlier, pb.Launch_MODE_UNSPECIFIED},
		"another replica's, of the same number":      {2, later, pb.Launch_MODE_REPEAT},
		"the same, by a clock that is behind":        {2, earlier, pb.Launch_MODE_REPEAT},
		"another replica's, of a number that is low": {1, later, pb.Launch_MODE_REPEAT},
	} {
		claim := func(stamp *pb.LaunchStamp) *pb.Event {
			return &pb.Event{Kind: &pb.Event_Claim{Claim: &pb.Claim{
				Name: "a", Uid: "a", Pool: "general", NodeClass: "default", CreatedMs: startMs, Finalizer: true, Launch: stamp,
			}}}
		}
		r := withBothTenancies(t, &pb.Pool{})
		failed := &pb.Launch{Stamp: &pb.LaunchStamp{Id: "a", Attempt: 2, Size: 1, StartedMs: own}, Claims: []string{"a"}}
		r.apply(claim(nil))
		r.record(&pb.Pass{Stage: pb.Pass_STAGE_LIFECYCLE}, []*pb.Decision{{Kind: &pb.Decision_Launch{Launch: failed}}})
		r.apply(&pb.Event{Kind: &pb.Event_Outcome{Outcome: &pb.Outcome{Intent: r.seq, Error: "the claim could not be stamped"}}})

		r.nowMs = later
		r.apply(claim(&pb.LaunchStamp{Id: "a", Attempt: test.attempt, Size: 1, StartedMs: test.startedMs}))
		launch := r.await(func(d *pb.Decision) bool { return d.GetLaunch() != nil }).GetLaunch()
		if launch == nil || launch.Mode != test.want {
			t.Errorf("%s: got %v", name, launch)
		}
	}
}
