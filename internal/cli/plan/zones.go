package plan

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/manifest"
	pb "github.com/karp-sh/karp/proto"
)

var zoneName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^([a-z]{2}(?:-gov)?-(?:north|south|east|west|central|northeast|northwest|southeast|southwest)-[1-9])[a-f]$`)
})

// zoneMention is a place where the input names a zone.
type zoneMention struct {
	object       *manifest.Object
	field        string
	zone, zoneID string
	// A node or a subnet shows that the zone is there. A pool only asks for it.
	proven bool
}

func zoneMentions(set *manifest.Set) []zoneMention {
	var all []zoneMention
	for _, object := range set.Objects {
		switch value := object.Value.(type) {
		case *corev1.Node:
			all = append(all, zoneMention{object, "metadata.labels", value.Labels[model.LabelZone], value.Labels[model.LabelZoneID], true})
		case *api.EC2NodeClass:
			for _, subnet := range value.Status.Subnets {
				all = append(all, zoneMention{object, "status.subnets", subnet.Zone, subnet.ZoneID, true})
			}
		case *api.NodePool:
			for i, r := range value.Spec.Template.Spec.Requirements {
				if model.StableKey(r.Key) != model.LabelZone || r.Operator != corev1.NodeSelectorOpIn {
					continue
				}
				for _, zone := range r.Values {
					all = append(all, zoneMention{object: object, field: fmt.Sprintf("spec.template.spec.requirements[%d]", i), zone: zone})
				}
			}
		}
	}
	return all
}

func regionOf(zone string) string {
	if match := zoneName().FindStringSubmatch(zone); match != nil {
		return match[1]
	}
	return ""
}

// moveToZonesOf lets the built-in catalog stand in for the one region that the input is about.
func (s *Supply) moveToZonesOf(set *manifest.Set) {
	home := model.Labels(s.Catalog.Types[0].Labels).Value(model.LabelRegion)
	var first *zoneMention
	region, zoneIDs := "", map[string]string{}
	for _, mention := range zoneMentions(set) {
		if mention.zone == "" {
			continue
		}
		own := regionOf(mention.zone)
		if own == "" || own == home && !mention.proven && !hasZone(s.Catalog, mention.zone) {
			continue
		}
		if region != "" && own != region {
			return
		}
		region, zoneIDs[mention.zone] = own, max(zoneIDs[mention.zone], mention.zoneID)
		if first == nil && !hasZone(s.Catalog, mention.zone) {
			first = &mention
		}
	}
	if first == nil {
		return
	}
	for _, letter := range "abc" {
		zoneIDs[region+string(letter)] += ""
	}
	s.Catalog = moved(s.Catalog, region, zoneIDs)
	s.Findings = append(s.Findings, first.object.Warning(model.WarningForeignZone, first.field, fmt.Sprintf(
		"the built-in catalog lacks the zone %s, so its %s types and prices stand in for %s; pass --catalog for your own (see karp catalog export)",
		first.zone, home, strings.Join(slices.Sorted(maps.Keys(zoneIDs)), ", ")))...)
}

func hasZone(in *pb.Catalog, name string) bool {
	return slices.ContainsFunc(in.Zones, func(zone *pb.Zone) bool { return zone.Name == name })
}

// moved gives each new zone the offerings of one of the catalog's own, in turn.
func moved(from *pb.Catalog, region string, zoneIDs map[string]string) *pb.Catalog {
	to := &pb.Catalog{BuiltinPrices: from.BuiltinPrices, ModelledSpot: from.ModelledSpot}
	for _, name := range slices.Sorted(maps.Keys(zoneIDs)) {
		labels := model.Labels{{Key: model.LabelZone, Value: name}}
		if zoneIDs[name] != "" {
			labels = labels.With(model.LabelZoneID, zoneIDs[name])
		}
		to.Zones = append(to.Zones, &pb.Zone{Name: name, Labels: labels})
	}
	for _, t := range from.Types {
		copied := &pb.InstanceType{Name: t.Name, Labels: model.Labels(t.Labels).With(model.LabelRegion, region)}
		for i, zone := range to.Zones {
			for _, o := range t.Offerings {
				if o.Zone == from.Zones[i%len(from.Zones)].Name {
					copied.Offerings = append(copied.Offerings, &pb.Offering{Zone: zone.Name, CapacityType: o.CapacityType, PriceMicros: o.PriceMicros})
				}
			}
		}
		to.Types = append(to.Types, copied)
	}
	return to
}
