package actuator_test

import (
	"maps"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	pb "github.com/karp-sh/karp/proto"
)

func TestAnOverlaysStatusGoesOnlyToThatOverlay(t *testing.T) {
	w := newWorld(t)
	overlay := &api.NodeOverlay{ObjectMeta: metav1.ObjectMeta{Name: "o"}}
	w.must(w.Overlays.Create(overlay))
	update := &pb.UpdateOverlay{Overlay: "o", Uid: "a predecessor's", Generation: 1, Conditions: []*pb.ConditionUpdate{{Type: "Ready", Status: pb.Truth_TRUTH_TRUE}}}
	decision := &pb.Decision{Kind: &pb.Decision_UpdateOverlay{UpdateOverlay: update}}
	if seen := w.succeed(decision).last["o"]; !seen.Removed || seen.UID != update.Uid || len(w.Overlays.Get(apiserver.Key{Name: "o"}).Status.Conditions) > 0 {
		t.Errorf("a write for another UID gave %+v", seen)
	}
	update.Uid = string(overlay.UID)
	if seen := w.succeed(decision).last["o"].Object.GetOverlay(); !model.IsTrue(seen.GetConditions(), "Ready") {
		t.Errorf("the write gave %v", seen)
	}
}

func TestABuffersStatusHoldsOnlyWhatIsResolved(t *testing.T) {
	w := newWorld(t)
	w.must(w.Buffers.Create(&api.CapacityBuffer{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "b"},
		Spec:       api.CapacityBufferSpec{PodTemplateRef: &api.LocalObjectRef{Name: "t"}, ProvisioningStrategy: new("any")},
	}))
	write := func(replicas *int32, condition string) api.CapacityBufferStatus {
		w.succeed(&pb.Decision{Kind: &pb.Decision_UpdateBuffer{UpdateBuffer: &pb.UpdateBuffer{
			Buffer: "ns/b", Replicas: replicas, PodTemplateGeneration: 4, Conditions: []*pb.ConditionUpdate{{Type: condition}},
		}}})
		return w.Buffers.Get(apiserver.Key{Namespace: "ns", Name: "b"}).Status
	}
	if s := write(new(int32(0)), "First"); *s.Replicas != 0 || s.PodTemplateRef.Name != "t" || *s.PodTemplateGeneration != 4 || *s.ProvisioningStrategy != "any" {
		t.Errorf("resolved, it has %+v", s)
	}
	if s := write(nil, "Second"); s.Replicas != nil || s.PodTemplateRef != nil || s.PodTemplateGeneration != nil || len(s.Conditions) != 2 {
		t.Errorf("unresolved, it has %+v", s)
	}
}

func TestRelabellingRemovesTheLabelsOfAReservation(t *testing.T) {
	w := newWorld(t)
	reserved := map[string]string{"team": "web", model.LabelCapacityType: "reserved", model.LabelReservation: "cr-1"}
	w.must(w.Claims.Create(&api.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: "c", Labels: reserved}}))
	w.must(w.Nodes.Create(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n", Labels: reserved}}))
	set, remove := model.Labels{}.With(model.LabelCapacityType, "on-demand"), []string{model.LabelReservation, model.LabelReservationType}
	w.succeed(updateClaim(&pb.UpdateClaim{Claim: "c", Labels: set, RemoveLabels: remove}))
	w.succeed(updateNode(&pb.UpdateNode{Purpose: pb.UpdateNode_PURPOSE_RELABEL, Claim: "c", Node: "n", Labels: set, RemoveLabels: remove}))
	for _, got := range []map[string]string{w.Claims.Get(apiserver.Key{Name: "c"}).Labels, w.Nodes.Get(apiserver.Key{Name: "n"}).Labels} {
		if !maps.Equal(got, map[string]string{"team": "web", model.LabelCapacityType: "on-demand"}) {
			t.Errorf("the labels are %v", got)
		}
	}
}
