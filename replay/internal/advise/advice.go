// Package advise tries changes on a fork of a log, and ranks those that help.
//
// A survey of the run without a change shows where money went and what held nodes. That gives ideas: at most one
// of each kind, for all the pools that it suits, so that their number does not grow with the cluster. Each is
// screened on a part of the log, and the best few are run on all of it, under several seeds.
package advise

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/karp-sh/karp/internal/text/phrase"
)

// Advice is an estimate of which changes would have helped over a span of a log.
type Advice struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	// Shadow means that karp only watched, so that Recorded is another autoscaler's work.
	Shadow bool `json:"shadow"`
	// EvictionPrice is the dollars that an eviction or a launch counted for in the ranking.
	EvictionPrice float64 `json:"evictionPrice"`

	Recorded Figures `json:"recorded"`
	// Unchanged is the simulation of the cluster as it was set at the time. The nearer it is to Recorded, the
	// more the rest can be trusted.
	Unchanged Figures `json:"unchanged"`
	// Doubtful means that Unchanged is too far from Recorded to go by.
	Doubtful bool `json:"doubtful"`
	// Baseline is the simulation of this release, with the pools and settings that the log ends with.
	Baseline Figures `json:"baseline"`

	// Suggestions has the best first, and is empty if nothing helps.
	Suggestions []Suggestion `json:"suggestions"`
	Rejected    []Rejection  `json:"rejected"`
	NotTried    []string     `json:"notTried"`
	Assumptions []string     `json:"assumptions"`
	Simulations int          `json:"simulations"`
}

// Figures are counted as whatif counts them. Those of several runs are means.
type Figures struct {
	Cost        float64 `json:"cost"`
	Evictions   int     `json:"evictions"`
	Launches    int     `json:"launches"`
	WaitSeconds int64   `json:"waitSeconds"`
	FailedPods  int     `json:"failedPods"`
}

// Suggestion is one change that helped. It was tried alone, so the gains of several do not add up.
type Suggestion struct {
	Kind  Kind   `json:"kind"`
	Title string `json:"title"`
	// Why says what gave reason to try it.
	Why    string  `json:"why"`
	Risk   string  `json:"risk"`
	Before Figures `json:"before"`
	After  Figures `json:"after"`
	// Gain is the dollars by which it lowers the measure: the bill, plus the price of each eviction and launch.
	Gain        float64 `json:"gain"`
	GainPercent float64 `json:"gainPercent"`
	Patches     []Patch `json:"patches"`
}

// Rejection is a change that was tried and is not advised.
type Rejection struct {
	Kind        Kind    `json:"kind"`
	Title       string  `json:"title"`
	GainPercent float64 `json:"gainPercent"`
	Reason      string  `json:"reason"`
}

// Kind says what a change is made to. Later builds may add kinds.
type Kind string

// The kinds.
const (
	Upgrade       Kind = "upgrade"
	Policy        Kind = "policy"
	EvictionPrice Kind = "eviction-price"
	Requirements  Kind = "requirements"
	Spot          Kind = "spot"
	PodBudget     Kind = "pdb"
	Budget        Kind = "budget"
	Limit         Kind = "limit"
)

// Skippable lists the kinds that can be left out. The others build on an upgrade.
func Skippable() []Kind {
	return []Kind{Policy, EvictionPrice, Requirements, Spot, PodBudget, Budget, Limit}
}

func checkSkipped(kinds []Kind) error {
	for _, kind := range kinds {
		if !slices.Contains(Skippable(), kind) {
			names := phrase.Each(Skippable(), func(k Kind) string { return string(k) })
			return fmt.Errorf("%q is no kind of advice to skip: use %s", kind, strings.Join(names, ", "))
		}
	}
	return nil
}
