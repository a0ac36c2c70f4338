package place

import (
	"encoding/binary"
	"slices"

	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

// guardActions keeps a workload off the types, or out of the pools, that the churn guard has closed to it.
type guardActions struct{ indifferent }

func (guardActions) appendKey(key []byte, v *View, n *need, _ *level) []byte {
	workload := n.class.Template.Workload
	if slices.ContainsFunc(v.S.Memory.Measures, func(m *pb.Measure) bool { return m.Workload == workload }) {
		return binary.AppendUvarint(key, workload)
	}
	return key
}

func (guardActions) shuts(v *View, pool *supply.Pool, n *need, _ *level) *pb.Reason {
	if backOffs := v.measures(pb.Measure_KIND_BACK_OFF, pool, n.class.Template); len(backOffs) > 0 {
		return &pb.Reason{Code: pb.Reason_CODE_GUARD_BACK_OFF, UntilMs: backOffs[0].UntilMs}
	}
	return nil
}

func (guardActions) sift(v *View, r *route, n *need, _ *level) {
	for _, bar := range v.measures(pb.Measure_KIND_BAR_TYPE, r.pool, n.class.Template) {
		r.narrow(&pb.Reason{Code: pb.Reason_CODE_GUARD_BARRED_TYPE, Subject: bar.InstanceType, UntilMs: bar.UntilMs},
			r.variant.Where(func(o *supply.Offering) bool { return o.Type.Name != bar.InstanceType }))
	}
}

func (v *View) measures(kind pb.Measure_Kind, pool *supply.Pool, t *pb.PodTemplate) []*pb.Measure {
	var measures []*pb.Measure
	for _, m := range v.S.Memory.Measures {
		if v.S.Settings.Guard && m.Kind == kind && m.Pool == pool.Spec.Name && m.Workload == t.Workload && m.UntilMs > v.NowMs {
			measures = append(measures, m)
		}
	}
	return measures
}
