package metrics

import (
	"cmp"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

var userDataBytes = gauge{"karpenter_ec2nodeclasses_userdata_bytes", "The size of a node class's user data, as karp writes it."}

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
	return model.Labels(s.Zone(name).GetLabels()).Value(model.LabelZoneID)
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
