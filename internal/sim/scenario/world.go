package scenario

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/sim/cloudworld"
)

// World says how machines, pods and the cloud behave.
type World struct {
	// Boot is the time from a launch until the node is Ready, give or take up to BootJitter.
	Boot       time.Duration `yaml:"boot"`
	BootJitter time.Duration `yaml:"bootJitter"`
	// StartupTaintsLast is how long after a node is Ready its claim's start-up taints are lifted.
	StartupTaintsLast time.Duration `yaml:"startupTaintsLast"`
	// StartupAgent, if set, names the DaemonSet that lifts them. They stay until a pod of it is ready on the node.
	StartupAgent string `yaml:"startupAgent,omitempty"`
	// PodStart is the time from a pod's binding until it runs.
	PodStart time.Duration `yaml:"podStart"`
	// WatchLag delays karp's watches: each by its own fixed share of it, from half to all.
	WatchLag time.Duration `yaml:"watchLag,omitempty"`
	// Every one of Nodes that matches a new node applies to it.
	Nodes []NodeRule `yaml:"nodes,omitempty"`
	// Only the first of Pods that matches a pod applies to it.
	Pods  []PodRule `yaml:"pods,omitempty"`
	Cloud Cloud     `yaml:"cloud"`

	Line int `yaml:"-" manifest:"line"`
}

// Offerings selects what the cloud sells. An empty field stands for all values.
type Offerings struct {
	InstanceType string       `yaml:"instanceType,omitempty"`
	Zone         string       `yaml:"zone,omitempty"`
	CapacityType CapacityType `yaml:"capacityType,omitempty"`
}

// InCloud gives the selection as the simulated cloud takes it.
func (o Offerings) InCloud() cloudworld.Offerings {
	return cloudworld.Offerings{InstanceType: o.InstanceType, Zone: o.Zone, CapacityType: model.ParseCapacityType(string(o.CapacityType))}
}

// NodeFilter selects nodes by their labels. An empty field stands for all values.
type NodeFilter struct {
	Offerings `yaml:",inline"`
	Pool      string            `yaml:"pool,omitempty"`
	Labels    map[string]string `yaml:"labels,omitempty"`
}

// Matches reports whether a node or a claim with these labels is selected.
func (f *NodeFilter) Matches(labels map[string]string) bool {
	is := func(key, wanted string) bool { return wanted == "" || labels[key] == wanted }
	return is(model.LabelInstanceType, f.InstanceType) && is(model.LabelZone, f.Zone) &&
		is(model.LabelCapacityType, string(f.CapacityType)) && is(model.LabelPool, f.Pool) && hasAll(labels, f.Labels)
}

func hasAll(labels, wanted map[string]string) bool {
	for key, value := range wanted {
		if got, ok := labels[key]; !ok || got != value {
			return false
		}
	}
	return true
}

// Nodes selects some nodes.
type Nodes struct {
	NodeFilter `yaml:",inline"`
	// First takes only so many, the oldest. Zero takes all.
	First int `yaml:"first,omitempty"`
}

// NodeRule says what is special about some of the nodes that are launched.
type NodeRule struct {
	Nodes `yaml:",inline"`
	// Boot replaces the world's, and has no jitter.
	Boot              time.Duration `yaml:"boot,omitempty"`
	NeverJoins        bool          `yaml:"neverJoins,omitempty"`
	KeepStartupTaints bool          `yaml:"keepStartupTaints,omitempty"`
	// Allocatable replaces what the catalog promised. Capacity changes by as much. Huge pages come out of memory.
	Allocatable map[corev1.ResourceName]Quantity `yaml:"allocatable,omitempty"`
	Taint       *Tainting                        `yaml:"taint,omitempty"`
	Cordon      *Cordon                          `yaml:"cordon,omitempty"`

	Line int `yaml:"-" manifest:"line"`
}

// Resize gives a node that is about to register the room that the rule says.
func (r *NodeRule) Resize(status *corev1.NodeStatus) {
	_, memoryGiven := r.Allocatable[corev1.ResourceMemory]
	for name, actual := range r.Allocatable {
		if strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) && !memoryGiven {
			memory := status.Allocatable.Memory()
			memory.Set(max(0, memory.Value()+new(status.Allocatable[name]).Value()-actual.Value()))
			status.Allocatable[corev1.ResourceMemory] = *memory
		}
		capacity := status.Capacity[name]
		capacity.Sub(status.Allocatable[name])
		capacity.Add(actual.Quantity)
		status.Capacity[name], status.Allocatable[name] = capacity, actual.DeepCopy()
	}
}

// Tainting is another controller's taint.
type Tainting struct {
	Key   string `yaml:"key"`
	Value string `yaml:"value,omitempty"`
	// Effect is NoSchedule if it is empty.
	Effect corev1.TaintEffect `yaml:"effect,omitempty"`
	// After counts from the node's registration. With zero the node registers with the taint.
	After time.Duration `yaml:"after,omitempty"`
	// For is zero for a taint that stays.
	For time.Duration `yaml:"for,omitempty"`
	// By is the controller's name as a field manager.
	By string `yaml:"by,omitempty"`
}

// Cordon is another controller's cordoning of a node.
type Cordon struct {
	// After counts from when the node is Ready.
	After time.Duration `yaml:"after,omitempty"`
	Drain bool          `yaml:"drain,omitempty"`
	// By is the controller's name as a field manager.
	By string `yaml:"by,omitempty"`
}

// PodRule says how some pods run. Without one, a pod runs until it is deleted.
type PodRule struct {
	// Name selects the pod of that name, and those whose names begin with it and a dash, as a workload's do.
	Name   string            `yaml:"name,omitempty"`
	Labels map[string]string `yaml:"labels,omitempty"`
	Node   NodeFilter        `yaml:"node,omitempty"`

	// ReadyAfter counts from the start of the containers.
	ReadyAfter time.Duration `yaml:"readyAfter,omitempty"`
	// RunFor is how long the containers run before they exit with ExitCode. Zero means for ever.
	RunFor   time.Duration `yaml:"runFor,omitempty"`
	ExitCode int32         `yaml:"exitCode,omitempty"`
	// StopsIn is how long the pod takes to stop, if its grace period allows. Zero means one second.
	StopsIn time.Duration `yaml:"stopsIn,omitempty"`

	Line int `yaml:"-" manifest:"line"`
}

// RuleFor returns the rule for a pod on a node, or the zero rule.
func (w *World) RuleFor(pod *corev1.Pod, nodeLabels map[string]string) PodRule {
	for i := range w.Pods {
		rule := &w.Pods[i]
		rest, named := strings.CutPrefix(pod.Name, rule.Name)
		if (rule.Name == "" || named && (rest == "" || rest[0] == '-')) && hasAll(pod.Labels, rule.Labels) && rule.Node.Matches(nodeLabels) {
			return *rule
		}
	}
	return PodRule{}
}

// IsStartupAgent reports whether a pod is one that lifts start-up taints, and is ready to.
func (w *World) IsStartupAgent(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == model.KindDaemonSet && owner.Name == w.StartupAgent &&
		slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue })
}

// Cloud holds what the account has, and the cloud's faults.
type Cloud struct {
	Reservations    []Reservation    `yaml:"reservations,omitempty"`
	PlacementGroups []PlacementGroup `yaml:"placementGroups,omitempty"`

	Shortages []Shortage `yaml:"shortages,omitempty"`
	// Quotas cap the account's vCPUs.
	Quotas map[CapacityType]int64 `yaml:"quotas,omitempty"`
	// LostReplies is how many of the first launches take effect but end in a time-out.
	LostReplies int `yaml:"lostReplies,omitempty"`
	// ExtraSecurityGroup is added to each new instance by someone else.
	ExtraSecurityGroup string `yaml:"extraSecurityGroup,omitempty"`
	// ListingDelay is how long a new instance is missing from listings.
	ListingDelay    time.Duration `yaml:"listingDelay,omitempty"`
	TerminationTime time.Duration `yaml:"terminationTime"`

	Line int `yaml:"-" manifest:"line"`
}

// Shortage makes launches fail for want of capacity.
type Shortage struct {
	Offerings `yaml:",inline"`
	// From and Until count from the start. A zero Until means for ever.
	From  time.Duration `yaml:"from,omitempty"`
	Until time.Duration `yaml:"until,omitempty"`
	// Spare is how many instances can still be had before it bites.
	Spare int `yaml:"spare,omitempty"`

	Line int `yaml:"-" manifest:"line"`
}

// CloudWorld returns fresh knobs for a simulated cloud that begins at the given time.
func (s *Scenario) CloudWorld(start time.Time) *cloudworld.World {
	faults := &s.World.Cloud
	world := &cloudworld.World{
		Catalog: s.catalog(), Resolved: map[string]api.EC2NodeClassStatus{},
		LostReplies: faults.LostReplies, ListingDelay: faults.ListingDelay, TerminationTime: faults.TerminationTime,
		ExtraSecurityGroup: faults.ExtraSecurityGroup, ZoneShifts: map[string]cloudworld.ZoneShift{},
	}
	for i := range faults.Reservations {
		world.Reservations = append(world.Reservations, faults.Reservations[i].InCloud(start))
	}
	for i := range faults.PlacementGroups {
		world.PlacementGroups = append(world.PlacementGroups, faults.PlacementGroups[i].InCloud())
	}
	for _, given := range faults.Shortages {
		shortage := cloudworld.Shortage{Offerings: given.InCloud(), From: start.Add(given.From), Spare: given.Spare}
		if given.Until > 0 {
			shortage.Until = start.Add(given.Until)
		}
		world.Shortages = append(world.Shortages, shortage)
	}
	for _, capacityType := range slices.Sorted(maps.Keys(faults.Quotas)) {
		world.Quotas = append(world.Quotas, cloudworld.Quota{CapacityType: model.ParseCapacityType(string(capacityType)), CPUs: faults.Quotas[capacityType]})
	}
	return world
}
