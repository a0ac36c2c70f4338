package parity

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/url"
	"strconv"
	"strings"
)

// formFacts reads a request to EC2, less the parameters that only name the call.
func formFacts(form url.Values) Facts {
	f := Facts{}
	for key := range form {
		f[key] = form.Get(key)
	}
	delete(f, "Action")
	delete(f, "Version")
	if f["ClientToken"] != "" {
		f["ClientToken"] = "$TOKEN"
	}
	return f
}

// takeList removes name.1, name.2 and so on, and returns the fields of each.
func (f Facts) takeList(name string) (members []Facts) {
	for {
		member := f.take(name + "." + strconv.Itoa(len(members)+1) + ".")
		if len(member) == 0 {
			return members
		}
		members = append(members, member)
	}
}

// keyTags turns a list of tag specifications into tags.RESOURCE.KEY.
func (f Facts) keyTags() {
	for _, specification := range f.takeList("TagSpecification") {
		for _, tag := range specification.takeList("Tag") {
			f["tags."+specification["ResourceType"]+"."+tag["Key"]] = tag["Value"]
		}
	}
}

// joinGroups turns each list of security groups into one fact.
func (f Facts) joinGroups() {
	const list = "SecurityGroupId"
	groups := map[string][]string{}
	for path, id := range f {
		if owner, _, found := strings.Cut(path, list+"."); found {
			groups[owner] = append(groups[owner], id)
			delete(f, path)
		}
	}
	for owner, ids := range groups {
		f[owner+list] = set(ids)
	}
}

// templateFacts gives template.* and userdata.*.
func templateFacts(form url.Values) (Facts, error) {
	template := formFacts(form)
	template.keyTags()
	maps.Copy(template, template.take("LaunchTemplateData."))
	template.keyTags()
	template.joinGroups()
	// The rest of the name is a hash of the content.
	template["LaunchTemplateName"] = strings.TrimRight(template["LaunchTemplateName"], "0123456789abcdef")
	text, err := base64.StdEncoding.DecodeString(template["UserData"])
	if err != nil {
		return nil, err
	}
	delete(template, "UserData")
	boot, err := ReadUserData(string(text))
	if err != nil {
		return nil, fmt.Errorf("its user data: %w", err)
	}
	f := Facts{}
	f.addAll("template.", template)
	f.addAll("userdata.", boot.facts())
	return f, nil
}

// offers takes a fleet's launch templates and overrides out of its facts. It returns what each
// instance type in each zone would be launched with, by TYPE.ZONE.
func offers(fleet Facts, templates map[string]url.Values) (map[string]Facts, error) {
	all := map[string]Facts{}
	// No other strategy reads an override's priority.
	prioritized := strings.HasSuffix(fleet["OnDemandOptions.AllocationStrategy"]+fleet["SpotOptions.AllocationStrategy"], "prioritized")
	for _, config := range fleet.takeList("LaunchTemplateConfigs") {
		name := config["LaunchTemplateSpecification.LaunchTemplateName"]
		if templates[name] == nil {
			return nil, fmt.Errorf("the fleet names the launch template %q, which does not exist", name)
		}
		template, err := templateFacts(templates[name])
		if err != nil {
			return nil, fmt.Errorf("launch template %s: %w", name, err)
		}
		template["template.Version"] = config["LaunchTemplateSpecification.Version"]
		for _, override := range config.takeList("Overrides") {
			offer := maps.Clone(template)
			all[override["InstanceType"]+"."+override["AvailabilityZone"]] = offer
			delete(override, "InstanceType")
			delete(override, "AvailabilityZone")
			if !prioritized {
				delete(override, "Priority")
			}
			offer.addAll("template.", override)
		}
	}
	return all, nil
}

// addLaunch adds the template of the offer that was taken in full. The others have their subnet, and what else sets them apart.
func (f Facts) addLaunch(request url.Values, templates map[string]url.Values, taken string) error {
	const subnet = "template.SubnetId"
	fleet := formFacts(request)
	fleet.keyTags()
	all, err := offers(fleet, templates)
	if err != nil {
		return err
	}
	if all[taken] == nil {
		return fmt.Errorf("the fleet does not offer %s", taken)
	}
	for name, offer := range all {
		fleet["offers."+name] = offer[subnet]
		delete(offer, subnet)
	}
	for name, offer := range all {
		for _, d := range differences(all[taken], offer) {
			value, present := offer[d.Fact]
			if !present {
				value = "left out" // Absent would read as no difference from the offer that was taken.
			}
			fleet["offers."+name+"."+d.Fact] = value
		}
	}
	f.addAll("fleet.", fleet)
	maps.Copy(f, all[taken])
	return nil
}
