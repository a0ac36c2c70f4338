//go:build e2e

package live

import "github.com/karp-sh/karp/e2e/internal/demand"

// Figures is what one autoscaler did and took. docs/live.md defines each.
type Figures struct {
	Cost        float64 `json:"cost"`
	Launches    int     `json:"launches"`
	Evictions   int     `json:"evictions"`
	WaitSeconds float64 `json:"waitSeconds"`
	CPUSeconds  float64 `json:"cpuSeconds"`
	PeakMiB     float64 `json:"peakMiB"`
	APIRequests int     `json:"apiRequests"`

	BoundWaitSeconds float64        `json:"boundWaitSeconds"`
	Nodes            int            `json:"nodes"`
	PricePerHour     float64        `json:"pricePerHour"`
	PendingPods      int            `json:"pendingPods"`
	LateSeconds      float64        `json:"lateSeconds"`
	MachineBusy      float64        `json:"machineBusy"`
	Forbidden        int            `json:"forbidden"`
	RequestsByKind   map[string]int `json:"requestsByKind"`
}

func (f *Figures) add(more *Figures) {
	f.Cost += more.Cost
	f.Launches += more.Launches
	f.Evictions += more.Evictions
	f.WaitSeconds += more.WaitSeconds
	f.CPUSeconds += more.CPUSeconds
	f.APIRequests += more.APIRequests
	f.BoundWaitSeconds += more.BoundWaitSeconds
	f.Nodes += more.Nodes
	f.PricePerHour += more.PricePerHour
	f.PendingPods += more.PendingPods
	f.Forbidden += more.Forbidden
	f.PeakMiB, f.LateSeconds = max(f.PeakMiB, more.PeakMiB), max(f.LateSeconds, more.LateSeconds)
	f.MachineBusy = max(f.MachineBusy, more.MachineBusy)
	if f.RequestsByKind == nil {
		f.RequestsByKind = map[string]int{}
	}
	for kind, count := range more.RequestsByKind {
		f.RequestsByKind[kind] += count
	}
}

// Simulated is part of what `karp simulate` reports.
type Simulated struct {
	Cost      float64 `json:"cost"`
	Launches  int     `json:"launches"`
	Evictions int     `json:"evictions"`
	// WaitSeconds is the like of BoundWaitSeconds. It is nil for an older karp, which does not report it.
	WaitSeconds *float64 `json:"waitSeconds"`
}

func (s *Simulated) add(more Simulated) {
	s.Cost += more.Cost
	s.Launches += more.Launches
	s.Evictions += more.Evictions
	if more.WaitSeconds != nil {
		sum := *more.WaitSeconds
		if s.WaitSeconds != nil {
			sum += *s.WaitSeconds
		}
		s.WaitSeconds = &sum
	}
}

// Outcome is all the figures of one demand, or the sums of several.
type Outcome struct {
	Demand            demand.Name `json:"demand,omitempty"`
	Seed              uint64      `json:"seed"`
	Seconds           float64     `json:"seconds"`
	Karp              Figures     `json:"karp"`
	Karpenter         Figures     `json:"karpenter"`
	KarpenterBalanced Figures     `json:"karpenterBalanced"`
	Simulated         Simulated   `json:"karpSimulated"`
}

func (o *Outcome) of(autoscaler Autoscaler) *Figures {
	return map[Autoscaler]*Figures{Karp: &o.Karp, Karpenter: &o.Karpenter, KarpenterBalanced: &o.KarpenterBalanced}[autoscaler]
}

// Result is the sums, and what they were summed from.
type Result struct {
	Outcome
	Demands []Outcome `json:"demands"`
}

// Add counts in one demand.
func (r *Result) Add(o Outcome) {
	r.Demands, r.Seed = append(r.Demands, o), o.Seed
	r.Seconds += o.Seconds
	for _, autoscaler := range autoscalers() {
		r.of(autoscaler).add(o.of(autoscaler))
	}
	r.Simulated.add(o.Simulated)
}
