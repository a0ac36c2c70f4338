package eviction

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// AttachedVolumes returns the volumes that a drained node must shed before its instance ends: all but
// those of the pods that stay to the end.
func AttachedVolumes(s *state.State, h *state.Host) []*pb.Reason {
	var reasons []*pb.Reason
	for _, attachment := range s.Attachments.All() {
		if attachment.Node != h.Node.GetName() || attachment.Volume == "" {
			continue
		}
		if !slices.ContainsFunc(h.Pods(), func(p *state.Pod) bool { return staysToTheEnd(p) && uses(s, p, attachment.Volume) }) {
			reasons = append(reasons, &pb.Reason{Code: pb.Reason_CODE_VOLUME_ATTACHED, Subject: attachment.Volume})
		}
	}
	return reasons
}

func staysToTheEnd(p *state.Pod) bool { return !Drained(p) || p.DeadlineMs != 0 }

func uses(s *state.State, p *state.Pod, volume string) bool {
	t := p.Class.Template
	return slices.ContainsFunc(t.VolumeClaims, func(claim string) bool { return s.VolumeClaims.Get(t.Namespace+"/"+claim).GetVolume() == volume })
}
