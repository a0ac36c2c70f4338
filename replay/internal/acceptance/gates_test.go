package acceptance

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/karp-sh/karp/internal/logio/journal"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay"
)

// reporting gives the log of a shadow that made one report at its start.
func (r run) reporting(health *pb.CloudHealth) run {
	r.t.Helper()
	reader := must(journal.OpenReader(r.watched().source.Paths[0]))(r.t)
	defer reader.Close()
	var events []*pb.Event
	for entry, err := reader.Next(); !errors.Is(err, io.EOF); entry, err = reader.Next() {
		if event := must(entry, err)(r.t).Event; event.GetSettings() != nil {
			events = append(events, event, &pb.Event{TimeMs: event.TimeMs, Kind: &pb.Event_CloudHealth{CloudHealth: health}})
		} else if event != nil {
			events = append(events, event)
		}
	}
	for i, event := range events {
		event.Seq = uint64(i + 1)
	}
	return r.holding(events)
}

func TestAGateWhoseKindCannotBeWatchedIsFoundAndExplained(t *testing.T) {
	s := parse(t, "duration: 20m\nsettings: {NodeOverlay: true}\ntimeline: [{at: 15m, scale: {object: deployment/web, replicas: 2}}]", pool("", "m5.large"), deployment("web", 1, "1"))
	r := simulate(t, s, true).reporting(&pb.CloudHealth{Operation: "NodeOverlay", Error: "no such CRD", Watch: true})
	found := r.diagnose("gate-unusable")[0]
	says(t, found.Summary+found.Cause, "gate NodeOverlay was on and had no effect", "no such CRD")
	says(t, r.explain("pool", "main", ""), "gate NodeOverlay is on and has no effect: no such CRD")
	_, err := replay.Explain(t.Context(), r.source, "overlay", "plan", "")
	says(t, fmt.Sprint(err), "no such CRD")
	_, err = replay.Explain(t.Context(), r.source, "buffer", "spare", "")
	says(t, fmt.Sprint(err), "the feature gate CapacityBuffer is off")
}

func TestAnObjectWhoseGateWasTurnedOffIsNotSaidToBeGone(t *testing.T) {
	const head = "duration: 10m\nsettings: {NodeOverlay: true, StaticCapacity: true}\ntimeline: [{at: 5m, restart: {settings: {NodeOverlay: false, StaticCapacity: false}}}]"
	const overlay = "\n  - {apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {name: plan}, spec: {priceAdjustment: \"-5%\", requirements: []}}"
	r := simulate(t, parse(t, head, pool("replicas: 1,", "m5.large"), overlay), true)
	says(t, r.explain("overlay", "plan", ""), "has no effect, if it still exists, because the feature gate NodeOverlay is off")
	says(t, r.explain("pool", "main", ""), "StaticCapacity is off, so it launches nothing", "no longer NodeOverlays on; no longer static pools on")
}

func TestTheRemedyFitsTheKindOfCapacity(t *testing.T) {
	const placed = "\n      placementGroupSelector: {name: g}"
	for name, c := range map[string]struct {
		world, class, timeline, kind, want string
		replicas                           int
	}{
		"a full spread group": {"placementGroups: [{name: g, strategy: spread}]", placed, "", "capacity-errors", "spread placement group had all the instances", 22},
		"a cluster group":     {"placementGroups: [{name: g, strategy: cluster}]", placed, "", "capacity-errors", "Restrict NodePool main to the zone", 3},
		"a real shortage":     {"placementGroups: [{name: g, strategy: spread}], shortages: [{instanceType: m5.large}]", placed, "", "capacity-errors", "had run out", 1},
		"a reservation that is taken back": {
			"reservations: [{id: cr-1, instanceType: m5.large, zone: us-east-1a, count: 3, kind: interruptible}]", "\n      capacityReservationSelectorTerms: [{id: cr-1}]",
			"{at: 5m, reclaimReservation: {id: cr-1, count: 2}}", "pool-lost", "were in capacity reservation cr-1", 3,
		},
	} {
		t.Run(name, func(t *testing.T) {
			head := "duration: 12m\nworld: {cloud: {" + c.world + "}}\ntimeline: [" + c.timeline + "]"
			s := parse(t, head, c.class, strings.Replace(pool("", "m5.large"), "[on-demand]", "[on-demand, reserved]", 1), deployment("web", c.replicas, "1500m"))
			found := simulate(t, s, true).diagnose(c.kind)[0]
			says(t, found.Cause+found.Remedy, c.want)
		})
	}
}
