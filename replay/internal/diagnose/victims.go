package diagnose

import (
	"cmp"
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
)

// victimsNamed is how many workloads a sentence names.
const victimsNamed = 10

// victims is the workloads that an incident hurt.
type victims struct {
	list []victim
	// more is true if some were left out.
	more bool
}

type victim struct {
	name      string
	downMs    int64
	evictions int
}

func (v *victims) add(more ...victim) {
	for _, next := range more {
		switch at := slices.IndexFunc(v.list, func(known victim) bool { return known.name == next.name }); {
		case at >= 0:
			v.list[at].downMs += next.downMs
			v.list[at].evictions += next.evictions
		case len(v.list) < namesKept:
			v.list = append(v.list, next)
		default:
			v.more = true
		}
	}
}

func (v *victims) merge(other victims) {
	v.add(other.list...)
	v.more = v.more || other.more
}

func (v *victims) downMs() (total int64) {
	for _, one := range v.list {
		total += one.downMs
	}
	return total
}

// worstFirst breaks ties by first appearance and not by name, so that a redacted log gives the same order.
func (v *victims) worstFirst() []victim {
	return slices.SortedStableFunc(slices.Values(v.list), func(a, b victim) int {
		return cmp.Or(cmp.Compare(b.downMs, a.downMs), cmp.Compare(b.evictions, a.evictions))
	})
}

func (v *victims) down() []victim {
	return slices.DeleteFunc(v.worstFirst(), func(one victim) bool { return one.downMs == 0 })
}

// downtime says who had no ready pod and for how long, or returns "".
func (v *victims) downtime() string {
	down := v.down()
	switch len(down) {
	case 0:
		return ""
	case 1:
		return down[0].name + " had no ready pod for " + describe.Duration(down[0].downMs)
	}
	named := phrase.Each(down[:min(len(down), victimsNamed)], func(one victim) string { return one.name + " for " + describe.Duration(one.downMs) })
	return v.count(len(down)) + " had no ready pod: " + strings.Join(named, ", ") + phrase.When(len(down) > victimsNamed, " and others")
}

func (v *victims) count(n int) string {
	return phrase.When(v.more, "more than ") + describe.Count(n, "workload")
}

func (v *victims) losses() (losses []WorkloadLoss) {
	for _, one := range v.worstFirst() {
		losses = append(losses, WorkloadLoss{describe.Clean(one.name), one.downMs / model.Second, one.evictions})
	}
	return losses
}
