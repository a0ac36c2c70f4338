package faults

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	pb "github.com/karp-sh/karp/proto"
)

const (
	poolLabel      = "karpenter.sh/nodepool"
	disruptedTaint = "karpenter.sh/disrupted"
	surplusTaint   = "karp.sh/surplus"
	doNotDisrupt   = "karpenter.sh/do-not-disrupt"
)

// A referee judges each of karp's calls, and each change to the cluster and the cloud, by what is
// really there. From karp's log it takes only the time, and when and why a removal was decided.
type referee struct {
	*sim.Simulation
	// staleness is how far karp's view of the cluster may be behind.
	staleness time.Duration
	// calm means that no fault strikes, so that karp knows the cluster and its own past.
	calm bool
	foul error
	harm
	slots
	shifts
	// surplus is when the static pool last had more claims than replicas.
	surplus time.Duration
	// karpTime is the time by karp's clock.
	karpTime time.Time
	// lastAction is when karp last launched, evicted, tainted or removed anything.
	lastAction time.Duration
	machines   map[string]*machine
	// launched holds all machines, oldest first.
	launched, unjudged []*machine
	launches           map[stamp]*launch
	// launchOf holds the last launch that gave instances to each claim's batch.
	launchOf map[string]*launch
	lives    map[string]*life
	moves    map[uint64]*removal
	// exhausted holds since when each PodDisruptionBudget has allowed nothing.
	exhausted map[apiserver.Key]time.Duration
	logDown   bool
	leader    string
	// seen counts what was judged, by kind.
	seen map[string]int
}

type machine struct {
	*pb.Instance
	cpus int64
	// doomed is set once it is known when it stops.
	doomed bool
	stops  time.Time
}

type stamp struct {
	id      string
	attempt int32
}

// A launch is one request that gave instances.
type launch struct {
	stamp
	// claims are those that it was for, less any that a later launch has served.
	claims   []string
	machines []*machine
}

func newReferee(staleness time.Duration) *referee {
	return &referee{
		staleness: staleness, machines: map[string]*machine{}, launches: map[stamp]*launch{}, launchOf: map[string]*launch{},
		lives: map[string]*life{}, moves: map[uint64]*removal{}, seen: map[string]int{},
		exhausted: map[apiserver.Key]time.Duration{}, harm: newHarm(), slots: newSlots(), shifts: shifts{shifted: map[string]time.Duration{}},
	}
}

func (r *referee) fail(format string, args ...any) {
	r.foul = cmp.Or(r.foul, fmt.Errorf(format, args...))
}

func (r *referee) now() time.Duration { return r.Clock.Elapsed() }

func (r *referee) follow(s *sim.Simulation) {
	r.Simulation = s
	launched, ending := s.CloudWorld.Launched, s.CloudWorld.Ending
	s.CloudWorld.Refused = r.judgeRefusal
	s.CloudWorld.Launched = func(instance *pb.Instance) {
		launched(instance)
		m := &machine{Instance: instance, cpus: typeNamed(instance.Offering.InstanceType).cpus}
		r.machines[m.ProviderId], r.launched, r.unjudged = m, append(r.launched, m), append(r.unjudged, m)
	}
	s.CloudWorld.Ending = func(providerID string, at time.Time) {
		ending(providerID, at)
		if m := r.machines[providerID]; !m.doomed || at.Before(m.stops) {
			m.doomed, m.stops = true, at
		}
	}
	s.Cluster.Claims.Watch(r.claimChanged)
	s.Cluster.Nodes.Watch(r.nodeChanged)
	s.Cluster.PodBudgets.Watch(r.podBudgetChanged)
	s.Cluster.Pods.Watch(r.podChanged)
	s.Cluster.Pools.Watch(r.poolChanged)
}

func (r *referee) running(m *machine) bool {
	return m != nil && (!m.doomed || m.stops.After(r.Clock.Now()))
}

func (r *referee) afterStep() error {
	r.noteSizes()
	r.noteShifts()
	r.noteSurplus()
	for _, m := range r.unjudged {
		if r.seen["launch"]++; m.Offering.Reservation != "" {
			r.seen["reserved launch"]++
		}
		r.lastAction = r.now()
		r.judgeLaunch(m)
		if r.room(r.Cluster.Pools.Named(m.Pool), 0, 0) {
			continue
		}
		r.fail("limit: instance %s takes pool %s over its limit", m.ProviderId, m.Pool)
	}
	r.unjudged = nil
	return r.foul
}

// judgeLaunch holds that no launch has more running instances than claims that still count on it.
func (r *referee) judgeLaunch(m *machine) {
	key := stamp{m.LaunchId, m.LaunchAttempt}
	l := r.launches[key]
	if l == nil {
		l = &launch{stamp: key}
		r.launches[key] = l
		for _, claim := range r.Cluster.Claims.List() {
			if held, _ := projection.Launch(claim); held.GetId() != key.id || held.GetAttempt() != key.attempt {
				continue
			}
			if earlier := r.launchOf[claim.Name]; earlier != nil {
				earlier.claims = slices.DeleteFunc(earlier.claims, func(name string) bool { return name == claim.Name })
				r.countInstances(earlier)
			}
			l.claims, r.launchOf[claim.Name] = append(l.claims, claim.Name), l
		}
	}
	l.machines = append(l.machines, m)
	r.countInstances(l)
}

func (r *referee) countInstances(l *launch) {
	running := slices.DeleteFunc(slices.Clone(l.machines), func(m *machine) bool { return !r.running(m) })
	if len(running) > len(l.claims) {
		r.fail("two instances: attempt %d of launch %s has %d running, and is left with the claims %v", l.attempt, l.id, len(running), l.claims)
	}
}

// room reports whether a pool's running instances, and so many more, are within its limits.
func (r *referee) room(pool *api.NodePool, nodes, cpus int64) bool {
	for _, m := range r.machines {
		if m.Pool == pool.Name && r.running(m) {
			nodes, cpus = nodes+1, cpus+m.cpus
		}
	}
	within := func(name corev1.ResourceName, used int64) bool {
		limit, limited := pool.Spec.Limits[name]
		return !limited || used <= limit.Value()
	}
	return within("nodes", nodes) && within(corev1.ResourceCPU, cpus)
}

func (r *referee) claimChanged(before, after *api.NodeClaim) {
	r.noteLife(cmp.Or(after, before), after == nil)
	if before == nil || after == nil || before.Status.ProviderID == after.Status.ProviderID {
		return
	}
	if before.Status.ProviderID != "" {
		r.fail("two instances: claim %s goes from %s to %s", after.Name, before.Status.ProviderID, after.Status.ProviderID)
	}
	for other := range r.Cluster.Claims.Unordered() {
		if other.Name != after.Name && other.Status.ProviderID == after.Status.ProviderID {
			r.fail("two claims: %s takes the instance of another", after.Name)
		}
	}
}

func (r *referee) nodeChanged(before, after *corev1.Node) {
	if claim := r.claimOf(cmp.Or(after, before).Spec.ProviderID); claim != nil {
		r.noteLife(claim, false)
	}
	if before == nil || after == nil {
		return
	}
	if m := r.machines[after.Spec.ProviderID]; m != nil && apiserver.NodeReady(before) && !apiserver.NodeReady(after) {
		r.seen["silent node"]++
	}
	if tainted(before) != tainted(after) {
		r.lastAction = r.now()
	}
}

func tainted(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == disruptedTaint })
}

func initialized(claim *api.NodeClaim) bool {
	return meta.IsStatusConditionTrue(claim.Status.Conditions, "Initialized")
}

func (r *referee) claimOf(providerID string) *api.NodeClaim {
	for claim := range r.Cluster.Claims.Unordered() {
		if providerID != "" && claim.Status.ProviderID == providerID {
			return claim
		}
	}
	return nil
}

func (r *referee) nodeOf(providerID string) *corev1.Node {
	for node := range r.Cluster.Nodes.Unordered() {
		if node.Spec.ProviderID == providerID {
			return node
		}
	}
	return nil
}

// workOn returns the active pods of an instance, other than daemons.
func (r *referee) workOn(providerID string) []*apiserver.Pod {
	node := r.nodeOf(providerID)
	if node == nil {
		return nil
	}
	return slices.DeleteFunc(r.Cluster.PodsOn(node.Name), func(pod *apiserver.Pod) bool { return !pod.Active() || pod.PinnedNode() != "" })
}

// judgeCall judges a call that is about to be sent, whether or not it will arrive.
func (r *referee) judgeCall(call apiserver.Call) {
	name := call.Ref.Name
	switch call.Method {
	case "EditNode", "DeleteNode":
		node := r.Cluster.Nodes.Named(name)
		if node != nil && r.machines[node.Spec.ProviderID] == nil {
			r.fail("not karp's: %s of %s", call.Method, name)
		} else if node != nil && call.Method == "DeleteNode" {
			r.judgeEnd(node.Spec.ProviderID)
		}
	case "EvictPod", "DeletePod":
		if pod := r.Cluster.Pods.Get(apiserver.Key{Namespace: call.Ref.Namespace, Name: name}); pod.Active() && string(pod.UID) == call.Ref.UID {
			r.judgeEviction(pod, call.Method == "DeletePod")
		}
	case "EditPodMetadata":
		r.judgeDetach(r.Cluster.Pods.Get(apiserver.Key{Namespace: call.Ref.Namespace, Name: name}))
	case "TagInstance":
		if r.machines[name] == nil {
			r.fail("not karp's: instance %s is tagged", name)
		}
	case "Terminate":
		r.judgeEnd(name)
	case "DeleteClaim":
		if claim := r.Cluster.Claims.Named(name); claim != nil && claim.DeletionTimestamp == nil {
			r.lastAction = r.now()
			r.judgeRemoval(claim)
		}
	case "CreateClaim":
		r.lastAction = r.now()
	}
}

func (r *referee) judgeEviction(pod *apiserver.Pod, forced bool) {
	r.seen["eviction"]++
	node := r.Cluster.Nodes.Named(pod.Spec.NodeName)
	if node == nil {
		return
	}
	claim := r.claimOf(node.Spec.ProviderID)
	switch {
	case r.machines[node.Spec.ProviderID] == nil:
		r.fail("not karp's: pod %s is evicted from %s", pod.Name, node.Name)
	case !tainted(node) || claim != nil && claim.DeletionTimestamp == nil:
		r.fail("eviction: pod %s is evicted from %s, which is not being removed", pod.Name, node.Name)
	case forced && !r.graceEndsWithin(claim, time.Duration(*pod.Spec.TerminationGracePeriodSeconds)*time.Second):
		r.fail("PDB: pod %s is deleted without the Eviction API", pod.Name)
	case !forced && pod.Annotations[doNotDisrupt] == "true":
		r.fail("do-not-disrupt: pod %s is evicted", pod.Name)
	}
}

func (r *referee) graceEndsWithin(claim *api.NodeClaim, margin time.Duration) bool {
	if claim == nil || claim.DeletionTimestamp == nil {
		return false
	}
	grace, err := claim.Spec.TerminationGracePeriod.Parse()
	return err == nil && !claim.DeletionTimestamp.Add(grace).After(r.karpTime.Add(margin))
}

// judgeEnd holds that pods leave a node through the Eviction API, and so within their budgets.
func (r *referee) judgeEnd(providerID string) {
	m := r.machines[providerID]
	if m == nil {
		r.fail("not karp's: instance %s is terminated", providerID)
	}
	if !r.running(m) {
		return
	}
	r.lastAction = r.now()
	if work := r.workOn(providerID); len(work) > 0 && !r.graceEndsWithin(r.claimOf(providerID), 0) {
		r.fail("PDB: instance %s is ended under pod %s", providerID, work[0].Name)
	}
}
