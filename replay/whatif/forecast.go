package whatif

import "time"

// Forecast is an estimate of what an edit will do. Its counts leave out what would have happened anyway.
// Money is in dollars, and a month has 730 hours.
type Forecast struct {
	// Start is the log's end, when the edit is taken to be applied.
	Start time.Time `json:"start"`
	// Changes is empty if the cluster is as the edit has it already.
	Changes []Change `json:"changes"`

	// NodesNow counts the nodes of NodeClaims at the start.
	NodesNow int `json:"nodesNow"`
	// NodesReplaced counts those of them that the edit has replaced or removed, and NodesBlocked those that
	// have to go for it and are still there at the end.
	NodesReplaced int `json:"nodesReplaced"`
	NodesBlocked  int `json:"nodesBlocked"`
	Evictions     int `json:"evictions"`
	PodsPending   int `json:"podsPending"`
	// Seconds is the time until the last replaced node is gone or, if none is, until the edit's pods run.
	Seconds int64 `json:"seconds"`

	// MonthlyCostBefore is that at the end of the run without the edit, so the increase is the edit's alone.
	MonthlyCostNow      float64 `json:"monthlyCostNow"`
	MonthlyCostBefore   float64 `json:"monthlyCostBefore"`
	MonthlyCostAfter    float64 `json:"monthlyCostAfter"`
	MonthlyCostIncrease float64 `json:"monthlyCostIncrease"`

	// Settled is false if the run with the edit was still under way at the horizon. More would then follow.
	Settled        bool  `json:"settled"`
	HorizonSeconds int64 `json:"horizonSeconds"`

	Replaced []Node `json:"replaced"`
	Blocked  []Node `json:"blocked"`
	// Anyway has the nodes that go, or wait to, without the edit too, and Spared those that the edit keeps.
	Anyway    []Node     `json:"anyway"`
	Spared    []Node     `json:"spared"`
	Evicted   []Eviction `json:"evicted"`
	Obstacles []Obstacle `json:"obstacles"`
	Pending   []Pending  `json:"pending"`

	// Without and With are the two runs whole.
	Without Outcome `json:"without"`
	With    Outcome `json:"with"`

	// Breaches has a sentence for each of the edit's limits that is passed.
	Breaches []string `json:"breaches"`
	// Warnings are about the manifests, and about what the log cannot show of them.
	Warnings    []string `json:"warnings"`
	Assumptions []string `json:"assumptions"`
}

// Change is an object or a setting that the edit adds, or in whose fields it differs from the cluster.
type Change struct {
	Subject string   `json:"subject"`
	Added   bool     `json:"added"`
	Fields  []string `json:"fields"`
}

// Node is one that the cluster has at the start.
type Node struct {
	// Name is the claim's if it has no node yet.
	Name         string `json:"name"`
	Claim        string `json:"claim"`
	NodePool     string `json:"nodePool"`
	InstanceType string `json:"instanceType"`
	// Reason is as in a summary, such as "drifted" or "underutilized". Why has the details, and Fields those that drift it.
	Reason string   `json:"reason"`
	Why    string   `json:"why"`
	Fields []string `json:"fields"`
	// Seconds counts from the start until it is gone.
	Seconds   int64    `json:"seconds,omitempty"`
	BlockedBy []string `json:"blockedBy,omitempty"`
}

// Eviction is one pod's. A pod that was made in the simulation has a made-up name.
type Eviction struct {
	Pod      string `json:"pod"`
	Workload string `json:"workload"`
	Node     string `json:"node"`
	Seconds  int64  `json:"seconds"`
	// Forced means that a terminationGracePeriod overrides what protects it.
	Forced bool `json:"forced,omitempty"`
	// Undrained means that it tolerates the disruption taint, so that it gets no eviction and goes down with its node.
	Undrained bool `json:"undrained,omitempty"`
}

// Obstacle holds up the replaced or the blocked nodes.
type Obstacle struct {
	Kind  ObstacleKind `json:"kind"`
	Text  string       `json:"text"`
	Nodes int          `json:"nodes"`
	// Seconds is the longest that it holds one node. Lasting means that it still does at the end.
	Seconds int64 `json:"seconds"`
	Lasting bool  `json:"lasting"`
}

// Pending is the pods of one workload that the edit leaves without a node.
type Pending struct {
	Workload string `json:"workload"`
	Pods     int    `json:"pods"`
	Why      string `json:"why"`
}

// Outcome is all that happens in one run.
type Outcome struct {
	Launches       int            `json:"launches"`
	LaunchesByType map[string]int `json:"launchesByType"`
	Removals       int            `json:"removals"`
	Evictions      int            `json:"evictions"`
	// LongestWaitSeconds is that of a pod which gets a node in the end.
	LongestWaitSeconds int64 `json:"longestWaitSeconds"`
	// Seconds is the time until a pod or a node last changes.
	Seconds int64 `json:"seconds"`
	Settled bool  `json:"settled"`

	// As of the end.
	Nodes       int     `json:"nodes"`
	PendingPods int     `json:"pendingPods"`
	MonthlyCost float64 `json:"monthlyCost"`
}
