package cases

import (
	"fmt"
	"testing"
	"time"

	"github.com/karp-sh/karp/internal/sim"
	pb "github.com/karp-sh/karp/proto"
)

const hostPort = "initContainers: [{name: proxy, image: x, restartPolicy: Always, ports: [{containerPort: 80, hostPort: 80}]}]"

func appliedAt(at, manifest string) string {
	return "\n  - {at: " + at + ", apply: [" + manifest + "]}"
}

func TestABuffersRoomFollowsARuleThatItsWorkloadGains(t *testing.T) {
	for name, podSpec := range map[string]string{"anti-affinity": apartByHost, "a host port": hostPort} {
		t.Run(name, func(t *testing.T) {
			r := begin(t, withBuffers(t, "", "duration: 20m\ntimeline:"+appliedAt("10m", web(0, "1", podSpec)), onDemandPool("s4", ""), web(0, "1", ""), spareOf("web", "replicas: 3")))
			equal(t, "nodes with its room, before and after", []int{len(r.spareAt(9 * time.Minute).Hosts), len(r.spareAt(20 * time.Minute).Hosts)}, "[1 3]")
			equal(t, "launches", len(r.finish().Launches), "3")
		})
	}
}

func TestAnEditEndsABuffersBackOff(t *testing.T) {
	edited := poolText{name: "default", capacityTypes: "on-demand", requirements: ofTypes("s4"), labels: "mended: today"}
	for name, edit := range map[string]string{"of its workload": web(0, "1", "tolerations: [{key: broken, operator: Exists}]"), "of a pool": edited.String()} {
		t.Run(name, func(t *testing.T) {
			r := begin(t, withBuffers(t, "", "duration: 245m\nworld: {nodes: [{taint: {key: broken, effect: NoSchedule}}]}\ntimeline:"+appliedAt("4h", edit),
				onDemandPool("s4", ""), web(0, "1", ""), spareOf("web", "replicas: 4")))
			r.spareAt(239 * time.Minute)
			r.spareShows("4 True Resolved False RequiresNewCapacity", "of no use")
			equal(t, "launches after the edit", len(where(r.finish().Launches, func(i *sim.Instance) bool { return i.Launched > 4*time.Hour })), "1")
		})
	}
}

func TestABufferThatShrinksGivesUpItsDearestNodes(t *testing.T) {
	r := play(t, withBuffers(t, "", "duration: 40m\ntimeline:"+appliedAt("10m", spareOf("web", "replicas: 2")), onDemandPool("s2, s32", ""), web(0, "1", ""), spareOf("web", "replicas: 34")))
	equal(t, "launched and left", fmt.Sprint(r.launched(), r.left()), "[s2 s32] [s2]")
}

func TestABufferTakesTheCheapestOfTheNodesThatWouldGo(t *testing.T) {
	r := play(t, withBuffers(t, "", "duration: 40m\ntimeline:"+scaleAt("5m", "small", 1)+scaleAt("10m", "big", 0)+scaleAt("10m", "small", 0)+appliedAt("12m", spareOf("small", "replicas: 1")),
		onDemandPool("s2, s32", "disruption: {consolidateAfter: 10m}"), app("big", 1, "32").String(), app("small", 0, "1").String()))
	equal(t, "launched and left", fmt.Sprint(r.launched(), r.left()), "[s32 s2] [s2]")
}

func TestABuffersNodesGoOnceTheGateIsClosed(t *testing.T) {
	r := play(t, withBuffers(t, "", "duration: 40m\ntimeline:\n  - {at: 10m, restart: {settings: {CapacityBuffer: false}}}\n  - {at: 20m, restart: {settings: {CapacityBuffer: true}}}",
		onDemandPool("s4", ""), web(0, "1", ""), spareOf("web", "replicas: 4")))
	within(t, "the removal", only(t, "removals", r.removals(pb.RemovalReason_REMOVAL_REASON_EMPTY)).at, 10*time.Minute, 12*time.Minute)
	equal(t, "launched and left", fmt.Sprint(r.launched(), r.left()), "[s4 s4] [s4]")
}
