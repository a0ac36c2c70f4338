package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/manifest"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
)

// Supply is what the cloud would report for a cluster's node classes.
type Supply struct {
	Catalog *pb.Catalog
	// Sizes has an entry for each class that a pool names, present or not, unless it is Faulty.
	Sizes map[string]*pb.ClassSizes
	// Findings tell what had to be assumed.
	Findings manifest.Findings

	classes []*pb.NodeClass
}

// Supply sizes the classes that the pools use, from a catalog.
func (c *Cluster) Supply(from *catalog.Catalog) *Supply {
	s := &Supply{Catalog: from.Proto(), Sizes: map[string]*pb.ClassSizes{}}
	if from == catalog.Builtin() {
		s.moveToZonesOf(c.Set)
	}
	classes := map[string]*manifest.Object{}
	for _, object := range c.Objects {
		if object.Kind == api.KindEC2NodeClass {
			classes[object.Name()] = object
		}
	}
	for _, object := range c.Objects {
		pool, ok := object.Value.(*api.NodePool)
		if !ok || pool.Spec.Template.Spec.NodeClassRef.Name == "" {
			continue
		}
		name := pool.Spec.Template.Spec.NodeClassRef.Name
		class := classes[name]
		if class == nil {
			s.Findings = append(s.Findings, object.Warning(model.WarningMissingClass, "spec.template.spec.nodeClassRef.name", fmt.Sprintf(
				"the node class %q is not in the input, so a default AL2023 class is assumed; without it in the cluster, the pool launches nothing%s",
				name, phrase.DidYouMean(name, slices.Sorted(maps.Keys(classes)))))...)
		}
		if s.Sizes[name] == nil && (class == nil || !class.Faulty) {
			s.addClass(from, c.Account, name, class)
		}
	}
	return s
}

// addClass takes a class to be Ready unless it has a flaw that karp would refuse it for.
func (s *Supply) addClass(from *catalog.Catalog, account Account, name string, object *manifest.Object) {
	var class *api.EC2NodeClass
	projected := &pb.NodeClass{Name: name}
	if object != nil {
		class = object.Value.(*api.EC2NodeClass)
		projected = projection.NodeClass(class).Object.GetNodeClass()
	}
	sizes, err := account.sizes(from, class)
	if err != nil {
		s.Findings = append(s.Findings, object.Finding(manifest.Error, "spec", err.Error()))
		return
	}
	sizes.NodeClass, sizes.Zones, sizes.Reservations = name, nil, account.reservationsOf(class)
	for _, zone := range s.Catalog.Zones {
		if class == nil || len(class.Status.Subnets) == 0 ||
			slices.ContainsFunc(class.Status.Subnets, func(subnet api.Subnet) bool { return subnet.Zone == zone.Name }) {
			sizes.Zones = append(sizes.Zones, zone.Name)
		}
	}
	ready := &pb.Condition{Type: model.ConditionReady, Status: pb.Truth_TRUTH_TRUE}
	for _, flaw := range projected.Flaws {
		if model.StopsUse(flaw) {
			ready.Status, ready.Reason = pb.Truth_TRUTH_FALSE, flaw.Message
		}
	}
	projected.Conditions = []*pb.Condition{ready}
	s.Sizes[name], s.classes = sizes, append(s.classes, projected)
}
