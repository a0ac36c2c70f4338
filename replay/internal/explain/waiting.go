package explain

import (
	"cmp"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
)

// steering follows the taint that has new pods prefer other nodes.
type steering struct {
	// why is from karp's last decision to put it on, which comes before the node shows it.
	why   []*pb.Reason
	since tell.Mark
}

func (s *story) steeringChanged(now tell.Mark, before *pb.Node) {
	switch had, has := model.HasTaint(before.GetTaints(), model.SurplusTaint()), model.HasTaint(s.node.Taints, model.SurplusTaint()); {
	case has && before == nil:
		s.addRoutine(now, "It has the taint %s already", model.TaintSurplus)
	case has && !had:
		s.steering.since = now
		s.addRoutine(now, "It was tainted %s, to steer new pods away%s", model.TaintSurplus, phrase.With(": ", describe.Reasons(s.steering.why)))
	case had && !has:
		s.addRoutine(now, "The taint %s was lifted, after %s", model.TaintSurplus,
			phrase.When(!s.steering.since.Set(), "at least ")+describe.Duration(now.TimeMs-cmp.Or(s.steering.since.TimeMs, s.born.TimeMs)))
		s.steering = steering{}
	}
}

// waitingLines says what stands between a node and its removal that time alone can end.
func (s *story) waitingLines(now *state.State, h *state.Host, nowMs int64) []tell.Line {
	if h == nil || h.MarkedForDeletion() || !h.Steered() && !pricesEvictions(now, h.Pool) {
		return nil
	}
	var lines []tell.Line
	if h.Steered() && h.NonDaemonPods() > 0 {
		since := cmp.Or(s.steering.since, tell.Mark{TimeMs: h.Memory.SteeredMs})
		lines = append(lines, since.Say("For its pods to leave by themselves. It has had the taint %s for %s, so new pods prefer other nodes%s",
			model.TaintSurplus, describe.Duration(nowMs-since.TimeMs), phrase.With(": ", describe.Reasons(s.steering.why))))
	}
	for _, r := range h.Memory.Kept {
		if what := awaited(r); what != "" {
			lines = append(lines, s.kept.since.Say("For %s: %s%s", what, describe.Reason(r), timeLeft(r, nowMs)))
		}
	}
	return lines
}

func pricesEvictions(s *state.State, pool string) bool {
	return s.Settings.GetEvictionMicros() > 0 || s.Pools.Get(pool).GetEvictionMicros() > 0
}

// awaited names what ends a reason, or returns "" if it does not pass by itself.
func awaited(r *pb.Reason) string {
	switch r.Code {
	case pb.Reason_CODE_NOT_PAID_YET:
		return "the saving to be worth its evictions"
	case pb.Reason_CODE_ROLLOUT:
		return "a rollout"
	case pb.Reason_CODE_JUST_CONSOLIDATED:
		return "demand or prices to fall"
	case pb.Reason_CODE_RECENTLY_NEEDED:
		return "demand to stay away"
	case pb.Reason_CODE_TOO_RECENT:
		return "a quiet spell, which was to end at " + describe.Time(r.UntilMs)
	case pb.Reason_CODE_DO_NOT_DISRUPT:
		return phrase.When(r.Subject != "", "a pod to end")
	case pb.Reason_CODE_EARLIER_MOVE_FAILED:
		return "another try"
	case pb.Reason_CODE_ROLL_ON_TRIAL, pb.Reason_CODE_ONE_AT_A_TIME:
		return "its turn in the roll"
	case pb.Reason_CODE_GUARD_HOLD:
		return "its work to come back"
	default:
		return ""
	}
}

// timeLeft allows for a time that has moved: the log has a reason again only when it changes, or its time moves by much.
func timeLeft(r *pb.Reason, nowMs int64) string {
	switch {
	case r.UntilMs == 0:
		return ""
	case r.UntilMs > nowMs:
		return ". That is in " + describe.Duration(r.UntilMs-nowMs) + ", if nothing changes"
	default:
		return ". That time has passed: what has happened since has put it off, or karp has yet to look again"
	}
}
