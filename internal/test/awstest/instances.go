package awstest

import (
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"
)

// Instance is a machine in the account.
type Instance struct {
	ID, Type, Zone, Subnet, Image, Profile, UserData string
	Spot                                             bool
	Groups                                           []string
	Tags                                             map[string]string
	Tenancy                                          string
	Interfaces                                       []Interface
	// Reservation is the ID of the one that it is in now. Preference and Market are its template's.
	Reservation, Preference string
	Market                  Market
	// PlacementGroup is an ID.
	PlacementGroup string
	Partition      int
	// State is running, shutting-down or terminated.
	State string
	// Protected makes a call to terminate it fail.
	Protected bool
	Status    Status
	// PriceMicros is what it cost at its launch, in millionths of a dollar an hour.
	PriceMicros int64
	// Terminated is when it was first told to end, and zero until then.
	Launched, Terminated time.Time
}

// ProviderID is how its Node names it.
func (i *Instance) ProviderID() string { return "aws:///" + i.Zone + "/" + i.ID }

// Instances returns copies of the instances that run, whether EC2 lists them yet or not.
func (s *StandIn) Instances() []Instance {
	return slices.DeleteFunc(s.EverLaunched(), func(i Instance) bool { return i.State != "running" })
}

// EverLaunched also returns those that have ended.
func (s *StandIn) EverLaunched() []Instance {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	copies := make([]Instance, len(s.instances))
	for i, instance := range s.instances {
		copies[i] = *instance
		copies[i].Tags = maps.Clone(instance.Tags)
	}
	return copies
}

// Add puts an instance in the account, as if someone else had launched it long ago.
func (s *StandIn) Add(instance Instance) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	instance.State, instance.Launched = "running", time.Now().Add(-24*time.Hour)
	s.instances = append(s.instances, &instance)
}

func (s *StandIn) instance(id string) *Instance {
	if at := slices.IndexFunc(s.instances, func(i *Instance) bool { return i.ID == id }); at >= 0 {
		return s.instances[at]
	}
	return nil
}

func (s *StandIn) visible(i *Instance) bool {
	return i != nil && time.Since(i.Launched) >= s.world.ListingDelay
}

func (i *Instance) shutDown() {
	if i.State == "running" {
		i.State, i.Terminated = "shutting-down", time.Now()
	}
}

// settle brings the instances up to date before a listing.
func (s *StandIn) settle() {
	s.endReservations()
	for _, i := range s.instances {
		if i.State == "shutting-down" && !s.world.SlowShutdown {
			i.State = "terminated"
		}
	}
}

func (s *StandIn) describeInstances(c *Call) Reply {
	s.settle()
	matching := slices.DeleteFunc(slices.Clone(s.instances), func(i *Instance) bool { return !s.visible(i) })
	if len(members(c.form, "InstanceId")) > 0 {
		var failure Reply
		if matching, failure = s.named(c, "InstanceId"); matching == nil {
			return failure
		}
	}
	for _, filter := range members(c.form, "Filter") {
		name, wanted := c.form.Get(filter+".Name"), values(c.form, filter+".Value")
		if _, known := (&Instance{}).filterValues(name); !known || len(wanted) > 200 {
			return c.Error(http.StatusBadRequest, "InvalidParameterValue", "The filter "+name+" is not known, or has too many values.")
		}
		matching = slices.DeleteFunc(matching, func(i *Instance) bool {
			has, _ := i.filterValues(name)
			return !slices.ContainsFunc(has, func(value string) bool {
				return slices.Contains(wanted, value) || name == profileFilter && value == path.Base(wanted[0])
			})
		})
	}
	reservations := make([]string, len(matching))
	for at, i := range matching {
		reservations[at] = "<instancesSet><item>" + i.xml() + "</item></instancesSet>"
	}
	return c.pagedReply("reservationSet", reservations, pageLimit)
}

const profileFilter = "iam-instance-profile.arn"

func (i *Instance) filterValues(name string) (has []string, known bool) {
	if has, isTag := tagValues(i.Tags, name); isTag {
		return has, true
	}
	switch name {
	case "instance-id":
		return []string{i.ID}, true
	case "instance-state-name":
		return []string{i.State}, true
	case profileFilter:
		return []string{i.Profile}, true
	default:
		return nil, false
	}
}

func (i *Instance) xml() string {
	var out strings.Builder
	out.WriteString(element("instanceId", i.ID) + element("instanceType", i.Type) + element("imageId", i.Image) +
		element("launchTime", i.Launched.UTC().Format(time.RFC3339)) +
		"<instanceState>" + element("name", i.State) + "</instanceState>" + i.placementXML() + i.reservationXML() + i.interfacesXML())
	if i.Spot {
		out.WriteString(element("instanceLifecycle", "spot") + element("spotInstanceRequestId", "sir-"+strings.TrimPrefix(i.ID, "i-")))
	}
	out.WriteString(element("subnetId", i.Subnet) + "<groupSet>")
	for _, group := range i.Groups {
		out.WriteString("<item>" + element("groupId", group) + "</item>")
	}
	return out.String() + "</groupSet>" + tagSet(i.Tags)
}

// named returns all of a list of instances, or the error for one that EC2 does not know.
func (s *StandIn) named(c *Call, list string) ([]*Instance, Reply) {
	var instances []*Instance
	for _, id := range values(c.form, list) {
		instance := s.instance(id)
		if !s.visible(instance) {
			return nil, c.Error(http.StatusBadRequest, "InvalidInstanceID.NotFound", "The instance ID '"+id+"' does not exist")
		}
		instances = append(instances, instance)
	}
	return instances, c.Error(http.StatusBadRequest, "MissingParameter", "No instance is named.")
}

func (s *StandIn) createTags(c *Call) Reply {
	instances, failure := s.named(c, "ResourceId")
	if instances == nil {
		return failure
	}
	for _, instance := range instances {
		maps.Copy(instance.Tags, tagList(c.form, "Tag"))
	}
	return c.xmlReply(element("return", "true"))
}

func (s *StandIn) terminateInstances(c *Call) Reply {
	instances, failure := s.named(c, "InstanceId")
	if instances == nil {
		return failure
	}
	if slices.ContainsFunc(instances, func(i *Instance) bool { return i.Protected }) {
		return c.Error(http.StatusBadRequest, "OperationNotPermitted", "An instance may not be terminated.")
	}
	var changes strings.Builder
	for _, instance := range instances {
		instance.shutDown()
		changes.WriteString("<item>" + element("instanceId", instance.ID) + "<currentState>" + element("name", instance.State) + "</currentState></item>")
	}
	return c.xmlReply("<instancesSet>" + changes.String() + "</instancesSet>")
}
