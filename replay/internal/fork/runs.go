package fork

import (
	"cmp"
	"maps"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/sim/scenario"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
)

const (
	// One failure may be chance. A type is blamed once pods have failed on this many of its nodes.
	leastBadNodes = 2
	// A Job gets a rule of its own if its pods run this much longer or shorter than its workload's.
	runTolerancePercent = 10
)

// run is how long a pod runs and how it exits. The zero value runs for ever.
type run struct {
	ms       int64
	exitCode int32
}

func (r run) rule(rule scenario.PodRule) scenario.PodRule {
	rule.RunFor, rule.ExitCode = durationOf(r.ms), r.exitCode
	return rule
}

func (r run) near(other run) bool {
	return r.exitCode == other.exitCode && 100*max(r.ms-other.ms, other.ms-r.ms) <= runTolerancePercent*other.ms
}

// typicalRun is that of the pods that ended in one way, or the zero value if none did.
func typicalRun(pods []*life, how ending) (r run) {
	var lengths []int64
	for _, l := range pods {
		// A pod that was seen to be bound, and never to run, ended within a moment.
		if l.ending == how && (l.startedMs != 0 || l.boundMs != 0 && l.boundMs < l.endedMs) {
			lengths, r.exitCode = append(lengths, max(l.ranMs(0), model.Second)), l.exitCode
		}
	}
	r.ms = median(lengths)
	return r
}

// addRuns says how long pods run, and where they fail. Of the rules, the first that matches counts.
func (b *builder) addRuns() {
	var byWorkload model.Table[uint64, []*group]
	var starts []int64
	for _, g := range b.demand.groups.All() {
		if (g.shape == tasks || g.shape == single) && !b.ahead {
			byWorkload.Put(g.template.Workload, append(byWorkload.Get(g.template.Workload), g))
		}
		for _, l := range g.pods {
			if l.startedMs > l.boundMs {
				starts = append(starts, l.startedMs-l.boundMs)
			}
		}
	}
	world := &b.scenario.World
	world.PodStart = cmp.Or(durationOf(median(starts)), world.PodStart)
	for _, groups := range byWorkload.All() {
		if slices.ContainsFunc(groups, b.matters) {
			world.Pods = append(world.Pods, b.rulesFor(groups)...)
		}
	}
	b.addWarmUps()
}

// addWarmUps says how long replicas take to become ready, which paces drains and rolls.
func (b *builder) addWarmUps() {
	var byWorkload model.Table[uint64, []int64]
	for _, g := range b.demand.groups.All() {
		for _, l := range g.pods {
			if g.shape == replicas && l.startedMs > l.boundMs && l.readyMs != 0 {
				byWorkload.Put(g.template.Workload, append(byWorkload.Get(g.template.Workload), l.readyMs-l.startedMs))
			}
		}
	}
	for workload, lengths := range byWorkload.All() {
		if ms := median(lengths); ms >= model.Second {
			b.scenario.World.Pods = append(b.scenario.World.Pods, scenario.PodRule{Labels: workloadLabels(&pb.PodTemplate{Workload: workload}), ReadyAfter: rounded(ms)})
		}
	}
}

// rulesFor takes the groups of one workload.
func (b *builder) rulesFor(groups []*group) []scenario.PodRule {
	var pods []*life
	for _, g := range groups {
		pods = append(pods, g.pods...)
	}
	labels, usual, bad := workloadLabels(groups[0].template), typicalRun(pods, succeeded), b.badTypes(pods)
	var underWay, byType, own []scenario.PodRule
	for _, name := range slices.Sorted(maps.Keys(bad)) {
		byType = append(byType, bad[name].rule(scenario.PodRule{Labels: labels, Node: scenario.NodeFilter{Offerings: scenario.Offerings{InstanceType: name}}}))
	}
	for _, g := range groups {
		if !b.matters(g) {
			continue
		}
		for _, l := range g.pods {
			if l.aliveAt(b.Span.StartMs) && b.hasNode(l) && (l.ending == succeeded || l.ending == failed) {
				underWay = append(underWay, run{l.endedMs - b.Span.StartMs, l.exitCode}.rule(scenario.PodRule{Name: l.name, Labels: labels}))
			}
		}
		r := b.runOf(g, usual, bad)
		if !r.near(usual) {
			own = append(own, r.rule(scenario.PodRule{Name: g.name, Labels: labels}))
		}
		if r.ms == 0 && g.shape == tasks {
			b.note("no pod of %s succeeded in the log, so one that does not fail is taken to run to the end", describe.Owner(g.template))
		}
	}
	// A rule for `build` also matches the pods of `build-2`.
	slices.SortStableFunc(own, func(x, y scenario.PodRule) int { return len(y.Name) - len(x.Name) })
	rules := slices.Concat(underWay, byType, own)
	if usual.ms > 0 {
		rules = append(rules, usual.rule(scenario.PodRule{Labels: labels}))
	}
	return rules
}

// runOf gives the run of a group's pods on a type that is not bad for them.
func (b *builder) runOf(g *group, usual run, bad map[string]run) run {
	fair := slices.DeleteFunc(slices.Clone(g.pods), func(l *life) bool { return bad[l.instanceType] != run{} })
	if own := cmp.Or(typicalRun(fair, succeeded), typicalRun(fair, failed)); own.ms > 0 {
		return own
	}
	if slices.ContainsFunc(fair, func(l *life) bool { return l.ranMs(b.lastMs) > usual.ms }) {
		return run{}
	}
	return usual
}

// badTypes finds the instance types on which a workload's pods always failed, unless they failed on every other too.
func (b *builder) badTypes(pods []*life) map[string]run {
	byType := map[string][]*life{}
	for _, l := range pods {
		if l.instanceType != "" {
			byType[l.instanceType] = append(byType[l.instanceType], l)
		}
	}
	bad := map[string]run{}
	for name, there := range byType {
		failure, nodes := typicalRun(there, failed), map[string]bool{}
		for _, l := range there {
			if l.ending == failed {
				nodes[l.node] = true
			}
		}
		thrived := slices.ContainsFunc(there, func(l *life) bool {
			return l.ending == succeeded || l.ending != failed && l.ranMs(b.lastMs) > 2*failure.ms
		})
		if len(nodes) >= leastBadNodes && !thrived && failure.ms > 0 && b.offered[name] {
			bad[name] = failure
		}
	}
	if len(bad) > 1 && len(bad) == len(byType) {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(bad)) {
		owner, r := describe.Owner(pods[0].group.template), bad[name]
		b.note("pods of %s fail on %s after %s with exit code %d", owner, name, describe.Duration(r.ms), r.exitCode)
		if len(byType) == 1 {
			b.note("pods of %s ran on no other type in the log, and are taken not to fail on others", owner)
		}
	}
	return bad
}
