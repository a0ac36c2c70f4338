package awstest

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
)

// Strategy is how a placement group places its instances.
type Strategy string

// The strategies.
const (
	Clustered   Strategy = "cluster"
	Partitioned Strategy = "partition"
	Spread      Strategy = "spread"
)

const (
	groupKey      = "LaunchTemplateData.Placement.GroupId"
	partitionKey  = "LaunchTemplateData.Placement.PartitionNumber"
	codeNoGroup   = "InvalidPlacementGroup.Unknown"
	spreadPerZone = 7
)

// PlacementGroup is a placement group that is available.
type PlacementGroup struct {
	ID, Name   string
	Strategy   Strategy
	Partitions int
}

// AddPlacementGroup makes a group.
func (s *StandIn) AddPlacementGroup(group PlacementGroup) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.groups[group.ID] = &group
}

// DeletePlacementGroup deletes one.
func (s *StandIn) DeletePlacementGroup(id string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	delete(s.groups, id)
}

func (g *PlacementGroup) arn() string {
	return "arn:aws:ec2:" + Region + ":" + AccountID + ":placement-group/" + g.Name
}

func (g *PlacementGroup) filterValues(name string) (has []string, known bool) {
	value, known := map[string]string{"state": "available", "group-name": g.Name, "strategy": string(g.Strategy)}[name]
	return []string{value}, known
}

func (s *StandIn) describePlacementGroups(c *Call) Reply {
	named := slices.Concat(values(c.form, "GroupId"), values(c.form, "GroupName"))
	var items []string
	found := 0
	for _, id := range slices.Sorted(maps.Keys(s.groups)) {
		g := s.groups[id]
		if len(named) > 0 && !slices.Contains(values(c.form, "GroupId"), id) && !slices.Contains(values(c.form, "GroupName"), g.Name) {
			continue
		}
		found++
		if passes, unknown := c.filters(g.filterValues); unknown != "" {
			return c.unknownFilter(unknown)
		} else if passes {
			items = append(items, g.xml())
		}
	}
	if found < len(named) {
		return c.Error(http.StatusBadRequest, codeNoGroup, "The placement group is unknown.")
	}
	return c.pagedReply("placementGroupSet", items, pageLimit)
}

func (g *PlacementGroup) xml() string {
	text := element("groupId", g.ID) + element("groupName", g.Name) + element("groupArn", g.arn()) +
		element("state", "available") + element("strategy", string(g.Strategy))
	if g.Strategy == Partitioned {
		text += element("partitionCount", strconv.Itoa(g.Partitions))
	}
	return text
}

// place finds a new instance room in its placement group, if it has one.
func (s *StandIn) place(i *Instance) *refusal {
	g := s.groups[i.PlacementGroup]
	switch {
	case g == nil && i.PlacementGroup != "":
		return &refusal{codeNoGroup, "The placement group is unknown."}
	case i.Partition != 0 && (g == nil || i.Partition < 0 || i.Partition > g.Partitions):
		return &refusal{"InvalidParameterValue", "There is no such partition."}
	case g == nil:
		return nil
	}
	inZone, elsewhere, inPartition := 0, 0, make([]int, g.Partitions+1)
	for _, other := range s.instances {
		if other.PlacementGroup != g.ID || other.State == "terminated" {
			continue
		}
		if other.Zone == i.Zone {
			inZone++
			inPartition[other.Partition]++
		} else {
			elsewhere++
		}
	}
	switch {
	case g.Strategy == Clustered && elsewhere > 0:
		return &refusal{"InsufficientInstanceCapacity", "The cluster placement group is in another Availability Zone."}
	case g.Strategy == Spread && inZone >= spreadPerZone:
		return &refusal{"InsufficientInstanceCapacity", "You've reached the limit of instances in this spread placement group."}
	case g.Strategy == Partitioned && i.Partition == 0:
		i.Partition = 1 + slices.Index(inPartition[1:], slices.Min(inPartition[1:]))
	}
	return nil
}

func (i *Instance) placementXML() string {
	text := element("availabilityZone", i.Zone)
	if i.Tenancy != "" {
		text += element("tenancy", i.Tenancy)
	}
	if i.PlacementGroup != "" {
		text += element("groupId", i.PlacementGroup)
	}
	if i.Partition != 0 {
		text += element("partitionNumber", strconv.Itoa(i.Partition))
	}
	return "<placement>" + text + "</placement>"
}
