//go:build unix

package scheduler_test

import (
	"fmt"
	"testing"

	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/internal/api"
	pb "github.com/karp-sh/karp/proto"
)

// BenchmarkReservations plans 10,000 pods, with reservations of ten slots each that hold only some of them.
func BenchmarkReservations(b *testing.B) {
	types := []string{"c6i.xlarge", "m5.2xlarge", "m6a.large", "r6i.xlarge"}
	for _, reservations := range []int{0, 1, 30} {
		b.Run(fmt.Sprint(reservations), func(b *testing.B) {
			sizes, err := catalog.Builtin().Sizes(&api.EC2NodeClass{})
			if err != nil {
				b.Fatal(err)
			}
			sizes.NodeClass = "default"
			for i := range reservations {
				sizes.Reservations = append(sizes.Reservations, &pb.Reservation{Id: nameOf("cr-", 100+i), InstanceType: types[i%len(types)], Zone: sizes.Zones[i%3]})
			}
			r := newRig(b, defaultSettings(), catalog.Builtin().Proto(), sizes)
			for _, reservation := range sizes.Reservations {
				r.apply(reading(startMs, reservation.Id, 10, 10))
			}
			r.apply(&pb.Event{Kind: &pb.Event_Pool{Pool: &pb.Pool{Name: "general", NodeClass: "default", Requirements: []*pb.Requirement{in(capacityKey, "reserved", "on-demand")}}}})
			for id := range 500 {
				r.addPods(service(id, int64(100+id%10*100)), 20, "")
			}
			r.sync()
			_, decisions := r.runUntil(pb.Pass_STAGE_PROVISION)
			var micros, slots int64
			for _, d := range decisions {
				if planned := d.GetCreateClaim().GetClaim().GetPlanned(); planned.GetReservation() != "" {
					slots++
				} else {
					micros += planned.GetPriceMicros()
				}
			}
			start := cpuTime(b)
			for b.Loop() {
				r.decider.Decide(r.state, r.nowMs)
			}
			b.ReportMetric(float64((cpuTime(b)-start).Microseconds())/1000/float64(b.N), "CPU-ms/op")
			b.ReportMetric(float64(slots), "slots")
			b.ReportMetric(float64(micros)/1e6, "USD/h")
		})
	}
}
