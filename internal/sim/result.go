package sim

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/engine/kubeevents"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/cloudworld"
	pb "github.com/karp-sh/karp/proto"
)

// Result is what happened, as the cluster and the cloud saw it: none of it comes from karp's log.
// Times count from the start.
type Result struct {
	Duration time.Duration
	// Launches holds the instances that karp launched, and Terminations all that stopped, both in order.
	Launches, Terminations []*Instance
	// Evictions holds the pods that karp evicted or deleted.
	Evictions []Eviction
	// Events holds karp's Kubernetes Events.
	Events []Event
	// Waits holds each pod that was found unschedulable and was bound later. Daemon pods are left out.
	Waits []Wait
	// Pending holds the pods that have no node at the end. Daemon pods are left out.
	Pending []*apiserver.Pod
	// Fleet has an entry for the start and for each time at which the running instances or their prices changed.
	Fleet []FleetSize
	// Reservations is by ID.
	Reservations map[string]ReservationUse
	// Cluster holds the objects as they are at the end.
	Cluster *apiserver.Server
	// Logs holds the folder of the log, and one more for a standby and for each time that karp lost one.
	Logs []string
	// Warnings names the steps of the timeline that found nothing to act on.
	Warnings []string
}

// Instance is one machine's life. Ready and Stopped are zero if it never was.
type Instance struct {
	ProviderID, Node, Claim, Pool string
	// Offering is as at the launch, with its price, reservation and partition.
	Offering                 *pb.Offering
	Launched, Ready, Stopped time.Duration

	priceMicros int64
	reservation string
	// lastRound is when the newest of the nodes that had joined by this one's launch had been launched.
	lastRound time.Duration
}

// Eviction is a pod that karp made leave.
type Eviction struct {
	At   time.Duration
	Pod  apiserver.Key
	Node string
	// Forced means that it was deleted, whatever protected it.
	Forced bool
}

// Event is a Kubernetes Event.
type Event struct {
	At time.Duration
	kubeevents.Event
}

// Wait is one pod's time without a node.
type Wait struct {
	Pod          apiserver.Key
	Since, Bound time.Duration
	// Twice means that it needed a second round of nodes: its own was launched only after another, launched
	// while it waited, had joined.
	Twice bool
}

// FleetSize is the running instances from some time on.
type FleetSize struct {
	At          time.Duration
	Instances   int
	PriceMicros int64
}

// PriceMicros returns what the instances that run at the end cost, in millionths of a dollar an hour.
func (r *Result) PriceMicros() int64 { return r.Fleet[len(r.Fleet)-1].PriceMicros }

// SpentMicros returns what all instances have cost, in millionths of a dollar.
func (r *Result) SpentMicros() int64 {
	spent, until := 0.0, r.Duration
	for _, size := range slices.Backward(r.Fleet) {
		spent, until = spent+float64(size.PriceMicros)*(until-size.At).Hours(), size.At
	}
	return int64(spent)
}

// WaitedTwice counts the pods that needed a second round of nodes.
func (r *Result) WaitedTwice() int {
	count := 0
	for _, wait := range r.Waits {
		if wait.Twice {
			count++
		}
	}
	return count
}

// LongestWait returns the longest of Waits.
func (r *Result) LongestWait() time.Duration {
	var longest time.Duration
	for _, wait := range r.Waits {
		longest = max(longest, wait.Bound-wait.Since)
	}
	return longest
}

type recorder struct {
	Result
	// live is by provider ID.
	live      map[string]*Instance
	waiting   map[apiserver.Key]time.Duration
	lastRound time.Duration
}

func (r *recorder) now() time.Duration { return r.Cluster.Clock.Elapsed() }

func (r *recorder) start(cluster *apiserver.Server) {
	r.Cluster, r.Fleet, r.lastRound = cluster, []FleetSize{{}}, -1
	r.live, r.waiting = map[string]*Instance{}, map[apiserver.Key]time.Duration{}
	r.Reservations = map[string]ReservationUse{}
	cluster.Pods.Watch(r.podChanged)
	cluster.Nodes.Watch(func(_, node *corev1.Node) {
		if node == nil {
			return
		}
		if instance := r.live[node.Spec.ProviderID]; instance != nil && instance.Ready == 0 && instance.Launched > 0 {
			if r.lastRound = max(r.lastRound, instance.Launched); apiserver.NodeReady(node) {
				instance.Ready = r.now()
			}
		}
	})
	cluster.Claims.Watch(func(_, claim *api.NodeClaim) {
		if claim != nil && r.live[claim.Status.ProviderID] != nil {
			r.live[claim.Status.ProviderID].Claim = claim.Name
		}
	})
}

func (r *recorder) finish() *Result {
	r.Duration = r.now()
	for id := range r.Reservations {
		r.occupy(id, 0)
	}
	for _, pod := range r.Cluster.Pods.List() {
		if pod.Active() && pod.Spec.NodeName == "" && pod.PinnedNode() == "" {
			r.Pending = append(r.Pending, pod)
		}
	}
	return &r.Result
}

func (r *recorder) resize(instances int, priceMicros int64) {
	last := r.Fleet[len(r.Fleet)-1]
	if last.At == r.now() {
		r.Fleet = r.Fleet[:len(r.Fleet)-1]
	}
	r.Fleet = append(r.Fleet, FleetSize{r.now(), last.Instances + instances, last.PriceMicros + priceMicros})
}

func (r *recorder) running(machine cloudworld.Machine, launched bool) {
	instance := &Instance{
		ProviderID: machine.Instance.ProviderId, Node: machine.Node.Name, Pool: machine.Instance.Pool,
		Offering: machine.Instance.Offering, priceMicros: machine.PriceMicros, reservation: machine.Instance.Offering.Reservation, lastRound: -1,
	}
	instance.Offering.PriceMicros = machine.PriceMicros
	if launched {
		instance.Launched, instance.lastRound = r.now(), r.lastRound
		r.Launches = append(r.Launches, instance)
	}
	r.live[instance.ProviderID] = instance
	r.resize(1, instance.priceMicros)
	r.occupy(instance.reservation, 1)
}

// stopped returns nil for an instance that had stopped before.
func (r *recorder) stopped(providerID string) *Instance {
	instance := r.live[providerID]
	if instance != nil {
		delete(r.live, providerID)
		instance.Stopped, r.Terminations = r.now(), append(r.Terminations, instance)
		r.resize(-1, -instance.priceMicros)
		r.occupy(instance.reservation, -1)
	}
	return instance
}

func (r *recorder) reprice(machines []cloudworld.Machine) {
	for _, machine := range machines {
		if instance := r.live[machine.Instance.ProviderId]; instance != nil {
			r.resize(0, machine.PriceMicros-instance.priceMicros)
			instance.priceMicros = machine.PriceMicros
			if machine.Instance.Offering.Reservation == "" {
				r.occupy(instance.reservation, -1)
				instance.reservation = ""
			}
		}
	}
}

func (r *recorder) kubeEvents(kubeEvents []kubeevents.Event) {
	for _, n := range kubeEvents {
		r.Events = append(r.Events, Event{r.now(), n})
	}
}

// call delivers one of karp's calls, and notes an eviction.
func (r *recorder) call(call apiserver.Call, deliver func() error) error {
	if call.Method != "EvictPod" && call.Method != "DeletePod" {
		return deliver()
	}
	key := apiserver.Key{Namespace: call.Ref.Namespace, Name: call.Ref.Name}
	pod := r.Cluster.Pods.Get(key)
	err := deliver()
	if err == nil && pod.Active() {
		r.Evictions = append(r.Evictions, Eviction{r.now(), key, pod.Spec.NodeName, call.Method == "DeletePod"})
	}
	return err
}

func (r *recorder) podChanged(before, after *apiserver.Pod) {
	if before != nil && before.Spec.NodeName != "" {
		return
	}
	key := apiserver.KeyOf(cmp.Or(after, before))
	since, waited := r.waiting[key]
	switch {
	case after == nil:
		delete(r.waiting, key)
	case after.Spec.NodeName == "":
		if !waited && after.PinnedNode() == "" && slices.ContainsFunc(after.Status.Conditions, isUnschedulable) {
			r.waiting[key] = r.now()
		}
	case waited:
		delete(r.waiting, key)
		instance := r.live[r.Cluster.Nodes.Named(after.Spec.NodeName).Spec.ProviderID]
		r.Waits = append(r.Waits, Wait{key, since, r.now(), instance != nil && instance.lastRound >= since})
	}
}

func isUnschedulable(condition corev1.PodCondition) bool {
	return condition.Reason == corev1.PodReasonUnschedulable
}
