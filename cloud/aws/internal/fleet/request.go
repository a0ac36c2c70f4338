package fleet

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/karp-sh/karp/cloud/aws/internal/account"
	pb "github.com/karp-sh/karp/proto"
)

const (
	// A version names the mapping from a request to a CreateFleet call. A build that maps
	// differently must not repeat an older request, or EC2 would see other parameters under one token.
	plainVersion = 1
	// fullVersion adds reservations, priorities and placement groups. Other requests stay plain, for the first release to repeat.
	fullVersion = 2

	maxRequestBytes = 64 << 10
	maxInstances    = 1000
	maxTemplates    = 50
)

// request holds everything that a CreateFleet call is made from, and what its reply leaves out.
// User data is in the launch templates, which it only names.
type request struct {
	Version   int          `json:"version"`
	Count     int32        `json:"count"`
	Spot      bool         `json:"spot,omitempty"`
	Context   string       `json:"context,omitempty"`
	Tags      account.Tags `json:"tags"`
	Groups    []string     `json:"groups"`
	Subnets   []subnet     `json:"subnets"`
	Templates []choice     `json:"templates"`

	// Reserved is the kind of all its reservations, if it is for any.
	Reserved       pb.Reservation_Kind `json:"reserved,omitempty"`
	Prioritized    bool                `json:"prioritized,omitempty"`
	PlacementGroup string              `json:"placementGroup,omitempty"`
	// Partitioned says that the group has partitions.
	Partitioned bool `json:"partitioned,omitempty"`
}

type subnet struct {
	ID   string `json:"id"`
	Zone string `json:"zone"`
	// Spare says that the zone has another subnet with free addresses.
	Spare bool `json:"spare,omitempty"`
}

// choice is a launch template with the types that may be launched from it.
type choice struct {
	Name  string `json:"name"`
	Image string `json:"image"`
	// Addresses is how many of a subnet's addresses one node is expected to take.
	Addresses   int64    `json:"addresses"`
	Types       []option `json:"types"`
	Reservation string   `json:"reservation,omitempty"`
	Partition   int32    `json:"partition,omitempty"`
}

type option struct {
	Type string `json:"type"`
	// Subnets are indexes into the request's.
	Subnets []int `json:"in"`
	// Ranks has the priority in each of them, lowest first, if the request is prioritized.
	Ranks []int `json:"ranks,omitempty"`
}

func (r *request) encode() (string, error) {
	if r.Version = plainVersion; r.Reserved != pb.Reservation_KIND_UNSPECIFIED || r.Prioritized || r.PlacementGroup != "" {
		r.Version = fullVersion
	}
	text, err := json.Marshal(r)
	if len(text) > maxRequestBytes {
		return "", fmt.Errorf("the launch request comes to %d bytes, and a claim can keep %d", len(text), maxRequestBytes)
	}
	return string(text), err
}

// decode checks what it reads: a request comes back from an annotation, which others can write.
func decode(text string, a *account.Account) (*request, error) {
	r := &request{}
	if len(text) > maxRequestBytes || json.Unmarshal([]byte(text), r) != nil {
		return nil, errors.New("the stored launch request is not readable")
	}
	if r.Version != plainVersion && r.Version != fullVersion {
		return nil, fmt.Errorf("the stored launch request has version %d, and this build sends versions %d and %d", r.Version, plainVersion, fullVersion)
	}
	_, pooled := r.Tags[account.TagPool]
	if id, _ := account.ParseLaunchTag(r.Tags[account.TagLaunch]); id == "" || !a.Owns(r.Tags) || !pooled {
		return nil, errors.New("the stored launch request lacks this cluster's tags")
	}
	outside := func(i int) bool { return i < 0 || i >= len(r.Subnets) }
	damaged := slices.ContainsFunc(r.Templates, func(c choice) bool {
		return slices.ContainsFunc(c.Types, func(o option) bool {
			return slices.ContainsFunc(o.Subnets, outside) || r.Prioritized && len(o.Ranks) != len(o.Subnets)
		})
	})
	if damaged || r.Count < 1 || r.Count > maxInstances || len(r.Templates) == 0 {
		return nil, errors.New("the stored launch request is damaged")
	}
	return r, nil
}

// token derives from the cluster, the launch's ID and its attempt.
func (r *request) token() string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(r.Tags[account.TagEKSCluster]+"\n"+r.Tags[account.TagLaunch])))
}

func (r *request) capacityType() pb.CapacityType {
	switch {
	case r.Spot:
		return pb.CapacityType_CAPACITY_TYPE_SPOT
	case r.Reserved != pb.Reservation_KIND_UNSPECIFIED:
		return pb.CapacityType_CAPACITY_TYPE_RESERVED
	default:
		return pb.CapacityType_CAPACITY_TYPE_ON_DEMAND
	}
}

// input depends on nothing but the request.
func (r *request) input() *ec2.CreateFleetInput {
	input := &ec2.CreateFleetInput{
		Type:                        types.FleetTypeInstant,
		ClientToken:                 new(r.token()),
		Context:                     nonEmpty(r.Context),
		TagSpecifications:           r.Tags.For(types.ResourceTypeFleet, types.ResourceTypeInstance, types.ResourceTypeVolume),
		TargetCapacitySpecification: &types.TargetCapacitySpecificationRequest{TotalTargetCapacity: &r.Count},
	}
	r.setMarket(input)
	for _, c := range r.Templates {
		config := types.FleetLaunchTemplateConfigRequest{
			// Version 1 is the one that the name is a hash of, whatever someone has added since.
			LaunchTemplateSpecification: &types.FleetLaunchTemplateSpecificationRequest{LaunchTemplateName: &c.Name, Version: new("1")},
		}
		for _, o := range c.Types {
			for at, i := range o.Subnets {
				override := types.FleetLaunchTemplateOverridesRequest{
					InstanceType: types.InstanceType(o.Type), SubnetId: &r.Subnets[i].ID, AvailabilityZone: &r.Subnets[i].Zone,
				}
				if r.Prioritized {
					override.Priority = new(float64(o.Ranks[at]))
				}
				config.Overrides = append(config.Overrides, override)
			}
		}
		input.LaunchTemplateConfigs = append(input.LaunchTemplateConfigs, config)
	}
	return input
}

// setMarket says what kind of capacity the fleet buys, and how it chooses among its overrides.
func (r *request) setMarket(input *ec2.CreateFleetInput) {
	target := &input.TargetCapacitySpecification.DefaultTargetCapacityType
	spot, onDemand := types.SpotAllocationStrategyPriceCapacityOptimized, types.FleetOnDemandAllocationStrategyLowestPrice
	if r.Prioritized {
		spot, onDemand = types.SpotAllocationStrategyCapacityOptimizedPrioritized, types.FleetOnDemandAllocationStrategyPrioritized
	}
	switch {
	case r.Spot:
		*target, input.SpotOptions = types.DefaultTargetCapacityTypeSpot, &types.SpotOptionsRequest{AllocationStrategy: spot}
	case r.Reserved == pb.Reservation_KIND_BLOCK:
		*target = types.DefaultTargetCapacityTypeCapacityBlock
	case r.Reserved == pb.Reservation_KIND_INTERRUPTIBLE:
		*target = types.DefaultTargetCapacityTypeReservedCapacity
		input.ReservedCapacityOptions = &types.ReservedCapacityOptionsRequest{
			ReservationTypes: []types.FleetReservationType{types.FleetReservationTypeInterruptibleCapacityReservation},
		}
	default: // A fleet takes an ordinary reservation for on-demand capacity: only the template names it.
		*target, input.OnDemandOptions = types.DefaultTargetCapacityTypeOnDemand, &types.OnDemandOptionsRequest{AllocationStrategy: onDemand}
	}
}

// choiceOf returns the one template of a type in a zone, or an empty one. An empty zone stands for any.
func (r *request) choiceOf(instanceType, zone string) choice {
	inZone := func(i int) bool { return zone == "" || r.Subnets[i].Zone == zone }
	for _, c := range r.Templates {
		if slices.ContainsFunc(c.Types, func(o option) bool { return o.Type == instanceType && slices.ContainsFunc(o.Subnets, inZone) }) {
			return c
		}
	}
	return choice{}
}

// subnetOf finds a subnet by either of its names, since a reply may give only one.
func (r *request) subnetOf(id, zone string) subnet {
	for _, s := range r.Subnets {
		if s.ID == id || s.Zone == zone {
			return s
		}
	}
	return subnet{ID: id, Zone: zone}
}

func nonEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
