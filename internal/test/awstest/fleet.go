package awstest

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	codeNoTemplate    = "InvalidLaunchTemplateName.NotFoundException"
	capacityTypeField = "TargetCapacitySpecification.DefaultTargetCapacityType"
)

// Templates returns the requests that made the launch templates that exist, by name.
func (s *StandIn) Templates() map[string]url.Values {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return maps.Clone(s.templates)
}

func (s *StandIn) createTemplate(c *Call) Reply {
	if text, err := base64.StdEncoding.DecodeString(c.form.Get("LaunchTemplateData.UserData")); err != nil || len(text) > 16<<10 {
		return c.Error(http.StatusBadRequest, "InvalidUserData.Malformed", "User data is base64, and limited to 16384 bytes.")
	}
	reply := s.forward(c, c.body)
	if reply.status == http.StatusOK {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.templates[c.form.Get("LaunchTemplateName")] = c.form
	}
	return reply
}

func (s *StandIn) deleteTemplate(c *Call) Reply {
	s.mutex.Lock()
	name := c.form.Get("LaunchTemplateName")
	_, exists := s.templates[name]
	delete(s.templates, name)
	s.mutex.Unlock()
	if !exists {
		return c.Error(http.StatusBadRequest, codeNoTemplate, "The launch template does not exist.")
	}
	return s.forward(c, c.body)
}

// fleet is a call that used up its token, whether it launched anything or not.
type fleet struct {
	request string
	reply   Reply
}

type override struct {
	template                          url.Values
	instanceType, subnet, zone, image string
	micros                            int64
	priority                          float64
}

func (o override) xml() string {
	return "<launchTemplateAndOverrides><overrides>" + element("instanceType", o.instanceType) + element("subnetId", o.subnet) +
		element("availabilityZone", o.zone) + element("imageId", o.image) + "</overrides></launchTemplateAndOverrides>"
}

func wantsSpot(c *Call) bool {
	return c.form.Get(capacityTypeField) == "spot"
}

func (s *StandIn) createFleet(c *Call) Reply {
	token := c.form.Get("ClientToken")
	if earlier, used := s.fleets[token]; used {
		// Stricter than EC2 is known to be: not one byte may differ.
		if earlier.request != string(c.body) {
			return c.Error(http.StatusBadRequest, "IdempotentParameterMismatch", "The token was used with other parameters.")
		}
		return earlier.reply
	}
	count := number(c.form, "TargetCapacitySpecification.TotalTargetCapacity")
	configs := members(c.form, "LaunchTemplateConfigs")
	if c.form.Get("Type") != "instant" || token == "" || len(token) > 64 || count < 1 || len(configs) == 0 || len(configs) > 50 {
		return c.Error(http.StatusBadRequest, "InvalidParameterValue", "Check the type, the token, the capacity and the number of templates.")
	}
	var overrides []override
	for _, config := range configs {
		template, exists := s.templates[c.form.Get(config+".LaunchTemplateSpecification.LaunchTemplateName")]
		if !exists {
			return c.Error(http.StatusBadRequest, codeNoTemplate, "The launch template does not exist.")
		}
		if why := marketObjection(c, Market(template.Get(marketKey))); why != "" {
			return c.Error(http.StatusBadRequest, "InvalidParameterCombination", why)
		}
		for _, member := range members(c.form, config+".Overrides") {
			o := override{template: template, instanceType: c.form.Get(member + ".InstanceType"), subnet: c.form.Get(member + ".SubnetId"), zone: c.form.Get(member + ".AvailabilityZone")}
			if slices.ContainsFunc(overrides, func(other override) bool { return other.instanceType == o.instanceType && other.zone == o.zone }) {
				return c.Error(http.StatusBadRequest, "InvalidFleetConfig", "The fleet configuration contains duplicate instance pools.")
			}
			o.image = cmp.Or(c.form.Get(member+".ImageId"), template.Get("LaunchTemplateData.ImageId"))
			o.micros = s.price(o.instanceType, o.zone, wantsSpot(c))
			if strings.HasSuffix(c.form.Get("OnDemandOptions.AllocationStrategy")+c.form.Get("SpotOptions.AllocationStrategy"), "prioritized") {
				// One without a priority comes last.
				o.priority, _ = strconv.ParseFloat(cmp.Or(c.form.Get(member+".Priority"), "Inf"), 64)
			}
			overrides = append(overrides, o)
		}
	}
	slices.SortStableFunc(overrides, func(a, b override) int {
		return cmp.Or(cmp.Compare(a.priority, b.priority), cmp.Compare(a.micros, b.micros))
	})
	reply := c.xmlReply(s.fill(c, overrides, count))
	s.fleets[token] = fleet{string(c.body), reply}
	return reply
}

// refusal is why a fleet gets no more instances of an override.
type refusal struct{ code, message string }

// fill takes the first overrides that can be had, and reports those that could not.
func (s *StandIn) fill(c *Call, overrides []override, count int) string {
	var launched, failures strings.Builder
	lifecycle := element("lifecycle", c.form.Get(capacityTypeField))
	for _, o := range overrides {
		var ids string
		for ; count > 0; count-- {
			instance := o.instance(c)
			if refused := s.admit(instance, o); refused != nil {
				failures.WriteString("<item>" + o.xml() + lifecycle + element("errorCode", refused.code) + element("errorMessage", refused.message) + "</item>")
				break
			}
			s.instances = append(s.instances, instance)
			ids += element("item", instance.ID)
		}
		if ids != "" {
			launched.WriteString("<item>" + o.xml() + lifecycle + element("instanceType", o.instanceType) + "<instanceIds>" + ids + "</instanceIds></item>")
		}
	}
	return element("fleetId", fmt.Sprintf("fleet-%d", len(s.fleets))) +
		"<errorSet>" + failures.String() + "</errorSet><fleetInstanceSet>" + launched.String() + "</fleetInstanceSet>"
}

// admit finds a new instance its place. One in a reservation needs neither a price nor spare capacity.
func (s *StandIn) admit(i *Instance, o override) *refusal {
	const byTest = "refused by the test"
	if s.forbids(o.template, o.instanceType, o.subnet) {
		return &refusal{"UnauthorizedOperation", byTest}
	}
	if refused := cmp.Or(attach(i, o.template), s.place(i), s.reserve(i, o.template.Get(targetKey))); refused != nil || i.Reservation != "" {
		return refused
	}
	if o.micros == 0 {
		return &refusal{"Unsupported", byTest}
	}
	if s.world.Refusal != nil {
		if code := s.world.Refusal(o.instanceType, o.zone, i.Spot); code != "" {
			return &refusal{code, byTest}
		}
	}
	return nil
}

func (o override) instance(c *Call) *Instance {
	userData, _ := base64.StdEncoding.DecodeString(o.template.Get("LaunchTemplateData.UserData")) // It was checked when it was stored.
	return &Instance{
		ID:   fmt.Sprintf("i-0%016x", rand.Uint64()), //nolint:gosec // Only a name.
		Type: o.instanceType, Zone: o.zone, Subnet: o.subnet, Spot: wantsSpot(c), State: "running",
		Image:    o.image,
		Profile:  o.template.Get("LaunchTemplateData.IamInstanceProfile.Name"),
		Groups:   append(values(o.template, interfacesKey+".1.SecurityGroupId"), values(o.template, "LaunchTemplateData.SecurityGroupId")...),
		UserData: string(userData),
		Tags:     tagsFor(c.form, "TagSpecification", "instance"),
		Launched: time.Now(), PriceMicros: o.micros,

		Tenancy: tenancyOf(o.template), PlacementGroup: o.template.Get(groupKey), Partition: number(o.template, partitionKey),
		Preference: o.template.Get(preferenceKey), Market: Market(o.template.Get(marketKey)),
	}
}
