package fork

import (
	"fmt"
	"math"
	"path"
	"reflect"
	"slices"

	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/canon"
	"github.com/karp-sh/karp/internal/core/kinds"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/settings"
	"github.com/karp-sh/karp/internal/sim/scenario"
	pb "github.com/karp-sh/karp/proto"
)

func targetOf(object metav1.Object) scenario.Target {
	return scenario.Target{Kind: scenario.KindOf(object), Namespace: object.GetNamespace(), Name: object.GetName()}
}

func refOf(t scenario.Target) scenario.Ref {
	return scenario.Ref(path.Join(t.Kind, t.Namespace, t.Name))
}

// add puts an object in the cluster at a time, or from the start.
func (b *builder) add(ms int64, object metav1.Object) {
	if ms <= b.Span.StartMs {
		if scenario.KindOf(object) == "Node" {
			b.nodes[object.GetName()] = true
		}
		b.scenario.Manifests.Objects = append(b.scenario.Manifests.Objects, object)
	} else {
		b.step(ms, scenario.Step{Apply: scenario.Objects(object)})
	}
}

// addSettings restarts karp wherever its settings changed.
func (b *builder) addSettings() error {
	last := settings.Default()
	changes := func(recorded *pb.Settings) (scenario.Settings, error) {
		next, err := b.change.Over(recorded)
		if err != nil {
			return nil, err
		}
		changed, before := scenario.Settings{}, settings.Values(last)
		for _, value := range settings.Values(next) {
			if !slices.Contains(before, value) {
				changed[value.Name] = value.Text
			}
		}
		last = next
		return changed, nil
	}
	var err error
	if b.scenario.Settings, err = changes(b.at.Settings); err != nil {
		return err
	}
	for _, event := range b.later {
		if event.GetSettings() == nil {
			continue
		}
		changed, err := changes(event.GetSettings())
		if err != nil {
			return err
		}
		if len(changed) > 0 {
			b.step(event.TimeMs, scenario.Step{Restart: &scenario.Restart{Settings: changed}})
		}
	}
	return nil
}

// addCluster adds everything but the workloads, and then follows the changes to it.
func (b *builder) addCluster() {
	present := map[scenario.Target]metav1.Object{}
	put := func(ms int64, object metav1.Object) {
		target := targetOf(object)
		// A node that is there already would only be given the labels of a later time.
		if last := present[target]; !b.given[target] && !reflect.DeepEqual(last, object) && (last == nil || target.Kind != "Node") {
			present[target] = object
			b.add(ms, object)
		}
	}
	b.addGiven()
	for _, event := range slices.Concat(observationsOf(b.at), b.later) {
		if object := b.objectOf(event); object != nil {
			put(event.TimeMs, b.change.Revised(object))
		} else if target := removedTarget(event.GetRemoved()); present[target] != nil {
			delete(present, target)
			b.step(event.TimeMs, scenario.Step{Delete: refOf(target)})
		}
	}
	b.addImageReleases()
	b.addCARotations()
	for _, host := range b.at.Hosts.All() {
		b.addHost(host)
	}
	if len(b.at.Memory.Measures) > 0 {
		b.note("the churn guard had actions in force at the start, and the simulated one has to find them again")
	}
}

// addGiven adds the change's objects. A class keeps its recorded zones, since only the cloud could say otherwise.
func (b *builder) addGiven() {
	for _, object := range b.change.Objects {
		if class, ok := object.(*api.EC2NodeClass); ok {
			class = class.DeepCopy()
			class.Status = api.EC2NodeClassStatus{Subnets: projection.KubeSubnets(b.sizes[class.Name])}
			if !proto.Equal(&pb.NodeClass{Hashes: projection.NodeClass(class).Object.GetNodeClass().Hashes}, &pb.NodeClass{Hashes: b.at.NodeClasses.Get(class.Name).GetHashes()}) {
				b.note("EC2NodeClass %s is not the recorded one, but its nodes are taken to be as large as the recorded ones", class.Name)
			}
			object = class
		}
		b.add(0, object)
	}
}

// observationsOf gives a state's objects as events from before any time.
func observationsOf(s *state.State) (events []*pb.Event) {
	for _, kind := range projection.Kinds {
		if kind.Rebuild != nil {
			for object := range kind.Store.In(&s.Objects) {
				events = append(events, kind.Store.Event(object))
			}
		}
	}
	for _, host := range s.Hosts.All() {
		if host.Claim == nil && host.Node != nil && isUnmanaged(host.Node) {
			events = append(events, &pb.Event{Kind: &pb.Event_Node{Node: host.Node}})
		}
	}
	return events
}

// objectOf returns nil for an event that is no object.
func (b *builder) objectOf(event *pb.Event) metav1.Object {
	switch k := event.Kind.(type) {
	case *pb.Event_Node:
		return projection.KubeNode(k.Node)
	case *pb.Event_NodeClass:
		return b.classOf(k.NodeClass)
	case *pb.Event_PodBudget:
		// What a budget allows comes and goes with its pods' health. The most that it did is nearest its spec.
		atBest := proto.CloneOf(k.PodBudget)
		if !atBest.NeverAllows {
			atBest.Allowed = max(1, b.podsAway[atBest.Name], b.at.PodBudgets.Get(atBest.Name).GetAllowed())
		}
		return projection.KubePodBudget(atBest)
	}
	if kind, object := storedIn(event); kind != nil && kind.Rebuild != nil {
		return kind.Rebuild(object.Message)
	}
	return nil
}

// storedIn returns a nil kind unless the event is of a Kubernetes object that the table of kinds stores.
func storedIn(event *pb.Event) (*projection.Kind, kinds.Object) {
	kind, object := kinds.All.Observed(event)
	if kind == nil {
		return nil, object
	}
	return projection.KindWithID(kind.ID), object
}

// removedTarget gives the zero value for a removal that the fork does not repeat. A namespace would take
// the demand with it, which is replayed apart, and a node class goes only when karp lets it.
func removedTarget(ref *pb.ObjectRef) scenario.Target {
	kind := projection.KindWithID(ref.GetKind())
	switch {
	case kind == nil, kind.ID == pb.ObjectKind_OBJECT_KIND_NAMESPACE, kind.ID == pb.ObjectKind_OBJECT_KIND_NODE_CLASS,
		kind.Origin != projection.Declared && kind.ID != pb.ObjectKind_OBJECT_KIND_NODE:
		return scenario.Target{}
	case kind.Namespaced:
		namespace, name := state.SplitName(ref.Name)
		return scenario.Target{Kind: kind.Name, Namespace: namespace, Name: name}
	default:
		return scenario.Target{Kind: kind.Name, Name: ref.Name}
	}
}

// classOf makes up a class. The log has only hashes of the spec, so these become a tag: a recorded
// change to the class then drifts nodes in the fork too.
func (b *builder) classOf(recorded *pb.NodeClass) *api.EC2NodeClass {
	class := projection.KubeNodeClass(recorded)
	class.Spec.Tags = map[string]string{"recorded-spec": fmt.Sprintf("h%x", canon.Sum64(&pb.NodeClass{Hashes: recorded.Hashes}))}
	class.Status.Subnets = projection.KubeSubnets(b.sizes[recorded.Name])
	return class
}

func (b *builder) addImageReleases() {
	images := map[string]uint64{}
	for _, event := range slices.Concat(observationsOf(b.at), b.later) {
		if class := event.GetNodeClass(); len(class.GetImages()) > 0 {
			now := canon.Sum64(&pb.NodeClass{Images: class.Images})
			if last, known := images[class.Name]; known && last != now {
				b.step(event.TimeMs, scenario.Step{NewImage: true})
			}
			images[class.Name] = now
		}
	}
}

func (b *builder) addCARotations() {
	seen := map[uint64]bool{}
	for _, sizes := range b.at.NodeClassSizes.All() {
		if authority := authorityIn(sizes.Hashes); authority != nil {
			seen[authority.Hash] = true
		}
	}
	for _, event := range b.later {
		if authority := authorityIn(event.GetClassSizes().GetHashes()); authority != nil && !seen[authority.Hash] {
			if len(seen) > 0 {
				b.step(event.TimeMs, scenario.Step{RotateCA: true})
			}
			seen[authority.Hash] = true
		}
	}
}

func authorityIn(hashes []*pb.FieldHash) *pb.FieldHash {
	if i := slices.IndexFunc(hashes, isAuthority); i >= 0 {
		return hashes[i]
	}
	return nil
}

func isAuthority(hash *pb.FieldHash) bool { return hash.Field == model.FieldClusterCA }

// addHost adds a claim and its node. One that was on its way out goes on leaving.
func (b *builder) addHost(h *state.Host) {
	if h.Claim.GetProviderId() == "" || h.Memory.TerminatedMs != 0 || !b.offered[h.Offering.GetInstanceType()] {
		return // The pods of a claim that has no instance yet will ask again.
	}
	recorded := proto.CloneOf(h.Claim)
	recorded.Reserved, recorded.PoolHashes, recorded.ClassHashes = nil, b.poolHashesOf(h.Claim), b.classHashesOf(h.Claim)
	recorded.Conditions = slices.DeleteFunc(recorded.Conditions, func(c *pb.Condition) bool {
		return c.Type != model.ConditionLaunched && c.Type != model.ConditionRegistered && c.Type != model.ConditionInitialized
	})
	if images := b.at.NodeClasses.Get(recorded.NodeClass).GetImages(); len(images) == 0 || slices.ContainsFunc(images, func(i *pb.Image) bool { return i.Id == recorded.Image }) {
		recorded.Image = "" // Or it would look drifted beside the simulated cloud's images.
	}
	claim := projection.KubeClaim(recorded)
	b.add(0, claim)
	if h.Node != nil {
		node := proto.CloneOf(h.Node)
		node.Taints = slices.DeleteFunc(node.Taints, func(t *pb.Taint) bool {
			return t.Key == model.TaintDisrupted || t.Key == model.TaintReserved || t.Key == model.TaintSurplus
		})
		b.add(0, projection.KubeNode(node))
	}
	if h.Deleting() {
		b.step(0, scenario.Step{Delete: refOf(targetOf(claim))})
	}
}

// poolHashesOf keeps a claim drifted from its pool, or not, although the rebuilt pool hashes otherwise.
func (b *builder) poolHashesOf(claim *pb.Claim) []*pb.FieldHash {
	pool := b.at.Pools.Get(claim.Pool)
	if pool == nil || b.given[scenario.Target{Kind: api.KindNodePool, Name: claim.Pool}] {
		return claim.PoolHashes
	}
	return carryOver(claim.PoolHashes, pool.Hashes, projection.Pool(projection.KubePool(pool)).Object.GetPool().Hashes)
}

func (b *builder) classHashesOf(claim *pb.Claim) []*pb.FieldHash {
	class := b.at.NodeClasses.Get(claim.NodeClass)
	hashes := slices.DeleteFunc(slices.Clone(claim.ClassHashes), isAuthority)
	if class != nil && !b.given[scenario.Target{Kind: api.KindEC2NodeClass, Name: claim.NodeClass}] {
		hashes = carryOver(hashes, class.Hashes, projection.NodeClass(b.classOf(class)).Object.GetNodeClass().Hashes)
	}
	// A claim with the present authority takes the simulated cloud's. Any other keeps one that no rotation gives.
	then, now := authorityIn(claim.ClassHashes), authorityIn(b.at.NodeClassSizes.Get(claim.NodeClass).GetHashes())
	if then != nil && now != nil && then.Hash != now.Hash {
		hashes = append(hashes, &pb.FieldHash{Field: model.FieldClusterCA, Hash: math.MaxUint64})
	}
	return hashes
}

// carryOver gives hashes that differ from the rebuilt ones just where a claim's differ from the recorded ones.
func carryOver(ofClaim, recorded, rebuilt []*pb.FieldHash) []*pb.FieldHash {
	for _, hash := range rebuilt {
		same := func(h *pb.FieldHash) bool { return h.Field == hash.Field }
		if i, j := slices.IndexFunc(ofClaim, same), slices.IndexFunc(recorded, same); i >= 0 && j >= 0 && ofClaim[i].Hash != recorded[j].Hash {
			hash.Hash++
		}
	}
	return rebuilt
}
