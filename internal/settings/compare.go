package settings

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Difference is an option or a gate that Karpenter has otherwise than karp.
type Difference struct {
	// Name is the variable's, or the gate's.
	Name, Theirs, Ours string
	// Unsupported is why karp would not start with Karpenter's value. Ours is then empty.
	Unsupported error
	// Withheld is set if the values are not for printing. Both are then empty.
	Withheld bool
}

// Differences compares karp's options with those that Karpenter's variables give it, where they matter to the cluster.
func (r *Run) Differences(karpenter map[string]string) []Difference {
	// Karpenter's defaults for these are karp's.
	shared := []string{
		"preference-policy", "min-values-policy", "disable-leader-election", "leader-election-name", "cluster-name", "cluster-endpoint",
		"cluster-ca-bundle", "eks-control-plane", "interruption-queue", "isolated-vpc", "reserved-enis", "vm-memory-overhead-percent",
		"ignore-dra-requests", "enable-zonal-shift", "scheduler-config",
	}
	gates := map[string]string{}
	for pair := range strings.SplitSeq(karpenter["FEATURE_GATES"], ",") {
		name, on, _ := strings.Cut(pair, "=")
		gates[strings.TrimSpace(name)] = strings.TrimSpace(on)
	}
	table := func(of *Run) (options, gates []option) {
		options = slices.Concat(decisionOptions(of.Settings), processOptions(of), foreignOptions(of))
		return slices.DeleteFunc(options, func(o option) bool { return !slices.Contains(shared, o.name) }), gateOptions(of.Settings)
	}
	var found []Difference
	compare := func(name, text string, theirs, ours option) {
		if err := theirs.value.set(cmp.Or(text, theirs.value.get())); err != nil && text != "" {
			found = append(found, Difference{Name: name, Theirs: text, Unsupported: err})
		} else if theirs.value.get() != ours.value.get() {
			d := Difference{Name: name, Withheld: ours.name == "cluster-ca-bundle"}
			if !d.Withheld {
				d.Theirs, d.Ours = theirs.value.get(), ours.value.get()
			}
			found = append(found, d)
		}
	}
	ourOptions, ourGates := table(r)
	theirOptions, theirGates := table(defaultRun())
	for i, o := range theirOptions {
		compare(o.variable(), karpenter[o.variable()], o, ourOptions[i])
	}
	for i, gate := range theirGates {
		compare(gate.name, gates[gate.name], gate, ourGates[i])
		delete(gates, gate.name)
	}
	for _, name := range slices.Sorted(maps.Keys(gates)) {
		if on, _ := strconv.ParseBool(gates[name]); on {
			found = append(found, Difference{Name: name, Theirs: gates[name], Unsupported: errors.New("karp has no such gate")})
		}
	}
	return found
}
