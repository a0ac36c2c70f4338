package simulated

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

type candidate struct {
	offering
	image  string
	micros int64
	sold   bool
}

// candidates returns a request's offerings in the order in which they are tried.
func (c *provider) candidates(r request) []candidate {
	options, images := r.Options, map[string]string{}
	for _, t := range r.Types {
		images[t.Name] = t.Image
		for _, zone := range t.Zones {
			if len(r.Options) == 0 {
				options = append(options, offering{Type: t.Name, Zone: zone, CapacityType: r.CapacityType})
			}
		}
	}
	candidates := make([]candidate, len(options))
	for i, o := range options {
		next := candidate{offering: o, image: images[o.Type]}
		if next.micros, next.sold = c.price(o.proto()); next.micros > 0 && r.Machine.AMIFamily.IsWindows() {
			_, size := c.sizeOf(r.Machine, o.Type)
			next.micros += size.GetLicenceMicros()
		}
		candidates[i] = next
	}
	if !r.Prioritized {
		slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.micros, b.micros) })
	}
	return candidates
}

func (c *provider) fill(r request, requestDigest uint64) *launchRecord {
	launch := &launchRecord{order: r.order, RequestDigest: requestDigest, LaunchedMs: c.nowMs()}
	if extra := c.world.ExtraSecurityGroup; extra != "" {
		launch.SecurityGroups = append(slices.Clone(launch.SecurityGroups), extra)
	}
	room, limited := c.quotaLeft(r.CapacityType)
	group, taken := c.occupancyOf(r.PlacementGroup), map[string]int32{}
	for _, next := range c.candidates(r) {
		cpus, free, refusal := c.cpus(next.Type), c.free(next.Reservation), ""
		for len(launch.Instances) < r.Count && refusal == "" {
			switch {
			case !next.sold:
				refusal = "Unsupported"
			case limited && cpus > room:
				refusal = quotaCode(r.CapacityType)
			case next.CapacityType == reserved && taken[next.Reservation] >= free:
				if refusal = "ReservationCapacityExceeded"; c.world.Refused != nil {
					c.world.Refused(next.Reservation, r.ID)
				}
			case !group.hasRoomIn(next.Zone) || !c.takeCapacity(next.proto()):
				refusal = "InsufficientInstanceCapacity"
			default:
				room -= cpus
				taken[next.Reservation]++
				id := resourceID("i", c.seed, r.ID, r.Attempt, len(launch.Instances))
				launch.Instances = append(launch.Instances, launched{group.join(next.offering), "aws:///" + next.Zone + "/" + id, next.image, r.Subnets[next.Zone]})
			}
		}
		if refusal != "" {
			launch.Shortages = append(launch.Shortages, shortage{next.offering, refusal})
		}
	}
	return launch
}

func quotaCode(capacityType pb.CapacityType) string {
	if capacityType == pb.CapacityType_CAPACITY_TYPE_SPOT {
		return "MaxSpotInstanceCountExceeded"
	}
	return "VcpuLimitExceeded"
}

func (c *provider) cpus(instanceType string) int64 {
	// A type without the label counts as none.
	count, _ := strconv.ParseInt(model.Labels(c.instanceType(instanceType).GetLabels()).Value(model.LabelCPU), 10, 64)
	return count
}

func (c *provider) quotaLeft(capacityType pb.CapacityType) (cpus int64, limited bool) {
	for _, quota := range c.world.Quotas {
		if quota.CapacityType == capacityType {
			cpus, limited = quota.CPUs, true
		}
	}
	if !limited {
		return 0, false
	}
	now := c.nowMs()
	for _, m := range c.machines {
		if m.launched.CapacityType == capacityType && !m.stopped(now) {
			cpus -= c.cpus(m.launched.Type)
		}
	}
	return cpus, true
}

// takeCapacity reports whether one more instance can be had, and counts it against the shortages.
func (c *provider) takeCapacity(o *pb.Offering) bool {
	var spares []*int
	now := c.now()
	for i := range c.world.Shortages {
		s := &c.world.Shortages[i]
		if s.Include(o) && (o.CapacityType != reserved || s.CapacityType == reserved) && !now.Before(s.From) && (s.Until.IsZero() || now.Before(s.Until)) {
			if s.Spare <= 0 {
				return false
			}
			spares = append(spares, &s.Spare)
		}
	}
	for _, spare := range spares {
		*spare--
	}
	return true
}
