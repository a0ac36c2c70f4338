package projection

import (
	"fmt"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

type flaws []*pb.Flaw

func (f *flaws) invalid(field, format string, args ...any) {
	*f = append(*f, &pb.Flaw{Kind: pb.Flaw_KIND_INVALID, Field: field, Message: fmt.Sprintf(format, args...)})
}

func (f *flaws) suspect(name model.Warning, field, format string, args ...any) {
	*f = append(*f, &pb.Flaw{Kind: pb.Flaw_KIND_SUSPECT, Name: string(name), Field: field, Message: name.Tag(fmt.Sprintf(format, args...))})
}

func (f *flaws) unsupported(field, message string) {
	*f = append(*f, &pb.Flaw{Kind: pb.Flaw_KIND_UNSUPPORTED, Field: field, Message: message})
}

func annotationField(key string) string { return "metadata.annotations[" + key + "]" }

// poolFlaws finds what would make karp misread a pool, or make its claims or nodes be refused. The
// CRD catches most of this, but not all, and a pool need not have come through one.
func poolFlaws(pool *api.NodePool) flaws {
	const specField = "spec.template.spec."
	var found flaws
	spec := &pool.Spec.Template.Spec
	if pool.Spec.Replicas != nil {
		found.checkStatic(&pool.Spec)
	}
	if len(content.IsLabelValue(pool.Name)) > 0 {
		found.invalid("metadata.name", "a pool's name becomes a label value, so it can have at most 63 characters")
	}
	found.checkClassRef(specField+"nodeClassRef", spec.NodeClassRef)
	for _, label := range Labels(pool.Spec.Template.Metadata.Labels) {
		found.checkChosenLabel("spec.template.metadata.labels", label.Key, label.Value)
	}
	for i := range spec.Requirements {
		field, r := fmt.Sprintf("%srequirements[%d]", specField, i), &spec.Requirements[i]
		found.checkChosenLabel(field, r.Key, r.Values...)
		found.checkOperator(field, r)
	}
	found.checkTaints(specField+"taints", spec.Taints)
	found.checkTaints(specField+"startupTaints", spec.StartupTaints)
	found.checkDuration(specField+"expireAfter", spec.ExpireAfter)
	found.checkDuration(specField+"terminationGracePeriod", spec.TerminationGracePeriod)
	found.checkDuration("spec.disruption.consolidateAfter", pool.Spec.Disruption.ConsolidateAfter)
	if policy := pool.Spec.Disruption.ConsolidationPolicy; consolidationPolicy(policy) == pb.ConsolidationPolicy_CONSOLIDATION_POLICY_UNSPECIFIED {
		found.invalid("spec.disruption.consolidationPolicy", "%q is not WhenEmpty, WhenEmptyOrUnderutilized or Balanced", policy)
	}
	if value := pool.Annotations[api.AnnotationGracefulExpiry]; value != "" && value != "true" && value != "false" {
		found.suspect(model.WarningBadAnnotation, annotationField(api.AnnotationGracefulExpiry), "expiry stays forceful, because %q is neither true nor false", value)
	}
	if _, misplaced := pool.Spec.Template.Metadata.Annotations[api.AnnotationIgnoreWarnings]; misplaced {
		found.suspect("", "spec.template."+annotationField(api.AnnotationIgnoreWarnings), "it silences nothing here, and drifts the pool's nodes when it is added or removed; it belongs at metadata.annotations")
	}
	return found
}

func (f *flaws) checkClassRef(field string, ref api.NodeClassReference) {
	if (ref.Group != "" && ref.Group != api.AWSGroup) || (ref.Kind != "" && ref.Kind != api.KindEC2NodeClass) {
		f.unsupported(field, "karp supports only the kind EC2NodeClass of the group "+api.AWSGroup)
	}
	if ref.Name == "" {
		f.invalid(field+".name", "the pool names no node class")
	}
}

func (f *flaws) checkStatic(spec *api.NodePoolSpec) {
	if *spec.Replicas < 0 {
		f.invalid("spec.replicas", "it cannot be below 0")
	}
	if spec.Weight != nil {
		f.invalid("spec.weight", "a pool with replicas cannot have a weight")
	}
	if slices.ContainsFunc(limitAmounts(spec.Limits), func(limit *pb.Amount) bool { return limit.Name != model.ResourceNodes }) {
		f.invalid("spec.limits", "a pool with replicas can limit only nodes")
	}
}

func (f *flaws) checkChosenLabel(field, key string, values ...string) {
	if key == model.LabelHostname || key == model.LabelPool {
		f.invalid(field, "a pool cannot choose %s", key)
	}
	f.checkLabel(field, key, values...)
}

func (f *flaws) checkLabel(field, key string, values ...string) {
	if len(content.IsLabelKey(key)) > 0 {
		f.invalid(field, "%q is not a valid label key", key)
	}
	for _, value := range values {
		if len(content.IsLabelValue(value)) > 0 {
			f.invalid(field, "%q is not a valid label value", value)
		}
	}
}

func (f *flaws) checkOperator(field string, r *api.Requirement) {
	switch operator(string(r.Operator)) {
	case pb.Operator_OPERATOR_UNSPECIFIED:
		f.invalid(field+".operator", "%q is not In, NotIn, Exists, DoesNotExist, Gt, Lt, Gte or Lte", r.Operator)
	case pb.Operator_OPERATOR_IN:
		if len(r.Values) == 0 {
			f.invalid(field+".values", "the operator In needs at least one value")
		} else if r.MinValues != nil && len(r.Values) < *r.MinValues {
			f.invalid(field+".minValues", "minValues is %d, but only %d values are listed", *r.MinValues, len(r.Values))
		}
	case pb.Operator_OPERATOR_GT, pb.Operator_OPERATOR_LT, pb.Operator_OPERATOR_GTE, pb.Operator_OPERATOR_LTE:
		if len(r.Values) != 1 || !isWholeNumber(r.Values[0]) {
			f.invalid(field+".values", "the operator %s takes one whole number, 0 or more", r.Operator)
		}
	default:
	}
}

func isWholeNumber(text string) bool {
	_, err := strconv.ParseUint(text, 10, 63)
	return err == nil
}

func (f *flaws) checkTaints(field string, taints []api.Taint) {
	projected := specTaints(taints)
	for i, t := range taints {
		field := fmt.Sprintf("%s[%d]", field, i)
		switch {
		case len(content.IsLabelKey(t.Key)) > 0:
			f.invalid(field+".key", "%q is not a valid taint key", t.Key)
		case len(content.IsLabelValue(t.Value)) > 0:
			f.invalid(field+".value", "%q is not a valid taint value", t.Value)
		case projected[i].Effect == pb.TaintEffect_TAINT_EFFECT_UNSPECIFIED:
			f.invalid(field+".effect", "%q is not NoSchedule, PreferNoSchedule or NoExecute", t.Effect)
		case model.HasTaint(projected[:i], projected[i]):
			f.invalid(field, "a node cannot have two taints with the key %s and the effect %s", t.Key, t.Effect)
		}
	}
}

func (f *flaws) checkDuration(field string, text api.Duration) {
	if text == "" || text == api.Never {
		return
	}
	if _, err := text.Parse(); err != nil {
		f.invalid(field, "%v", err)
	}
}
