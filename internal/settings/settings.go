// Package settings reads karp's settings from flags, from Karpenter's environment variables and
// from name/value maps. One table defines those that change decisions, and another the options of
// the controller's process.
package settings

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/internal/text/phrase"
	"github.com/karp-sh/karp/internal/text/units"
	pb "github.com/karp-sh/karp/proto"
)

// Default returns the settings that apply where nothing else is said.
func Default() *pb.Settings {
	return &pb.Settings{
		BatchIdleMs:             time.Second.Milliseconds(),
		BatchMaxMs:              (10 * time.Second).Milliseconds(),
		Guard:                   true,
		MinSavingPercent:        5,
		EvictionMicros:          units.Micros(0.01),
		LaunchTimeoutMs:         (5 * time.Minute).Milliseconds(),
		RegistrationTimeoutMs:   (15 * time.Minute).Milliseconds(),
		InitializationTimeoutMs: (15 * time.Minute).Milliseconds(),
		OpenTogetherMs:          (20 * time.Second).Milliseconds(),
		LastReplicaTimeoutMs:    (10 * time.Minute).Milliseconds(),
		RollSoakMs:              time.Minute.Milliseconds(),
		ReservedCapacity:        true,
		MakeRoom:                true,
	}
}

// An option is one row of a table. Its name is its flag.
type option struct {
	name  string
	value value
	usage string
}

// variable returns the name of the option's environment variable.
func (o option) variable() string {
	return strings.ToUpper(strings.ReplaceAll(o.name, "-", "_"))
}

// decisionOptions is the table of the settings that change decisions, bound to the fields of s.
func decisionOptions(s *pb.Settings) []option {
	return []option{
		{"batch-idle-duration", millis(&s.BatchIdleMs, 0), "plan for pending pods once no new one has come for this long"},
		{"batch-max-duration", millis(&s.BatchMaxMs, 0), "plan for pending pods after this long even if more keep coming"},
		{"preference-policy", either(&s.IgnorePreferences, "Respect", "Ignore"), "Respect or Ignore preferred affinities and ScheduleAnyway spreads"},
		{"min-values-policy", either(&s.BestEffortMinValues, "Strict", "BestEffort"), "Strict refuses a pod when minValues cannot be met; BestEffort lowers it"},
		gatesOption(s),
		{"enable-zonal-shift", boolean(&s.ZonalShift), "follow the cluster's zonal shifts: launch nothing in a shifted zone, and drain no node there by choice"},
		{"guard", boolean(&s.Guard), "end loops of launches that bring no lasting progress"},
		{"reservation-taint", boolean(&s.ReservationTaint), "taint new nodes so that the pods planned for them bind first"},
		{"cluster-limits", amounts(&s.ClusterLimits), "limits over all pools, such as cpu=1000,memory=4Ti,nodes=200"},
		{"max-node-size", amounts(&s.MaxNodeSize), "the largest capacity of one node, such as cpu=32,memory=128Gi"},
		{"eviction-price", field(&s.EvictionMicros, "dollars", units.ParseDollars, units.Decimal), "what the eviction of one pod is worth in dollars: more gives a calmer cluster, and 0 makes every saving at once"},
		{"min-saving-percent", integer(&s.MinSavingPercent, 0, 100), "the share of its nodes' price that a consolidation must save to evict pods"},
		{"launch-timeout", millis(&s.LaunchTimeoutMs, time.Second), "give up on a claim that has no instance after this long"},
		{"registration-timeout", millis(&s.RegistrationTimeoutMs, time.Second), "give up on a claim whose node has not joined after this long"},
		{"initialization-timeout", millis(&s.InitializationTimeoutMs, 0), "give up on a node that has joined and is not initialized after this long; 0s waits for ever"},
		{"open-together-timeout", millis(&s.OpenTogetherMs, 0), "keep a new node closed for up to this long while others of its plan, whose pods could take its room, are starting; 0s opens each at once"},
		{"last-replica-timeout", millis(&s.LastReplicaTimeoutMs, 0), "wait up to this long for another replica before evicting a workload's last ready pod; 0s never waits"},
		{"start-before-evict", boolean(&s.StartBeforeEvict), "have the successor of a Deployment's only pod ready before evicting it"},
		{"roll-soak", millis(&s.RollSoakMs, 0), "how long the pods of a drifted node must do well elsewhere before more nodes are replaced; 0s rolls as fast as budgets allow, and never halts"},
		{"make-room", boolean(&s.MakeRoom), "move running pods for a pending daemon or affinity partner that can run in no other way"},
	}
}

// With returns a copy of base with values applied. A name is a flag, a variable, either in
// camelCase, or the name of a feature gate.
func With(base *pb.Settings, values map[string]string) (*pb.Settings, error) {
	s := proto.CloneOf(base)
	options := append(decisionOptions(s), gateOptions(s)...)
	given := make([]string, len(options))
	for _, name := range slices.Sorted(maps.Keys(values)) {
		i := slices.IndexFunc(options, func(o option) bool { return fold(o.name) == fold(name) })
		if i < 0 {
			return nil, unknownSetting(name, options)
		}
		if given[i] != "" {
			return nil, fmt.Errorf("%q and %q are the same setting", given[i], name)
		}
		given[i] = name
	}
	// In the table's order, so that a gate given by name wins over feature-gates.
	for i, name := range given {
		if name == "" {
			continue
		}
		if err := options[i].value.set(values[name]); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return s, nil
}

// fold removes the differences between a flag, a variable and a camelCase name.
func fold(name string) string {
	return strings.ToLower(strings.ReplaceAll(strings.ReplaceAll(name, "-", ""), "_", ""))
}

func unknownSetting(name string, options []option) error {
	for _, o := range processOptions(defaultRun()) {
		if fold(o.name) == fold(name) {
			return fmt.Errorf("%q is an option of karp run only, and cannot be set here", name)
		}
	}
	return fmt.Errorf("unknown setting %q%s", name, phrase.DidYouMean(strings.ReplaceAll(name, "_", "-"), names(options)))
}

func names(options []option) []string {
	all := make([]string, len(options))
	for i, o := range options {
		all[i] = o.name
	}
	return all
}

// Value is one setting as text.
type Value struct{ Name, Text string }

// Values returns every setting in the form that With reads.
func Values(s *pb.Settings) []Value {
	var values []Value
	for _, o := range decisionOptions(s) {
		values = append(values, Value{o.name, o.value.get()})
	}
	return values
}
