package place

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// volumeTopology keeps pods where their volumes are, or can be made.
type volumeTopology struct{ indifferent }

func (volumeTopology) appendKey(key []byte, _ *View, n *need, _ *level) []byte {
	for _, volume := range n.volumeTerms {
		key = appendSelectors(model.AppendTexts(key, volume.claim), volume.terms...)
	}
	return key
}

func (volumeTopology) sift(_ *View, r *route, n *need, _ *level) {
	for _, volume := range n.volumeTerms {
		r.narrow(volume.reason(), r.variant.Selected(nil, volume.terms))
	}
}

func (volumeTopology) welcomes(h *state.Host, w *work, _ *level) bool {
	if len(w.volumeTerms) == 0 {
		return true
	}
	return settled(h, model.LabelZone) && !slices.ContainsFunc(w.volumeTerms, func(volume volumeTerms) bool { return !nodeOf(h).meetsOne(volume.terms) })
}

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

func (t volumeTerms) reason() *pb.Reason {
	reason := &pb.Reason{Code: pb.Reason_CODE_VOLUME_TOPOLOGY, Subject: t.claim}
	if requirements := t.terms[0].Requirements; len(requirements) > 0 {
		reason.Detail = requirements[0].Key + " " + model.RequirementText(requirements[0])
	}
	return reason
}
