package fork

import (
	"fmt"
	"maps"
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
		last, b.startsBeforeEvicting = next, b.startsBeforeEvicting || next.StartBeforeEvict
		return changed, nil
	}
	var err error
	if b.scenario.Settings, err = changes(b.at.Settings); err != nil {
		return err
	}
	b.settings = last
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
		replaced := b.given[target] && target.Kind != model.KindBuffer // The book sees to those.
		// A node that is there already would only be given the labels of a later time.
		if last := present[target]; !replaced && !reflect.DeepEqual(last, object) && (last == nil || target.Kind != "Node") {
			present[target] = object
			b.add(ms, object)
		}
	}
	b.addGiven()
	buffers := b.newBufferBook()
	for _, name := range slices.Sorted(maps.Keys(buffers.specs)) {
		for _, object := range buffers.pinned(name) {
			put(0, object)
		}
	}
	for _, event := range slices.Concat(observationsOf(b.at), b.later) {
		if event.GetBuffer() != nil || event.GetBufferSource() != nil {
			for _, object := range buffers.objectsOf(event) {
				put(event.TimeMs, object)
			}
		} else if object := b.objectOf(event); object != nil {
			put(event.TimeMs, b.change.Revised(object))
		} else if target := removedTarget(event.GetRemoved()); present[target] != nil && !b.given[target] {
			delete(present, target)
			if target.Kind == model.KindBuffer {
				delete(buffers.specs, event.GetRemoved().Name)
			}
			b.step(event.TimeMs, scenario.Step{Delete: refOf(target)})
		}
	}
	b.addImageReleases()
	b.addCARotations()
	for _, host := range b.at.Hosts.All() {
		b.addHost(host)
	}
	b.addPoolMemory()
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
		atBest := proto.CloneOf(k.PodBudget)
		atBest.Allowed = b.allowance(k.PodBudget)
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
	class := projection.KubeResolvedClass(recorded, b.sizes[recorded.Name])
	class.Spec.Tags = map[string]string{"recorded-spec": fmt.Sprintf("h%x", canon.Sum64(&pb.NodeClass{Hashes: recorded.Hashes}))}
	class.Spec.CapacityReservationSelectorTerms, class.Status.CapacityReservations = b.recordedTerms(recorded.Name), nil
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
