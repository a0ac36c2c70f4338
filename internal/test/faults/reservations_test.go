package faults

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/sim/cloudworld"
	pb "github.com/karp-sh/karp/proto"
)

const capacityTypeLabel = "karpenter.sh/capacity-type"

// slots is what the referee keeps to judge the use of reservations.
type slots struct {
	// sizes holds how much of each reservation the cluster may use, and shrunk when that last fell.
	sizes  map[string]int32
	shrunk map[string]time.Duration
	// read is when karp last had a reading that showed the cloud as it was, and basis what that was when each launch was decided.
	read  time.Duration
	basis map[string]time.Duration
}

func newSlots() slots {
	return slots{sizes: map[string]int32{}, shrunk: map[string]time.Duration{}, basis: map[string]time.Duration{}}
}

func (r *referee) noteSizes() {
	for _, reservation := range r.CloudWorld.Reservations {
		size := reservation.Count - reservation.UsedByOthers
		if !reservation.Active(r.Clock.Now()) || !reservation.Reclaimed.IsZero() && !r.Clock.Now().Before(reservation.Reclaimed) {
			size = 0
		}
		if size < r.sizes[reservation.ID] {
			r.shrunk[reservation.ID] = r.now()
		}
		r.sizes[reservation.ID] = size
	}
}

func (r *referee) noteReadings(event *pb.Event) {
	if event.GetReservationCounts() != nil {
		r.read = r.now()
	}
	if launch := event.GetDecision().GetLaunch(); launch != nil && launch.Mode == pb.Launch_MODE_UNSPECIFIED {
		r.basis[launch.Stamp.Id] = r.read
	}
}

// judgeRefusal holds that a reservation is found full only if it has shrunk since about the reading that the launch went by.
// A reading cannot tell a slot that someone else has just taken from one that karp's own instance is taking or leaving.
func (r *referee) judgeRefusal(reservation, launch string) {
	const ambiguous = 2 * time.Minute
	r.seen["full reservation"]++
	r.noteSizes()
	if shrunk := r.shrunk[reservation]; shrunk == 0 || shrunk < r.basis[launch]-ambiguous {
		r.fail("overbooked: launch %s asks %s for a slot that karp could know to be taken", launch, reservation)
	}
}

// judgeSlots holds that at rest no slot has leaked: karp counts as the cloud does, and a pod that fits a free slot gets it.
func (r *referee) judgeSlots() {
	karp, _ := r.State()
	for _, reservation := range r.CloudWorld.Reservations {
		free := int(r.Cloud.Free(reservation.ID))
		if counted := state.Open(karp).FreeSlots(reservation.ID); reservation.Active(r.Clock.Now()) && counted != free {
			r.fail("leak: karp counts %d free slots in %s, and the cloud %d", counted, reservation.ID, free)
		}
	}
	for _, reservation := range r.CloudWorld.Reservations {
		if r.Cloud.Free(reservation.ID) > 0 && r.foul == nil {
			r.probe(reservation)
			return
		}
	}
}

// probe adds a pod that fills a node of a reservation's type. A pool that can launch there must not buy it another node, nor leave it waiting.
func (r *referee) probe(reservation *cloudworld.Reservation) {
	t := typeNamed(reservation.InstanceType)
	var suited []string
	for _, pool := range r.Cluster.Pools.List() {
		spec := &pool.Spec.Template.Spec
		if pool.Spec.Replicas == nil && allows(spec, capacityTypeLabel, "reserved") && allows(spec, corev1.LabelInstanceTypeStable, t.name) && r.room(pool, 1, t.cpus) {
			suited = append(suited, pool.Name)
		}
	}
	// An overlay can make a slot dearer than another node.
	surcharge := func(overlay *api.NodeOverlay) bool { return strings.HasPrefix(*overlay.Spec.PriceAdjustment, "+") }
	if len(suited) == 0 || slices.ContainsFunc(r.Cluster.Overlays.List(), surcharge) {
		return
	}
	r.seen["free slot"]++
	pod := r.Cluster.Admit(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "probe"}, Spec: corev1.PodSpec{
		NodeSelector: map[string]string{poolLabel: suited[0]}, Tolerations: []corev1.Toleration{{Key: "dedicated", Operator: corev1.TolerationOpExists}},
		Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(t.cpus*1000-r.daemonMillis(), resource.DecimalSI)},
		}}},
	}})
	before := len(r.launched)
	r.foul = cmp.Or(r.foul, r.Cluster.Pods.Create(pod))
	r.RunUntil(r.now() + 30*time.Second)
	bought := slices.DeleteFunc(slices.Clone(r.launched[before:]), func(m *machine) bool { return m.Pool != suited[0] })
	if r.Cluster.Pods.Get(keyIn("probe")).Spec.NodeName == "" && !slices.ContainsFunc(bought, func(m *machine) bool { return m.Offering.Reservation != "" }) {
		r.fail("leak: a new pod of %s gets no reserved node, although %s has a free slot", suited[0], reservation.ID)
	}
}

// reservedOnly reports whether a pool sells nothing but its reservations' slots.
func reservedOnly(pool *api.NodePool) bool {
	spec := &pool.Spec.Template.Spec
	return !allows(spec, capacityTypeLabel, "on-demand") && !allows(spec, capacityTypeLabel, "spot")
}

// slotFor reports whether a type has a free slot in a zone that a pod is sure to take.
func (r *referee) slotFor(pod *corev1.Pod, instanceType string) bool {
	anywhere := len(pod.Spec.TopologySpreadConstraints) == 0 && len(pod.Spec.Volumes) == 0
	return anywhere && slices.ContainsFunc(r.CloudWorld.Reservations, func(reservation *cloudworld.Reservation) bool {
		return reservation.InstanceType == instanceType && r.Cloud.Free(reservation.ID) > 0 &&
			cmp.Or(pod.Spec.NodeSelector[corev1.LabelTopologyZone], reservation.Zone) == reservation.Zone
	})
}
