package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/budget"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/settings"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
)

// field is one part of a pool's spec, in words.
type field struct{ name, value string }

func fieldsOf(p *pb.Pool) []field {
	list := func(items []string) string { return cmp.Or(strings.Join(items, ", "), "none") }
	optional := func(ms *int64, absent string) string {
		if ms == nil {
			return absent
		}
		return describe.Duration(*ms)
	}
	labels := slices.DeleteFunc(slices.Clone(p.Labels), func(l *pb.Label) bool { return l.Key == model.LabelNodeClass })
	return []field{
		{"requirements", list(phrase.Each(p.Requirements, func(r *pb.Requirement) string { return r.Key + " " + model.RequirementText(r) }))},
		{"taints", list(phrase.Each(p.Taints, model.TaintText))},
		{"startupTaints", list(phrase.Each(p.StartupTaints, model.TaintText))},
		{"labels", list(phrase.Each(labels, func(l *pb.Label) string { return l.Key + "=" + l.Value }))},
		{"nodeClassRef", p.NodeClass},
		{"limits", list(phrase.Each(p.Limits, func(a *pb.Amount) string { return a.Name + " " + describe.Quantity(a.Name, a.Value) }))},
		{"replicas", phrase.Either(p.Replicas == nil, notSet, fmt.Sprint(p.GetReplicas()))},
		{"weight", fmt.Sprint(p.Weight)},
		{"consolidationPolicy", policyName(p.ConsolidationPolicy)},
		{"consolidateAfter", optional(p.ConsolidateAfterMs, "Never")},
		{"budgets", list(phrase.Each(p.Budgets, budgetText)) + phrase.With(" in time zone ", p.TimeZone.GetName())},
		{"expireAfter", phrase.Either(p.ExpireAfterMs == 0, "Never", describe.Duration(p.ExpireAfterMs))},
		{"terminationGracePeriod", optional(p.GracePeriodMs, "none")},
		{api.AnnotationEvictionPrice, phrase.Either(p.EvictionMicros == nil, notSet, describe.Dollars(p.GetEvictionMicros()))},
		{api.AnnotationNodeCost, phrase.Either(p.NodeCostMicros == 0, notSet, describe.Price(p.NodeCostMicros))},
		{api.AnnotationMinOnDemand, phrase.Either(p.MinOnDemandPercent == 0, notSet, fmt.Sprint(p.MinOnDemandPercent))},
		{api.AnnotationMinSize, phrase.Either(len(p.MinSize) == 0, notSet, settings.FormatAmounts(p.MinSize))},
	}
}

// notSet is the value of a field that is worth a word only when it changes.
const notSet = "not set"

func policyName(policy pb.ConsolidationPolicy) string {
	words := phrase.Each(strings.Fields(describe.Word(policy)), func(word string) string { return strings.ToUpper(word[:1]) + word[1:] })
	return strings.Join(words, "")
}

func budgetText(b *pb.Budget) string {
	return fmt.Sprint(b.Nodes) + phrase.When(b.Percent, "%") + phrase.With(" for ", strings.Join(phrase.Each(b.Reasons, budget.ReasonName), " or ")) +
		phrase.When(b.Schedule != "", fmt.Sprintf(" for %s from %q", describe.Duration(b.DurationMs), b.Schedule))
}

// specLines gives a pool as the API server stored it, which is not always as it was written.
func specLines(p *pb.Pool, nodeClass *pb.NodeClass) []tell.Line {
	if p == nil {
		return nil
	}
	const nodeFields = 5
	set := slices.DeleteFunc(fieldsOf(p), func(f field) bool { return f.value == notSet })
	fields := phrase.Each(set, func(f field) string { return f.name + ": " + f.value })
	lines := []tell.Line{
		tell.Say("NodePool %s, generation %d, as the API server stored it, has %s", p.Name, p.Generation, fields[0]),
		tell.Say("Its nodes get %s", strings.Join(fields[1:nodeFields], "; ")), tell.Say("It has %s", strings.Join(fields[nodeFields:], "; ")),
	}
	return slices.Concat(lines, flawLines("NodePool "+p.Name, p.Flaws), flawLines("EC2NodeClass "+nodeClass.GetName(), nodeClass.GetFlaws()))
}

func flawLines(object string, flaws []*pb.Flaw) []tell.Line {
	var lines []tell.Line
	for _, flaw := range flaws {
		if flaw.Kind == pb.Flaw_KIND_DROPPED_KEY {
			lines = append(lines, tell.Say("The key %q was applied to %s, but the API server dropped it, so it was NOT in force%s",
				flaw.Field, object, phrase.With(": ", flaw.Message)))
		} else {
			lines = append(lines, tell.Say("In %s, %s is %s%s", object, flaw.Field, describe.Word(flaw.Kind), phrase.With(": ", flaw.Message)))
		}
	}
	return lines
}

func poolChanges(before, after *pb.Pool) string {
	var changes []string
	old := fieldsOf(before)
	for i, f := range fieldsOf(after) {
		if f != old[i] {
			changes = append(changes, fmt.Sprintf("%s from (%s) to (%s)", f.name, old[i].value, f.value))
		}
	}
	if before.DeletedMs == 0 && after.DeletedMs != 0 {
		changes = append(changes, "it is being deleted")
	}
	return strings.Join(changes, ", ")
}

func settingChanges(before, after *pb.Settings) string {
	old, now := strings.Split(describe.Settings(before), "; "), strings.Split(describe.Settings(after), "; ")
	only := func(these, those []string) string {
		return strings.Join(slices.DeleteFunc(slices.Clone(these), func(s string) bool { return slices.Contains(those, s) }), "; ")
	}
	added, dropped := only(now, old), only(old, now)
	if added == "" {
		return phrase.With("no longer ", strings.ReplaceAll(dropped, "; ", "; no longer "))
	}
	return added + phrase.When(dropped != "", " (before: "+dropped+")")
}

func settingsLines(settings *pb.Settings) []tell.Line {
	if settings == nil {
		return nil
	}
	return []tell.Line{tell.Say("karp's settings: %s", describe.Settings(settings))}
}

// between returns the lines from after one time up to another.
func between(lines []tell.Line, afterMs, untilMs int64) []tell.Line {
	return slices.DeleteFunc(slices.Clone(lines), func(l tell.Line) bool { return l.Time.UnixMilli() <= afterMs || l.Time.UnixMilli() > untilMs })
}
