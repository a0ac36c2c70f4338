package kubeevents

import (
	"slices"
	"strconv"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
)

// VoidProtection tells a pod that its do-not-disrupt annotation protects nothing. One pod of a class speaks for all, each hour.
func (b *Board) VoidProtection(now reducer.State, nowMs int64, pod intake.Observation) {
	s := state.Open(now)
	t := warning("InvalidDoNotDisruptAnnotation").every(model.Hour)
	class := key{reason: t.reason, detail: strconv.FormatUint(pod.Template.GetId(), 16)}
	if s.Epoch.GetRole() != pb.Epoch_ROLE_LEADER || b.quietUntil[class] > nowMs || b.full(lane{pod.Kind, t.warning}) {
		return
	}
	b.remember(class, nowMs, t.windowMs)
	namespace, name := state.SplitName(pod.Name)
	word := func() string {
		return "the annotation " + api.AnnotationDoNotDisrupt + ` protects nothing: write "true", or a duration such as 2h`
	}
	author{State: s, board: b, event: &pb.Event{Seq: s.Seq, TimeMs: nowMs}}.post(t, "", word, Object{Kind: pod.Kind, Namespace: namespace, Name: name, UID: pod.UID})
}

// timedProtections tells the pods that keep a node for a time until when, and those that have kept it that their time is up.
func (a author) timedProtections(claim string, reasons []*pb.Reason) {
	h, nowMs := a.HostOfClaim(claim), a.event.TimeMs
	if h == nil {
		return
	}
	for _, reason := range slices.Concat(reasons, h.Memory.Kept, h.Memory.Waiting) {
		if reason.Code != pb.Reason_CODE_DO_NOT_DISRUPT || reason.UntilMs == 0 {
			continue
		}
		i := slices.IndexFunc(h.Pods(), func(p *state.Pod) bool { return p.QualifiedName() == reason.Subject })
		if i < 0 {
			continue
		}
		t, lead := normal("DoNotDisruptUntil").every(reason.UntilMs-nowMs), " protects the pod until "
		if reason.UntilMs <= nowMs {
			t, lead = normal("DoNotDisruptGracePeriodElapsed").every(model.Day), " stopped protecting the pod at "
		} else if !slices.Contains(reasons, reason) {
			continue
		}
		end := describe.Time(reason.UntilMs)
		a.post(t, end, func() string { return api.AnnotationDoNotDisrupt + lead + end }, podObject(h.Pods()[i].Ref()))
	}
}
