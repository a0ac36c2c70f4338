package place

import (
	"math"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

// This file is the rule on size: requests against allocatable, and volumes against attach limits.

// load is what pods take up on a node. volumes counts attachments by CSI driver.
type load struct {
	requests, volumes model.Resources
}

func (l load) plus(other load, n int) load {
	return load{l.requests.Plus(other.requests, n), l.volumes.Plus(other.volumes, n)}
}

// fits reports whether an offering of a variant has room for a load.
func (l *load) fits(variant *supply.Variant, offering int) bool {
	if !variant.Rooms[offering].Holds(l.requests) {
		return false
	}
	for _, volumes := range l.volumes.Extended {
		if volumes.Value > attachLimit(variant.Offerings[offering].Type.VolumeLimits, volumes.Name) {
			return false
		}
	}
	return true
}

// cheapest returns the first offering of a set that has room for the load, or -1.
func (l *load) cheapest(variant *supply.Variant, set model.Bitset) int {
	for i := range set.All() {
		if l.fits(variant, i) {
			return i
		}
	}
	return -1
}

// fitting returns a new set of those offerings of a set that have room for the load.
func (l *load) fitting(variant *supply.Variant, set model.Bitset) model.Bitset {
	set = set.Clone()
	for i := range set.All() {
		if !l.fits(variant, i) {
			set.Remove(i)
		}
	}
	return set
}

// vacancies returns how many more of a work's pods a slot can take as it is.
func (p *Plan) vacancies(s *slot, w *work, l *level) int {
	var room model.Resources
	if s.host != nil {
		if room = p.room(s.host); p.sparesBuffers && !s.rehearsed {
			room = room.Plus(p.S.Buffered(s.host), -1)
		}
	} else {
		room = s.variant.Rooms[s.offering]
	}
	n := room.Plus(s.load.requests, -1).Times(w.requests)
	for _, volumes := range w.volumes.Extended {
		if n == 0 {
			break
		}
		left := -s.load.volumes.Get(volumes.Name)
		if s.host != nil {
			left += p.attachRoom(s.host, volumes.Name)
		} else {
			left += attachLimit(s.variant.Offerings[s.offering].Type.VolumeLimits, volumes.Name)
		}
		n = min(n, int(max(0, left)/volumes.Value))
	}
	if n == 0 {
		return 0
	}
	return min(n, p.tolerance(s, w, l))
}

// room is Unreserved less what is reserved.
func (v *View) room(h *state.Host) model.Resources {
	room, known := v.rooms[h]
	if !known {
		room = v.Unnominated(h)
		for _, r := range h.Memory.Reserved {
			if class := v.S.PodClasses.Get(r.Template); class != nil {
				room = room.Plus(class.Requests, -int(r.Count))
			}
		}
		v.rooms[h] = room
	}
	return room
}

// applySize removes the offerings that are too small, one resource at a time.
func (v *View) applySize(f *funnel, variant *supply.Variant, l load) {
	shrink := func(name string, amount int64, room func(offering int) int64) {
		reason, keeps := &pb.Reason{Code: pb.Reason_CODE_TOO_SMALL, Subject: name, Amount: amount}, f.left.Clone()
		for i := range keeps.All() {
			if reason.Limit = max(reason.Limit, room(i)); room(i) < amount {
				keeps.Remove(i)
			}
		}
		f.apply(sieve{reason, keeps, sizeStage})
	}
	for _, a := range l.requests.Amounts() {
		if !f.left.Empty() && v.undeclared(variant.Pool, a.Name) {
			f.apply(sieve{&pb.Reason{Code: pb.Reason_CODE_RESOURCE_UNDECLARED, Subject: a.Name, Amount: a.Value}, variant.None, sizeStage})
		}
		shrink(a.Name, a.Value, func(i int) int64 { return variant.Rooms[i].Get(a.Name) })
	}
	for _, a := range l.volumes.Extended {
		shrink("volumes of "+a.Name, a.Value, func(i int) int64 { return attachLimit(variant.Offerings[i].Type.VolumeLimits, a.Name) })
	}
}

const noAttachLimit = math.MaxInt32

func attachLimit(limits []*pb.Amount, driver string) int64 {
	for _, limit := range limits {
		if limit.Name == driver {
			return limit.Value
		}
	}
	return noAttachLimit
}

// attachRoom returns how many more volumes of a driver a host can take.
func (v *View) attachRoom(h *state.Host, driver string) int64 {
	room := attachLimit(v.S.CSINodes.Get(h.Node.GetName()).GetLimits(), driver)
	if room == noAttachLimit {
		room = attachLimit(v.S.Size(h.Spec().GetNodeClass(), h.Offering.GetInstanceType()).GetVolumeLimits(), driver)
	}
	if room == noAttachLimit {
		return room
	}
	var attached []string
	v.occupants(h, func(class *state.PodClass) {
		for _, name := range class.Template.VolumeClaims {
			claim := class.Template.Namespace + "/" + name
			if its, _, _ := v.volumeOf(claim); its == driver && !slices.Contains(attached, claim) {
				attached = append(attached, claim)
			}
		}
	})
	return room - int64(len(attached))
}

// dimensions names the packer's dimensions after CPU, memory and pods.
type dimensions struct{ resources, drivers []string }

const podsDimension = 2

func dimensionsOf(largest load) (d dimensions) {
	largest.requests.CPU, largest.requests.Memory, largest.requests.Pods = 0, 0, 0
	for _, a := range largest.requests.Amounts() {
		d.resources = append(d.resources, a.Name)
	}
	for _, a := range largest.volumes.Extended {
		d.drivers = append(d.drivers, a.Name)
	}
	return d
}

func (d *dimensions) count() int { return 3 + len(d.resources) + len(d.drivers) }

func (d *dimensions) appendResources(vector []int64, r model.Resources) []int64 {
	vector = append(vector, max(0, r.CPU), max(0, r.Memory), max(0, r.Pods))
	for _, name := range d.resources {
		vector = append(vector, max(0, r.Get(name)))
	}
	return vector
}

func (d *dimensions) appendLoad(vector []int64, l load) []int64 {
	vector = d.appendResources(vector, l.requests)
	for _, driver := range d.drivers {
		vector = append(vector, l.volumes.Get(driver))
	}
	return vector
}

func (d *dimensions) appendRoom(vector []int64, variant *supply.Variant, offering int) []int64 {
	vector = d.appendResources(vector, variant.Rooms[offering])
	for _, driver := range d.drivers {
		vector = append(vector, min(attachLimit(variant.Offerings[offering].Type.VolumeLimits, driver), 1<<16))
	}
	return vector
}
