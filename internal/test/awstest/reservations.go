package awstest

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// AccountID owns everything, unless a test says otherwise. It is moto's.
const AccountID = "123456789012"

// Market is a kind of reservation, by the market type that a launch into it needs.
type Market string

// The kinds of reservation.
const (
	Ordinary      Market = ""
	Block         Market = "capacity-block"
	Interruptible Market = "interruptible-capacity-reservation"
)

const (
	onlyReserved  = "capacity-reservations-only"
	preferenceKey = "LaunchTemplateData.CapacityReservationSpecification.CapacityReservationPreference"
	targetKey     = "LaunchTemplateData.CapacityReservationSpecification.CapacityReservationTarget.CapacityReservationId"
	marketKey     = "LaunchTemplateData.InstanceMarketOptions.MarketType"
)

// Reservation is a capacity reservation.
type Reservation struct {
	ID, Type, Zone string
	Count          int
	Market         Market
	// Ends is zero for one that lasts until it is cancelled.
	Ends time.Time
	Tags map[string]string
	// Open lets in any instance that matches it and does not opt out.
	Open bool
	// Owner, Platform and Tenancy default to AccountID, Linux/UNIX and default.
	Owner, Platform, Tenancy string
	// PlacementGroup is the ID of the cluster group that it was made in, if any.
	PlacementGroup string
	// UltraServer has a block's instances ended an hour before its end, and not half an hour.
	UltraServer bool

	cancelled bool
}

// Reserve adds a reservation, or replaces the one of its ID.
func (s *StandIn) Reserve(r Reservation) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	r.Owner, r.Platform, r.Tenancy = cmp.Or(r.Owner, AccountID), cmp.Or(r.Platform, "Linux/UNIX"), cmp.Or(r.Tenancy, "default")
	s.reservations[r.ID] = &r
}

// CancelReservation cancels one that exists. An ordinary one's instances run on, on demand.
func (s *StandIn) CancelReservation(id string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.reservations[id].cancelled = true
	s.endReservations()
}

func (r *Reservation) state() string {
	switch {
	case r.cancelled:
		return "cancelled"
	case !r.Ends.IsZero() && !time.Now().Before(r.Ends):
		return "expired"
	default:
		return "active"
	}
}

// over says that it holds no instance any more.
func (r *Reservation) over() bool {
	notice := 30 * time.Minute
	if r.UltraServer {
		notice = time.Hour
	}
	return r.state() != "active" || r.Market == Block && !r.Ends.IsZero() && time.Until(r.Ends) <= notice
}

// endReservations does what EC2 has done by now to the instances of reservations that are over.
func (s *StandIn) endReservations() {
	for _, i := range s.instances {
		switch r := s.reservations[i.Reservation]; {
		case r == nil || !r.over():
		case r.Market == Ordinary:
			i.Reservation = ""
		default:
			i.shutDown()
		}
	}
}

// free counts an instance until it is terminated.
func (s *StandIn) free(r *Reservation) int {
	if r.over() {
		return 0
	}
	free := r.Count
	for _, i := range s.instances {
		if i.Reservation == r.ID && i.State != "terminated" {
			free--
		}
	}
	return max(0, free)
}

func (r *Reservation) criteria() string {
	if r.Open {
		return "open"
	}
	return "targeted"
}

func (r *Reservation) filterValues(name string) (has []string, known bool) {
	if has, isTag := tagValues(r.Tags, name); isTag {
		return has, true
	}
	value, known := map[string]string{"state": r.state(), "owner-id": r.Owner, "instance-match-criteria": r.criteria()}[name]
	return []string{value}, known
}

func (s *StandIn) describeReservations(c *Call) Reply {
	s.settle()
	ids := values(c.form, "CapacityReservationId")
	if len(ids) == 0 {
		ids = slices.Sorted(maps.Keys(s.reservations))
	} else if c.form.Has("MaxResults") {
		return c.Error(http.StatusBadRequest, "InvalidParameterCombination", "MaxResults cannot be used with IDs.")
	}
	var items []string
	for _, id := range ids {
		r := s.reservations[id]
		if r == nil {
			return c.Error(http.StatusBadRequest, "InvalidCapacityReservationId.NotFound", "The capacity reservation ID '"+id+"' was not found")
		}
		if passes, unknown := c.filters(r.filterValues); unknown != "" {
			return c.unknownFilter(unknown)
		} else if passes {
			items = append(items, s.reservationXML(r))
		}
	}
	return c.pagedReply("capacityReservationSet", items, 2)
}

func (s *StandIn) reservationXML(r *Reservation) string {
	kind := "default"
	if r.Market == Block {
		kind = string(Block)
	}
	text := element("capacityReservationId", r.ID) + element("ownerId", r.Owner) + element("instanceType", r.Type) +
		element("availabilityZone", r.Zone) + element("instancePlatform", r.Platform) + element("tenancy", r.Tenancy) +
		element("totalInstanceCount", strconv.Itoa(r.Count)) + element("availableInstanceCount", strconv.Itoa(s.free(r))) +
		element("state", r.state()) + element("instanceMatchCriteria", r.criteria()) + element("reservationType", kind) +
		element("interruptible", strconv.FormatBool(r.Market == Interruptible)) + tagSet(r.Tags)
	if !r.Ends.IsZero() {
		text += element("endDate", r.Ends.UTC().Format(time.RFC3339))
	}
	if r.UltraServer {
		text += element("launchStatus", "launchable")
	}
	if group := s.groups[r.PlacementGroup]; group != nil {
		text += element("placementGroupArn", group.arn())
	}
	return text
}

// marketObjection says why a fleet's options do not go with a template's market type, or "" if they do.
func marketObjection(c *Call, market Market) string {
	has := func(prefix string) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(c.form)), func(key string) bool { return strings.HasPrefix(key, prefix) })
	}
	switch target := c.form.Get(capacityTypeField); market {
	case Block:
		return unless(target == "capacity-block" && !has("OnDemandOptions") && !has("SpotOptions") && len(members(c.form, "LaunchTemplateConfigs")) == 1,
			"A Capacity Block takes its own target capacity type, one template and no options.")
	case Interruptible:
		return unless(target == "reserved-capacity" && c.form.Get("ReservedCapacityOptions.ReservationType.1") == string(Interruptible),
			"An interruptible reservation takes the target capacity type reserved-capacity, and its reservation type.")
	default:
		return unless(target == "on-demand" || target == "spot", "The target capacity type needs a market type in the template.")
	}
}

// reserve puts a new instance in the reservation that its template targets, or else in an open one that it may use.
func (s *StandIn) reserve(i *Instance, target string) *refusal {
	if target == "" {
		for _, id := range slices.Sorted(maps.Keys(s.reservations)) {
			if r := s.reservations[id]; r.Open && i.Preference != "none" && r.matches(i) && s.free(r) > 0 {
				i.Reservation = id
				return nil
			}
		}
		if i.Preference != onlyReserved {
			return nil
		}
	}
	switch r := s.reservations[target]; {
	case r != nil && !r.matches(i):
		return &refusal{"InvalidParameterValue", "The instance's attributes are not those of the Capacity Reservation."}
	case r != nil && r.state() != "active":
		return &refusal{"InvalidParameterValue", "The Capacity Reservation is not active."}
	case r == nil && target != "":
		return &refusal{"InvalidCapacityReservationId.NotFound", "The Capacity Reservation was not found."}
	case r == nil || s.free(r) == 0:
		return &refusal{"ReservationCapacityExceeded", "The reservation has too little capacity left."}
	}
	i.Reservation = target
	return nil
}

func (r *Reservation) matches(i *Instance) bool {
	return !i.Spot && r.Type == i.Type && r.Zone == i.Zone && r.Market == i.Market && r.Tenancy == i.Tenancy &&
		(r.PlacementGroup == "" || r.PlacementGroup == i.PlacementGroup) &&
		strings.HasPrefix(r.Platform, "Windows") == strings.Contains(i.UserData, "<powershell>")
}

func (i *Instance) reservationXML() string {
	text := "<capacityReservationSpecification>" + element("capacityReservationPreference", cmp.Or(i.Preference, "open")) + "</capacityReservationSpecification>"
	if i.Reservation != "" {
		text += element("capacityReservationId", i.Reservation)
	}
	if i.Market != Ordinary {
		text += element("instanceLifecycle", string(i.Market))
	}
	return text
}
