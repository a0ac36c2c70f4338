package place

import (
	"strconv"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

// taints keeps pods off the hosts and the pools whose taints they do not tolerate.
type taints struct{ indifferent }

func (taints) appendKey(key []byte, _ *View, n *need, l *level) []byte {
	return strconv.AppendBool(appendTolerations(key, n.class.Template), l.strict)
}

func (taints) shuts(_ *View, pool *supply.Pool, n *need, l *level) *pb.Reason {
	taint := model.Repels(pool.Spec.Taints, n.class.Template.Tolerations, l.strict)
	if taint == nil {
		return nil
	}
	return &pb.Reason{Code: pb.Reason_CODE_TAINT, Subject: model.TaintText(taint), Count: int32(len(pool.Offerings))}
}

func (taints) welcomes(h *state.Host, w *work, l *level) bool {
	return model.Repels(h.Taints, w.class.Template.Tolerations, l.strict) == nil
}

// avoidedTaint returns a PreferNoSchedule taint of some pool that the template does not tolerate.
func (v *View) avoidedTaint(t *pb.PodTemplate) *pb.Taint {
	for _, pool := range v.Pools() {
		for _, taint := range pool.Spec.Taints {
			if taint.Effect == pb.TaintEffect_TAINT_EFFECT_PREFER_NO_SCHEDULE && !model.Tolerates(t.Tolerations, taint) {
				return taint
			}
		}
	}
	return nil
}

func appendTolerations(id []byte, t *pb.PodTemplate) []byte {
	for _, toleration := range t.Tolerations {
		if id = append(id, byte(toleration.Effect)+1); toleration.AnyValue {
			id = model.AppendTexts(id, toleration.Key)
		} else {
			id = model.AppendTexts(id, toleration.Key, toleration.Value)
		}
	}
	return append(id, 0)
}
