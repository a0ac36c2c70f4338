package projection

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/utils/ptr"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/intake"
	pb "github.com/karp-sh/karp/proto"
)

const (
	// How many decimal places of a dollar, and of a percent, the log keeps.
	dollarPlaces, percentPlaces = 6, 4
	// wholeMillionths is 100%.
	wholeMillionths = 1_000_000
)

// fixedResources are those that follow from an instance type and its class, and that no overlay may set.
var fixedResources = []corev1.ResourceName{
	model.ResourceCPU, model.ResourceMemory, model.ResourceStorage, model.ResourcePods, model.ResourceEFA,
	"vpc.amazonaws.com/pod-eni", "aws.amazon.com/neuron", "aws.amazon.com/neuroncore", "habana.ai/gaudi",
}

// Overlay projects a NodeOverlay. What is wrong with it becomes a flaw.
func Overlay(overlay *api.NodeOverlay) intake.Observation {
	var found flaws
	spec := &overlay.Spec
	projected := &pb.Overlay{
		Name:       overlay.Name,
		Uid:        string(overlay.UID),
		Generation: overlay.Generation,
		Weight:     ptr.Deref(spec.Weight, 0),
		Conditions: currentConditions(overlay.Status.Conditions, overlay.Generation),
	}
	for i, r := range spec.Requirements {
		found.checkOverlayRequirement(fmt.Sprintf("spec.requirements[%d]", i), r)
		projected.Requirements = append(projected.Requirements, nodeRequirement(new(corev1.NodeSelectorRequirement(r))))
	}
	switch {
	case spec.Price != nil && spec.PriceAdjustment != nil:
		found.invalid("spec", "set price or priceAdjustment, not both")
	case spec.Price != nil:
		setPrice(projected, *spec.Price, &found)
	case spec.PriceAdjustment != nil:
		setPriceChange(projected, *spec.PriceAdjustment, &found)
	}
	projected.Capacity = overlayCapacity(spec.Capacity, &found)
	found = append(found, droppedKeys(overlay, api.OverlayAPIVersion)...)
	found.silence(overlay)
	projected.Flaws = found
	return observe(pb.ObjectKind_OBJECT_KIND_OVERLAY, overlay, &pb.Event{Kind: &pb.Event_Overlay{Overlay: projected}})
}

func (f *flaws) checkOverlayRequirement(field string, r api.OverlayRequirement) {
	f.checkLabel(field, r.Key, r.Values...)
	f.checkOperator(field, &api.Requirement{Key: r.Key, Operator: r.Operator, Values: r.Values})
	isCapacityType := func(value string) bool {
		return model.ParseCapacityType(value) != pb.CapacityType_CAPACITY_TYPE_UNSPECIFIED
	}
	switch {
	case r.Key == model.LabelHostname:
		f.invalid(field, "an overlay cannot select a hostname")
	case r.Operator == corev1.NodeSelectorOpNotIn && len(r.Values) == 0:
		f.invalid(field+".values", "the operator NotIn needs at least one value")
	case r.Key == model.LabelCapacityType && r.Operator == corev1.NodeSelectorOpIn && len(r.Values) > 0 && !slices.ContainsFunc(r.Values, isCapacityType):
		f.invalid(field+".values", "a capacity type is on-demand, spot or reserved")
	}
}

func setPrice(overlay *pb.Overlay, text string, found *flaws) {
	micros, err := parseDecimal(text, dollarPlaces)
	if err != nil {
		found.invalid("spec.price", "%q is not a price in dollars an hour, such as 0.25: %v", keyText(text), err)
		return
	}
	overlay.Price = &pb.Overlay_PriceMicros{PriceMicros: micros}
}

func setPriceChange(overlay *pb.Overlay, text string, found *flaws) {
	refuse := func(why string) {
		found.invalid("spec.priceAdjustment", "%q is not a change of price such as +0.5 or -10%%: %s", keyText(text), why)
	}
	if !strings.HasPrefix(text, "+") && !strings.HasPrefix(text, "-") {
		refuse("it needs a sign")
		return
	}
	digits, percent := strings.CutSuffix(text[1:], "%")
	places := dollarPlaces
	if percent {
		places = percentPlaces
	}
	change, err := parseDecimal(digits, places)
	if text[0] == '-' {
		change = -change
	}
	switch {
	case err != nil:
		refuse(err.Error())
	case !percent:
		overlay.Price = &pb.Overlay_ChangeMicros{ChangeMicros: change}
	case change < -wholeMillionths:
		refuse("no more than 100% can be taken off")
	default:
		overlay.Price = &pb.Overlay_ChangeMillionths{ChangeMillionths: change}
	}
}

func overlayCapacity(list corev1.ResourceList, found *flaws) (amounts []*pb.Amount) {
	for _, name := range slices.Sorted(maps.Keys(list)) {
		quantity, field := list[name], "spec.capacity["+keyText(string(name))+"]"
		value := amount(name, quantity, maxCapacity)
		switch {
		case slices.Contains(fixedResources, name):
			found.invalid(field, "an overlay cannot set %s, which follows from the instance type and the node class", name)
		case name == model.ResourceNodes || len(content.IsLabelKey(string(name))) > 0:
			found.invalid(field, "%q is not the name of a resource", keyText(string(name)))
		case quantity.Sign() < 0:
			found.invalid(field, "a node cannot have less than none of a resource")
		case value == maxCapacity:
			found.invalid(field, "the amount must be below 512Ti")
		}
		amounts = append(amounts, &pb.Amount{Name: string(name), Value: value})
	}
	return amounts
}

// KubeOverlay undoes Overlay. One that was invalid for a value that the log lacks gets a price that is too large, and so stays invalid.
func KubeOverlay(o *pb.Overlay) *api.NodeOverlay {
	overlay := &api.NodeOverlay{ObjectMeta: kubeMeta(o.Name)}
	spec := &overlay.Spec
	spec.Requirements, spec.Capacity = []api.OverlayRequirement{}, kubeAmounts(o.Capacity)
	for _, r := range kubeRequirements(o.Requirements) {
		spec.Requirements = append(spec.Requirements, api.OverlayRequirement{Key: r.Key, Operator: r.Operator, Values: r.Values})
	}
	if o.Weight != 0 {
		spec.Weight = new(o.Weight)
	}
	switch price := o.Price.(type) {
	case *pb.Overlay_PriceMicros:
		spec.Price = new(decimalText(price.PriceMicros, dollarPlaces))
	case *pb.Overlay_ChangeMicros:
		spec.PriceAdjustment = new(signedText(price.ChangeMicros, dollarPlaces))
	case *pb.Overlay_ChangeMillionths:
		spec.PriceAdjustment = new(signedText(price.ChangeMillionths, percentPlaces) + "%")
	}
	if slices.ContainsFunc(o.Flaws, model.StopsUse) && !slices.ContainsFunc(Overlay(overlay).Object.GetOverlay().Flaws, model.StopsUse) {
		spec.Price, spec.PriceAdjustment = new(decimalText(largestDecimal+1, 0)), nil
	}
	return overlay
}
