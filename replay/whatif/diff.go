package whatif

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/internal/core/canon"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/step"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay"
	"github.com/karp-sh/karp/replay/internal/compare"
	"github.com/karp-sh/karp/replay/internal/tell"
	"github.com/karp-sh/karp/replay/internal/walk"
	"github.com/karp-sh/karp/scheduler"
)

// Differences is how the passes of a log are decided now, beside how they were.
type Differences struct {
	Passes int `json:"passes"`
	// Differing counts the passes that do something else, and Reworded those that only record other reasons.
	Differing int `json:"differingPasses"`
	Reworded  int `json:"rewordedPasses"`
	// Totals has the kinds of decision, and the instance types of new claims, whose numbers differ.
	Totals []Total `json:"totals"`
	// First has the first of the differing passes.
	First []PassDifference `json:"firstDifferences"`
	// NodesDrifted counts the recorded nodes that the change would drift if it were applied after the last pass.
	NodesDrifted int      `json:"nodesDrifted"`
	Notes        []string `json:"notes"`
}

// Total counts decisions of one kind over all passes.
type Total struct {
	Decision     string `json:"decision"`
	InstanceType string `json:"instanceType,omitempty"`
	Recorded     int    `json:"recorded"`
	Replayed     int    `json:"replayed"`
}

// PassDifference has the decisions that only one side of a pass made.
type PassDifference struct {
	Seq      uint64    `json:"seq"`
	Time     time.Time `json:"time"`
	Stage    string    `json:"stage"`
	Recorded []string  `json:"recorded"`
	Replayed []string  `json:"replayed"`
	// Fields says how the first two differ, where they read alike.
	Fields []string `json:"fields,omitempty"`
}

// Diff decides each recorded pass again, with the change, on the state that the pass really met. It
// keeps the details of the first few that differ.
func Diff(ctx context.Context, source replay.Source, question Question, keep int) (*Differences, error) {
	log, changed, span, err := question.open(source)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	d := &differ{log: log, span: span, keep: keep, totals: map[Total]*Total{}}
	if d.overlay, err = newOverlay(changed); err != nil {
		return nil, err
	}
	err = log.Walk(ctx, walk.From{TimeMs: span.StartMs}, walk.Visitor{
		Before: d.event, Progress: source.Progress,
		BeforeRestore: func(walk.Restore) error { d.endPass(); d.scheduler = scheduler.New(); return nil },
	})
	if err != nil {
		return nil, err
	}
	d.endPass()
	result := d.finish()
	var drifting []string
	result.NodesDrifted, drifting, err = driftNotes(log.State(), changed)
	if log.State().Epoch.GetRole() == pb.Epoch_ROLE_SHADOW {
		result.Notes = append(result.Notes, "karp only watched this cluster, so both sides are karp's proposals, and neither is what Karpenter did")
	}
	result.Notes = append(append(result.Notes, drifting...), question.cutNotes(log)...)
	return result, err
}

type differ struct {
	Differences
	log       *walk.Log
	span      walk.Span
	keep      int
	overlay   *overlay
	scheduler *scheduler.Scheduler
	// totals is keyed by a Total without its counts.
	totals map[Total]*Total

	// pass is the one whose recorded decisions are still coming.
	pass               *pb.Event
	recorded, replayed []choice
	// standing has the classes of pods that were refused before the pass.
	standing map[uint64]bool
}

// choice is a decision, worded while the state still knows what it names.
type choice struct {
	decision *pb.Decision
	text     string
}

func (d *differ) choiceOf(event *pb.Event) choice {
	c := choice{decision: cmp.Or(event.GetDecision(), event.GetProposal())}
	if len(d.First) < d.keep {
		c.text = describe.Action(c.decision, d.log.Names())
		if c.decision.GetRefuse() != nil {
			c.text = describe.Decision(c.decision, d.log.Names())
		}
	}
	return c
}

func (d *differ) event(event *pb.Event) error {
	if event.GetDecision() != nil || event.GetProposal() != nil {
		if d.pass != nil {
			d.recorded = append(d.recorded, d.choiceOf(event))
		}
		return nil
	}
	d.endPass()
	if event.TimeMs > d.span.EndMs {
		return walk.ErrStop
	}
	if event.GetPass() == nil || event.TimeMs < d.span.StartMs {
		return nil
	}
	return d.beginPass(event)
}

func (d *differ) beginPass(pass *pb.Event) error {
	s := d.log.State()
	var events []*pb.Event
	err := step.Contain(func() error {
		return d.overlay.during(s, func() { events = step.Decide(d.log.Handle(), d.scheduler, pass.TimeMs) })
	})
	if err != nil {
		return fmt.Errorf("deciding the pass at sequence %d: %w", pass.Seq, err)
	}
	d.pass, d.recorded, d.replayed, d.standing = pass, nil, nil, map[uint64]bool{}
	for _, event := range events[min(1, len(events)):] {
		d.replayed = append(d.replayed, d.choiceOf(event))
	}
	for template := range s.Refusals.All() {
		d.standing[template] = true
	}
	return nil
}

func (d *differ) endPass() {
	pass := d.pass
	if d.pass = nil; pass == nil {
		return
	}
	d.Passes++
	same := slices.EqualFunc(d.recorded, d.replayed, func(a, b choice) bool { return proto.Equal(a.decision, b.decision) })
	recorded, replayed := slices.DeleteFunc(d.recorded, d.onlyGivesReasons), slices.DeleteFunc(d.replayed, d.onlyGivesReasons)
	for _, c := range recorded {
		d.totalOf(c).Recorded++
	}
	for _, c := range replayed {
		d.totalOf(c).Replayed++
	}
	if same {
		return
	}
	recorded, replayed = without(recorded, replayed), without(replayed, recorded)
	if len(recorded)+len(replayed) == 0 {
		d.Reworded++
		return
	}
	d.Differing++
	if len(d.First) >= d.keep {
		return
	}
	difference := PassDifference{Seq: pass.Seq, Time: tell.Time(pass.TimeMs), Stage: describe.Word(pass.GetPass().Stage), Recorded: textsOf(recorded), Replayed: textsOf(replayed)}
	if len(recorded) > 0 && len(replayed) > 0 && recorded[0].text == replayed[0].text {
		difference.Fields = compare.Fields(essenceOf(recorded[0].decision), essenceOf(replayed[0].decision))
	}
	d.First = append(d.First, difference)
}

// onlyGivesReasons is true of the decisions that are logged whenever reasons change. With a change
// in force they would come again in every pass, since the recorded state has the old reasons.
func (d *differ) onlyGivesReasons(c choice) bool {
	switch kind := c.decision.Kind.(type) {
	case *pb.Decision_Keep, *pb.Decision_Wait, *pb.Decision_Warn, *pb.Decision_UpdatePool, *pb.Decision_UpdateOverlay, *pb.Decision_UpdateBuffer, *pb.Decision_Shortfall:
		return true
	case *pb.Decision_Refuse:
		return kind.Refuse.Count > 0 && d.standing[kind.Refuse.Template]
	default:
		return false
	}
}

// essenceOf leaves out a decision's reasons, and what follows from its place in the log.
func essenceOf(decision *pb.Decision) *pb.Decision {
	essence := proto.CloneOf(decision)
	essence.Reasons = nil
	if create := essence.GetCreateClaim(); create.GetClaim() != nil {
		create.Claim.Name, create.RunnerUp, create.Move = "", nil, min(create.Move, 1)
		// The first release left shared tenancy unsaid, which would make each of its claims differ.
		create.Claim.Labels = slices.DeleteFunc(create.Claim.Labels, func(label *pb.Label) bool {
			return label.Key == model.LabelTenancy && label.Value == model.TenancyDefault
		})
	}
	if move := essence.GetStartMove(); move != nil {
		clear(move.Replacements)
	}
	for _, count := range slices.Concat(essence.GetCreateClaim().GetClaim().GetReserved(), essence.GetReserve().GetCounts(), essence.GetRelease().GetCounts()) {
		count.Owner = nil
	}
	return essence
}

// without returns the choices that the others have no match for.
func without(choices, others []choice) (left []choice) {
	matches := map[uint64]int{}
	for _, other := range others {
		matches[canon.Sum64(essenceOf(other.decision))]++
	}
	for _, c := range choices {
		if key := canon.Sum64(essenceOf(c.decision)); matches[key] > 0 {
			matches[key]--
		} else {
			left = append(left, c)
		}
	}
	return left
}

func textsOf(choices []choice) []string {
	texts := make([]string, len(choices))
	for i, c := range choices {
		texts[i] = c.text
	}
	return texts
}

func (d *differ) totalOf(c choice) *Total {
	key := Total{Decision: describe.DecisionKind(c.decision), InstanceType: c.decision.GetCreateClaim().GetClaim().GetPlanned().GetInstanceType()}
	if d.totals[key] == nil {
		d.totals[key] = new(key)
	}
	return d.totals[key]
}

func (d *differ) finish() *Differences {
	d.Totals, d.First, d.Notes = []Total{}, append([]PassDifference{}, d.First...), append([]string{}, d.overlay.notes...)
	for _, build := range d.log.OtherBuilds() {
		d.Notes = append(d.Notes, build+", so some differences come from the build")
	}
	for _, total := range slices.SortedFunc(maps.Values(d.totals), func(a, b *Total) int {
		return cmp.Or(cmp.Compare(a.Decision, b.Decision), cmp.Compare(a.InstanceType, b.InstanceType))
	}) {
		if total.Recorded != total.Replayed {
			d.Totals = append(d.Totals, *total)
		}
	}
	return &d.Differences
}
