package metrics

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/units"
	pb "github.com/karp-sh/karp/proto"
)

// labelMemory is in MiB.
const labelMemory = "karpenter.k8s.aws/instance-memory"

var (
	userDataBytes     = gauge{"karpenter_ec2nodeclasses_userdata_bytes", "The size of a node class's user data, as karp writes it."}
	typeCPUs          = gauge{"karpenter_cloudprovider_instance_type_cpu_cores", "An instance type's vCPUs."}
	typeMemory        = gauge{"karpenter_cloudprovider_instance_type_memory_bytes", "An instance type's listed memory."}
	offeringAvailable = gauge{"karpenter_cloudprovider_instance_type_offering_available", "0 while the cloud is taken to be short of an offering."}
	offeringPrice     = gauge{"karpenter_cloudprovider_instance_type_offering_price_estimate", "An offering's price in dollars an hour."}
)

// instanceFailures counts the launches and terminations that the cloud refused.
type instanceFailures struct{ launches, terminations *prometheus.CounterVec }

func newInstanceFailures(define definer) instanceFailures {
	return instanceFailures{
		define.counter("karpenter_cloudprovider_instance_launch_failures_total", "Offerings that a launch was refused, and launches that failed as a whole.",
			"zone", "zone_id", "capacity_type", "reason"),
		define.counter("karpenter_cloudprovider_instance_termination_failures_total", "Calls to terminate an instance that failed.", "zone", "zone_id"),
	}
}

func (f instanceFailures) outcome(s *state.State, d *pb.Decision, outcome *pb.Outcome) {
	for _, shortage := range outcome.Shortages {
		f.launches.WithLabelValues(shortage.Zone, zoneID(s, shortage.Zone), model.CapacityTypeLabel(shortage.CapacityType), launchRefusal(shortage.Code)).Inc()
	}
	if outcome.Error == "" {
		return
	}
	if options := d.GetLaunch().GetOptions(); len(options) > 0 && len(outcome.Shortages) == 0 {
		f.launches.WithLabelValues("", "", model.CapacityTypeLabel(options[0].CapacityType), launchRefusal(outcome.Error)).Inc()
	}
	if terminate := d.GetTerminate(); terminate != nil {
		offering := s.Instances.Get(terminate.ProviderId).GetOffering()
		if h := s.HostOfClaim(terminate.Claim); h != nil {
			offering = cmp.Or(offering, h.Offering)
		}
		f.terminations.WithLabelValues(offering.GetZone(), zoneID(s, offering.GetZone())).Inc()
	}
}

func zoneID(s *state.State, name string) string {
	for _, zone := range s.Catalog.GetZones() {
		if zone.Name == name {
			return model.Labels(zone.Labels).Value(model.LabelZoneID)
		}
	}
	return ""
}

// launchRefusal gives the word that alerts written for Karpenter know an error of EC2's by.
func launchRefusal(failure string) string {
	for _, known := range [...]struct{ sign, reason string }{
		{"ServiceLinkedRoleCreationNotPermitted", "SpotSLRCreationFailed"},
		{"Not authorized for images", "AMIAuthorizationFailure"},
		{"UnauthorizedOperation", "Unauthorized"},
		{"AccessDenied", "Unauthorized"},
		{"AuthFailure", "Unauthorized"},
		{"belong to different networks", "SecurityGroupSubnetVPCMismatch"},
		{"iamInstanceProfile.name is invalid", "InstanceProfileNameInvalid"},
		{"InvalidLaunchTemplateId.NotFound", "LaunchTemplateNotFound"},
		{"User data is limited to", "UserDataSizeLimitExceeded"},
		{"InvalidAMIID.Malformed", "InvalidAMIID"},
		{"InvalidAMIID.NotFound", "AMINotFound"},
		{"RequestLimitExceeded", "RequestLimitExceeded"},
		{"InternalError", "InternalError"},
		{"not eligible for Free Tier", "FreeTierIneligible"},
		{"MaxFleetCountExceeded", "FleetQuotaExceeded"},
		{"PendingVerification", "AccountPendingVerification"},
		{"MaxSpotInstanceCountExceeded", "SpotQuotaExceeded"},
		{"VcpuLimitExceeded", "VCPULimitExceeded"},
		{"InsufficientFreeAddressesInSubnet", "InsufficientFreeAddressesInSubnet"},
	} {
		if strings.Contains(failure, known.sign) {
			return known.reason
		}
	}
	return "LaunchFailed"
}

func (f *families) addUserData(s *state.State, bytesOf func(class string) int64) {
	for class := range s.NodeClasses.All() {
		if bytesOf != nil && bytesOf(class) > 0 {
			f.add(userDataBytes, float64(bytesOf(class)), "nodeclass", class)
		}
	}
}

// copyMarket keeps the catalog itself, which a change replaces.
func (out *sample) copyMarket(s *state.State) {
	out.catalog = s.Catalog
	for _, outage := range s.Memory.Outages {
		if outage.UntilMs > out.nowMs {
			out.shortages = append(out.shortages, outage.Shortage)
		}
	}
}

func (out *sample) streamMarket(to *stream) {
	const bytesPerMiB = 1 << 20
	out.streamTypes(to, typeCPUs, model.LabelCPU, 1)
	out.streamTypes(to, typeMemory, labelMemory, bytesPerMiB)
	out.streamOfferings(to, offeringPrice, func(_ string, o *pb.Offering) float64 { return units.Dollars(o.PriceMicros) })
	out.streamOfferings(to, offeringAvailable, func(instanceType string, o *pb.Offering) float64 {
		return oneIf(!slices.ContainsFunc(out.shortages, func(s *pb.Shortage) bool {
			return cmp.Or(s.InstanceType, instanceType) == instanceType && cmp.Or(s.Zone, o.Zone) == o.Zone && cmp.Or(s.CapacityType, o.CapacityType) == o.CapacityType
		}))
	})
}

func (out *sample) streamTypes(to *stream, g gauge, label string, unit float64) {
	to.begin(g)
	for _, t := range out.catalog.GetTypes() {
		if amount, err := strconv.ParseFloat(model.Labels(t.Labels).Value(label), 64); err == nil {
			to.add(amount*unit, "instance_type", t.Name)
		}
	}
}

func (out *sample) streamOfferings(to *stream, g gauge, value func(instanceType string, o *pb.Offering) float64) {
	to.begin(g)
	for _, t := range out.catalog.GetTypes() {
		for _, o := range t.Offerings {
			to.add(value(t.Name, o), "instance_type", t.Name, "capacity_type", model.CapacityTypeLabel(o.CapacityType), "zone", o.Zone)
		}
	}
}
