package place

import (
	"math"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

const noAttachLimit = math.MaxInt32

// volumeTerms is where one of a pod's volumes can be: any one term is enough.
type volumeTerms struct {
	claim string
	terms []*pb.Selector
}

func (v *View) resolveVolumes(n *need) {
	t := n.class.Template
	for _, name := range t.VolumeClaims {
		claim := t.Namespace + "/" + name
		driver, terms, missing := v.volumeOf(claim)
		if missing != "" {
			n.blocked = &pb.Reason{Code: pb.Reason_CODE_VOLUME_NOT_READY, Subject: claim, Detail: missing}
			return
		}
		if len(terms) > 0 {
			n.volumeTerms = append(n.volumeTerms, volumeTerms{claim, terms})
		}
		if driver != "" {
			n.volumes = n.volumes.With(driver, n.volumes.Get(driver)+1)
		}
	}
}

// volumeOf returns a claim's driver and topology, or the kind of object that it is waiting for.
func (v *View) volumeOf(name string) (driver string, terms []*pb.Selector, missing string) {
	claim := v.S.VolumeClaims.Get(name)
	if claim == nil {
		return "", nil, "PersistentVolumeClaim"
	}
	if volume := v.S.Volumes.Get(claim.Volume); volume != nil {
		return volume.Driver, volume.NodeTerms, ""
	}
	class := v.S.StorageClasses.Get(claim.StorageClass)
	switch {
	case claim.Volume == "" && claim.StorageClass != "" && class == nil:
		return "", nil, "StorageClass"
	case claim.Volume != "" || !class.GetWaitsForConsumer():
		return "", nil, "PersistentVolume"
	default:
		return class.Driver, class.NodeTerms, ""
	}
}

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

func (t volumeTerms) reason() *pb.Reason {
	reason := &pb.Reason{Code: pb.Reason_CODE_VOLUME_TOPOLOGY, Subject: t.claim}
	if requirements := t.terms[0].Requirements; len(requirements) > 0 {
		reason.Detail = requirements[0].Key + " " + model.RequirementText(requirements[0])
	}
	return reason
}
