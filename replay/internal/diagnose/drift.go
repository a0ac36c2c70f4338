package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
)

// drift is how a claim came to differ from its pool or node class.
type drift struct {
	marked tell.Line
	// how is in karp's words, and empty where the claim was only watched.
	how string
	// kept is when the churn guard first kept it for having drifted at once.
	kept tell.Line
	// curedMs is when it stopped being drifted.
	curedMs int64
}

func (d *doctor) claimUpdated(update *pb.UpdateClaim) {
	l := d.lives.Get(update.Claim)
	for _, c := range update.Conditions {
		if l != nil && c.Type == model.ConditionDrifted {
			l.drift.how = cmp.Or(l.drift.how, describe.Reasons(c.Reasons))
		}
	}
}

func (d *doctor) observeDrift(l *life, h *state.Host) {
	c := model.FindCondition(h.Claim.GetConditions(), model.ConditionDrifted)
	if c.GetStatus() != pb.Truth_TRUTH_TRUE {
		if l.drift.kept.Text != "" {
			l.drift.curedMs = cmp.Or(l.drift.curedMs, d.now.TimeMs)
		}
		return
	}
	if l.drift.curedMs = 0; l.drift.marked.Text == "" {
		l.drift.marked = d.now.Say("Claim %s is marked as drifted%s", l.claim, phrase.When(c.Reason != "", " ("+c.Reason+")"))
	}
	i := slices.IndexFunc(h.Memory.Kept, func(r *pb.Reason) bool { return r.Code == pb.Reason_CODE_BORN_DRIFTED })
	if i >= 0 && !l.foreign && l.drift.kept.Text == "" {
		l.drift.kept = d.now.Say("Node %s is not replaced: %s", l.node, describe.Reason(h.Memory.Kept[i]))
	}
}

// judgeDrift reports a loop that the guard held back, which leaves no churn to find.
func (d *doctor) judgeDrift(l *life) {
	if l.drift.kept.Text == "" {
		return
	}
	endMs := cmp.Or(l.drift.curedMs, l.deleted.TimeMs, l.goneMs)
	found := d.group(BornDrifted, l.pool, "")
	found.blame(l)
	found.details.Add(l.drift.how)
	found.span(l.born.TimeMs, cmp.Or(endMs, d.now.TimeMs))
	found.cite(l.birth(), l.drift.marked, l.drift.kept)
	found.ongoing = found.ongoing || endMs == 0
	found.word = func(i *incident) wording {
		return wording{
			summary:   fmt.Sprintf("%s (%s) of NodePool %s drifted at once, and the churn guard put off replacing %s", describe.Count(i.nodes, "node"), i.types, i.pool, phrase.Either(i.nodes == 1, "it", "them")),
			cause:     "No pool or node class had changed, so a replacement would drift too" + howDrifted(i.details),
			otherLoss: "pods ran on nodes that differ from their pool or node class",
			remedy:    tell.Remedy(&pb.Reason{Code: pb.Reason_CODE_BORN_DRIFTED}),
		}
	}
}

func howDrifted(details tell.Names) string {
	return phrase.With(". The first drifted because ", details.First())
}
