// Package scenario is the input of a simulation: a cluster, what happens to it, and how the world
// around it behaves. A scenario is read from a file or built in code, and can be saved.
package scenario

import (
	"time"

	"github.com/karp-sh/karp/internal/manifest"
)

// Scenario is not changed by running it, so one can be run many times, also at once.
type Scenario struct {
	Duration time.Duration `yaml:"duration"`
	Start    time.Time     `yaml:"start"`
	Seed     uint64        `yaml:"seed"`
	// Settings are karp's, by the names that settings.With takes.
	Settings Settings `yaml:"settings,omitempty"`
	// Shadow runs karp in shadow mode: it records and proposes, and changes nothing.
	Shadow  bool     `yaml:"shadow,omitempty"`
	Catalog *Catalog `yaml:"catalog,omitempty"`
	World   World    `yaml:"world"`
	// Timeline need not be in order. Steps of the same time happen in the order given.
	Timeline []Step `yaml:"timeline,omitempty"`
	// Manifests are in the cluster before karp starts. They may include claims, nodes and bound pods.
	Manifests *Manifests `yaml:"manifests,omitempty"`

	// Warnings is what Load found in the manifests that is no error.
	Warnings manifest.Findings `yaml:"-"`
	Line     int               `yaml:"-" manifest:"line"`
	file     string
}

// New returns an empty scenario with every default filled in. It needs a duration.
func New() *Scenario {
	return &Scenario{
		Start: time.Date(2026, time.January, 5, 9, 0, 0, 0, time.UTC), Seed: 1, file: "scenario",
		World: World{
			Boot: 50 * time.Second, BootJitter: 10 * time.Second, StartupTaintsLast: 10 * time.Second, PodStart: 2 * time.Second,
			Cloud: Cloud{TerminationTime: 30 * time.Second},
		},
	}
}

// Step is one thing that happens, once or again and again. Exactly one of its actions is set.
type Step struct {
	// At counts from the start.
	At    time.Duration `yaml:"at"`
	Every time.Duration `yaml:"every,omitempty"`
	// Times caps how often a repeated step happens. Zero means until the end.
	Times int `yaml:"times,omitempty"`

	// Apply creates objects, or replaces their spec.
	Apply *Manifests `yaml:"apply,omitempty"`
	// Validate, if false in a file, has Load prune unknown keys from Apply as an API server does for
	// a client that does not validate.
	Validate *bool  `yaml:"validate,omitempty"`
	Scale    *Scale `yaml:"scale,omitempty"`
	// Rollout replaces a workload's pods, as `kubectl rollout restart` does.
	Rollout Ref `yaml:"rollout,omitempty"`
	Delete  Ref `yaml:"delete,omitempty"`
	// DeleteClaims and DeleteNodes delete objects whose names a scenario cannot know.
	DeleteClaims *Nodes        `yaml:"deleteClaims,omitempty"`
	DeleteNodes  *Nodes        `yaml:"deleteNodes,omitempty"`
	Restart      *Restart      `yaml:"restart,omitempty"`
	Interrupt    *Interruption `yaml:"interrupt,omitempty"`
	NotReady     *Outage       `yaml:"notReady,omitempty"`
	// RotateCA gives the cluster another certificate authority.
	RotateCA bool `yaml:"rotateCA,omitempty"`
	// NewImage releases an image for every class that follows the latest.
	NewImage bool   `yaml:"newImage,omitempty"`
	Price    *Price `yaml:"price,omitempty"`

	Reserve           *Reservation `yaml:"reserve,omitempty"`
	ResizeReservation *Resize      `yaml:"resizeReservation,omitempty"`
	// CancelReservation is an ID.
	CancelReservation  string      `yaml:"cancelReservation,omitempty"`
	ReclaimReservation *Reclaim    `yaml:"reclaimReservation,omitempty"`
	ZonalShift         *ZonalShift `yaml:"zonalShift,omitempty"`
	// EndZonalShift is a zone.
	EndZonalShift string `yaml:"endZonalShift,omitempty"`

	Line int `yaml:"-" manifest:"line"`
}

// Scale sets a workload's or a static pool's replicas, or changes them. One of the two is set.
type Scale struct {
	Object   Ref    `yaml:"object"`
	Replicas *int32 `yaml:"replicas,omitempty"`
	By       int32  `yaml:"by,omitempty"`
}

// Restart kills karp and starts it again.
type Restart struct {
	// Settings change those in force.
	Settings Settings `yaml:"settings,omitempty"`
	LoseLog  bool     `yaml:"loseLog,omitempty"`
	// DownFor is one second at least.
	DownFor time.Duration `yaml:"downFor,omitempty"`
	// AfterLaunch holds the kill back until the cloud has accepted the next launch, and before karp has the reply.
	AfterLaunch bool `yaml:"afterLaunch,omitempty"`
}

// Interruption is a notice from the cloud about some nodes' instances.
type Interruption struct {
	Nodes `yaml:",inline"`
	// Notice is a spot warning if it is empty.
	Notice Notice `yaml:"notice,omitempty"`
	// For is how long what polling finds lasts. Zero means for ever.
	For time.Duration `yaml:"for,omitempty"`
}

// Outage silences some nodes' kubelets.
type Outage struct {
	Nodes `yaml:",inline"`
	// For is zero for an outage without end.
	For time.Duration `yaml:"for,omitempty"`
}

// Price changes what some offerings cost.
type Price struct {
	Offerings `yaml:",inline"`
	USD       float64 `yaml:"usd"`
}
