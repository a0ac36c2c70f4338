package model

import (
	"slices"
	"strings"

	pb "github.com/karp-sh/karp/proto"
)

// Tolerates reports whether any of the tolerations covers the taint.
func Tolerates(tolerations []*pb.Toleration, taint *pb.Taint) bool {
	for _, t := range tolerations {
		if (t.Key == "" || t.Key == taint.Key) &&
			(t.Effect == pb.TaintEffect_TAINT_EFFECT_UNSPECIFIED || t.Effect == taint.Effect) &&
			(t.AnyValue || t.Value == taint.Value) {
			return true
		}
	}
	return false
}

// Repels returns the first taint that keeps a pod out, or nil. PreferNoSchedule counts only when strict.
func Repels(taints []*pb.Taint, tolerations []*pb.Toleration, strict bool) *pb.Taint {
	for _, taint := range taints {
		if (strict || taint.Effect != pb.TaintEffect_TAINT_EFFECT_PREFER_NO_SCHEDULE) && !Tolerates(tolerations, taint) {
			return taint
		}
	}
	return nil
}

// HasTaint reports whether the list holds a taint of the same key and effect.
func HasTaint(taints []*pb.Taint, taint *pb.Taint) bool {
	return slices.ContainsFunc(taints, func(t *pb.Taint) bool { return t.Key == taint.Key && t.Effect == taint.Effect })
}

// IsBootTaint reports whether Kubernetes or karp puts the taint on a starting node and lifts it unasked.
func IsBootTaint(taint *pb.Taint) bool {
	switch taint.Key {
	case TaintNotReady, TaintUnreachable, TaintUnregistered, "node.cloudprovider.kubernetes.io/uninitialized":
		return true
	default:
		return strings.HasPrefix(taint.Key, "readiness.k8s.io/")
	}
}

// IsForeignTaint reports whether a node's taint comes from neither its claim's pool, a removal, a cordon nor the node's readiness.
func IsForeignTaint(claim *pb.Claim, taint *pb.Taint) bool {
	return taint.Key != TaintDisrupted && taint.Key != TaintSurplus && taint.Key != TaintCordoned && !IsBootTaint(taint) && !HasTaint(claim.GetTaints(), taint)
}

// DisruptedTaint marks a node that karp is about to remove.
func DisruptedTaint() *pb.Taint {
	return &pb.Taint{Key: TaintDisrupted, Effect: pb.TaintEffect_TAINT_EFFECT_NO_SCHEDULE}
}

// SurplusTaint has kube-scheduler prefer other nodes, so that this one empties by itself.
func SurplusTaint() *pb.Taint {
	return &pb.Taint{Key: TaintSurplus, Effect: pb.TaintEffect_TAINT_EFFECT_PREFER_NO_SCHEDULE}
}

// UnregisteredTaint keeps pods off a node until karp has given it its labels and taints.
func UnregisteredTaint() *pb.Taint {
	return &pb.Taint{Key: TaintUnregistered, Effect: pb.TaintEffect_TAINT_EFFECT_NO_EXECUTE}
}

// EffectName gives an effect as manifests spell it.
func EffectName(effect pb.TaintEffect) string {
	switch effect {
	case pb.TaintEffect_TAINT_EFFECT_NO_SCHEDULE:
		return "NoSchedule"
	case pb.TaintEffect_TAINT_EFFECT_PREFER_NO_SCHEDULE:
		return "PreferNoSchedule"
	case pb.TaintEffect_TAINT_EFFECT_NO_EXECUTE:
		return "NoExecute"
	default:
		return ""
	}
}

// TaintText gives a taint as kubectl spells it.
func TaintText(taint *pb.Taint) string {
	if taint.Value == "" {
		return taint.Key + ":" + EffectName(taint.Effect)
	}
	return taint.Key + "=" + taint.Value + ":" + EffectName(taint.Effect)
}
