package cases

import (
	"fmt"
	"testing"
	"time"

	storagev1 "k8s.io/api/storage/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/scenario"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
)

// supply is what a test changes ten minutes into one-node.yaml.
type supply struct {
	pool     *api.NodePool
	class    *api.EC2NodeClass
	newImage bool
}

func playChange(t *testing.T, change func(*supply)) *run {
	t.Helper()
	given := load(t, "lifecycle/one-node")
	s := supply{pool: objectOf[*api.NodePool](t, given).DeepCopy(), class: objectOf[*api.EC2NodeClass](t, given).DeepCopy()}
	change(&s)
	given.Timeline = []scenario.Step{{At: 10 * time.Minute, Apply: scenario.Objects(s.pool, s.class)}}
	if s.newImage {
		given.Timeline = append(given.Timeline, scenario.Step{At: 10 * time.Minute, NewImage: true})
	}
	return play(t, given)
}

func (r *run) driftedFor(parts ...string) {
	r.t.Helper()
	move := only(r.t, "moves", decided[*pb.Decision_StartMove](r))
	equal(r.t, "the move's kind", move.GetStartMove().Reason, "REMOVAL_REASON_DRIFTED")
	mentions(r.t, "the move's reason", describe.Reason(only(r.t, "reasons", move.Reasons)), parts...)
}

func TestDriftNamesWhatChanged(t *testing.T) {
	for _, c := range []struct {
		kind, field string
		change      func(*supply)
	}{
		{"NodePool's", "labels", func(s *supply) { s.pool.Spec.Template.Metadata.Labels = api.Labels{"team": "ops"} }},
		{"NodePool's", "startupTaints", func(s *supply) {
			s.pool.Spec.Template.Spec.StartupTaints = []api.Taint{{Key: "example.com/starting", Effect: "NoSchedule"}}
		}},
		{"no longer allows", model.LabelInstanceType + "=s2", func(s *supply) {
			spec := &s.pool.Spec.Template.Spec
			spec.Requirements = append(spec.Requirements, api.Requirement{Key: model.LabelInstanceType, Operator: "NotIn", Values: []string{"s2"}})
		}},
		{"EC2NodeClass's", "userData", func(s *supply) { s.class.Spec.UserData = "#!/bin/sh\ntrue\n" }},
		{"runs image", "ami-", func(s *supply) { s.newImage = true }},
		{"in subnet", "subnet-new", func(s *supply) { s.class.Status.Subnets = []api.Subnet{{ID: "subnet-new", Zone: "a"}} }},
		{"security groups", "sg-new", func(s *supply) { s.class.Status.SecurityGroups = []api.SecurityGroup{{ID: "sg-new"}} }},
	} {
		t.Run(c.field, func(t *testing.T) {
			r := playChange(t, c.change)
			r.replacedOnce()
			r.driftedFor(c.kind, c.field)
		})
	}
}

func TestNodesThatAreBornDriftedAreNotReplacedWithoutEnd(t *testing.T) {
	born := func() *scenario.Scenario {
		given := load(t, "lifecycle/one-node")
		given.Duration, given.World.Cloud.ExtraSecurityGroup = 5*time.Hour, "sg-firewall"
		return given
	}
	// The first node is as old as its pool, so only the second is known to have drifted by itself.
	r := play(t, born())
	equal(t, "launches", len(r.Launches), "2")
	mentions(t, "the Event", r.said("DisruptionBlocked"), "so would a replacement")

	later := born()
	later.Duration = 7 * time.Hour
	equal(t, "launches once the hold is over", len(play(t, later).Launches), "3")

	expiring := born()
	pool := objectOf[*api.NodePool](t, expiring)
	pool.Annotations, pool.Spec.Template.Spec.ExpireAfter = map[string]string{"karp.sh/graceful-expiry": "true"}, "2h"
	equal(t, "launches with graceful expiry", len(play(t, expiring).Launches), "4")

	released := born()
	released.Timeline = []scenario.Step{{At: time.Hour, NewImage: true}}
	within(t, "launches after a real change", len(play(t, released).Launches), 3, 4)

	unguarded := born()
	unguarded.Duration, unguarded.Settings = time.Hour, scenario.Settings{"guard": "false"}
	within(t, "launches without the guard", len(play(t, unguarded).Launches), 10, 100)
}

func TestANodeOfARetiredTypeDrifts(t *testing.T) {
	r := play(t, load(t, "lifecycle/retired-type"))
	r.driftedFor("r2 is no longer offered")
	equal(t, "launched, evicted and nodes", fmt.Sprint(r.launched(), r.evicted(), r.Cluster.Nodes.Len()), "[s2] [web] 1")
}

func TestWeightAndWiderRequirementsDriftNothing(t *testing.T) {
	r := playChange(t, func(s *supply) {
		s.pool.Spec.Weight, s.pool.Spec.Template.Spec.Requirements = new(int32(50)), []api.Requirement{}
	})
	equal(t, "launched and evicted", fmt.Sprint(r.launched(), r.evicted()), "[s2] []")
}

func TestGracefulExpiryReplacesFirstAndWithinTheBudget(t *testing.T) {
	r := play(t, load(t, "lifecycle/graceful-expiry"))
	if len(r.Launches) != 6 || len(r.Evictions) != 3 || len(r.removals(pb.RemovalReason_REMOVAL_REASON_EXPIRED)) != 3 {
		t.Fatalf("launched %v and evicted %v; want three nodes replaced as expired", r.launched(), r.evicted())
	}
	earliest := time.Hour
	for i, replacement := range r.Launches[3:] {
		within(t, "a replacement's launch", replacement.Launched, earliest, earliest+2*time.Minute)
		within(t, "its pod's eviction", r.Evictions[i].At, replacement.Ready, replacement.Ready+time.Minute)
		earliest = r.Evictions[i].At
	}
}

func TestRepairStopsAboveAFifthOfThePool(t *testing.T) {
	const unhealthy = pb.RemovalReason_REMOVAL_REASON_UNHEALTHY
	given := load(t, "lifecycle/repair")
	few := play(t, given)
	equal(t, "repairs, nodes and running pods", []int{len(few.removals(unhealthy)), few.Cluster.Nodes.Len(), few.running()}, "[2 10 10]")
	within(t, "the first repair", first(t, "repairs", few.removals(unhealthy)).at, 40*time.Minute, 42*time.Minute)

	given.Timeline[0].NotReady.First = 5
	many := play(t, given)
	equal(t, "repairs and running pods with half the nodes silent", []int{len(many.removals(unhealthy)), many.running()}, "[0 10]")
	mentions(t, "the Event", many.said("NodeRepairBlocked"), "5 unhealthy nodes")

	given.Timeline[0].NotReady.First, given.Settings = 2, nil
	equal(t, "repairs with the gate off", len(play(t, given).removals(unhealthy)), "0")
}

func TestAnInstanceThatLostItsClaimIsEnded(t *testing.T) {
	const lost = 5 * time.Minute
	for _, joins := range []bool{true, false} {
		t.Run(fmt.Sprint("joins ", joins), func(t *testing.T) {
			given := load(t, "lifecycle/one-node")
			if !joins {
				given.World.Nodes = []scenario.NodeRule{{Nodes: scenario.Nodes{First: 1}, NeverJoins: true}}
			}
			r := begin(t, given)
			r.sim.RunUntil(lost)
			claims := r.sim.Cluster.Claims
			key := apiserver.KeyOf(only(t, "claims", claims.List()))
			claims.Edit(key, func(claim *api.NodeClaim) { claim.Finalizers = nil })
			claims.Delete(key)
			r.finish()
			within(t, "the instance's end", r.Launches[0].Stopped, lost, lost+5*time.Minute)
			equal(t, "launches, nodes and running pods", []int{len(r.Launches), r.Cluster.Nodes.Len(), r.running()}, "[2 1 1]")
		})
	}
}

func TestAClaimThatLostItsInstanceIsRemoved(t *testing.T) {
	const lost = 10 * time.Minute
	r := begin(t, load(t, "lifecycle/one-node"))
	r.sim.RunUntil(lost)
	must(r.sim.Cloud.Terminate(t.Context(), only(t, "claims", r.sim.Cluster.Claims.List()).Status.ProviderID))(t)
	r.finish()
	within(t, "the claim's removal", only(t, "removals", decided[*pb.Decision_DeleteClaim](r)).at, lost, lost+5*time.Minute)
	equal(t, "launches, claims, nodes and running pods", []int{len(r.Launches), r.Cluster.Claims.Len(), r.Cluster.Nodes.Len(), r.running()}, "[2 1 1 1]")
}

func TestADrainGoesTierByTier(t *testing.T) {
	r := play(t, load(t, "lifecycle/drain-order"))
	equal(t, "evictions", r.evicted(), "[web logs dns network]")
	var lastGone time.Duration
	for _, eviction := range r.Evictions {
		within(t, "the eviction of "+eviction.Pod.Name, eviction.At, lastGone, r.gone[eviction.Pod.Name])
		lastGone = r.gone[eviction.Pod.Name]
	}
	within(t, "the termination", first(t, "terminations", decided[*pb.Decision_Terminate](r)).at, lastGone, lastGone+10*time.Second)
}

func TestAnInstanceOutlivesItsVolumesAttachment(t *testing.T) {
	r := begin(t, load(t, "lifecycle/volume"))
	var detached []time.Duration
	r.sim.Cluster.VolumeAttachments.Watch(func(_, after *storagev1.VolumeAttachment) {
		if after == nil {
			detached = append(detached, r.sim.Clock.Elapsed())
		}
	})
	r.finish()
	at := only(t, "detachments", detached)
	within(t, "the termination", first(t, "terminations", decided[*pb.Decision_Terminate](r)).at, at, at+5*time.Second)
	mentions(t, "the Event", r.said("AwaitingVolumeDetachment"), "still attached")
	equal(t, "launches and running pods", []int{len(r.Launches), r.running()}, "[2 1]")
	equal(t, "the replacement's zone", r.Launches[len(r.Launches)-1].Offering.Zone, r.Launches[0].Offering.Zone)
}
