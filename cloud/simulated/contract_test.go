package simulated_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/cloud/internal/contract"
	"github.com/karp-sh/karp/cloud/internal/machine"
	"github.com/karp-sh/karp/cloud/simulated"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/sim/cloudworld"
	pb "github.com/karp-sh/karp/proto"
)

func TestContract(t *testing.T) {
	contract.Run(t, func(t *testing.T) contract.Subject {
		t.Helper()
		world, store := &cloudworld.World{}, memoryStore{}
		var current cloudworld.Cloud
		restart := func() cloud.Provider {
			var err error
			if current, err = simulated.New(cloudworld.Config{Now: time.Now, Store: store, World: world}); err != nil {
				t.Fatal(err)
			}
			return current
		}
		tags := map[string]string{"karpenter.sh/discovery": "test"}
		return contract.Subject{
			Provider: restart(),
			Restart:  restart,
			Class: &api.EC2NodeClass{ObjectMeta: metav1.ObjectMeta{Name: "default"}, Spec: api.EC2NodeClassSpec{
				Role:                       "nodes",
				AMISelectorTerms:           []api.AMISelectorTerm{{Alias: "al2023@latest"}},
				SubnetSelectorTerms:        []api.SubnetSelectorTerm{{Tags: tags}},
				SecurityGroupSelectorTerms: []api.SecurityGroupSelectorTerm{{Tags: tags}},
			}},
			Limit: func(instanceType string, spare int) {
				world.Shortages = append(world.Shortages, cloudworld.Shortage{Offerings: cloudworld.Offerings{InstanceType: instanceType}, Spare: spare})
			},
			Account:   accountOf(world),
			LoseReply: func() { world.LostReplies++ },
			Warn: func(providerID string) {
				if err := current.Interrupt(t.Context(), providerID, pb.Interruption_KIND_SPOT_WARNING); err != nil {
					t.Fatal(err)
				}
			},
		}
	})
}

func accountOf(world *cloudworld.World) contract.Account {
	return contract.Account{
		Reserve: func(r *pb.Reservation, count int32, tags map[string]string) {
			made := &cloudworld.Reservation{ID: r.Id, InstanceType: r.InstanceType, Zone: r.Zone, Kind: r.Kind, Count: count, Tags: tags}
			if r.EndsMs != 0 {
				made.Ends, made.Reclaimed = time.UnixMilli(r.EndsMs), time.UnixMilli(r.ReclaimedMs)
			}
			world.Reservations = append(world.Reservations, made)
		},
		Cancel: func(id string) { world.Reservation(id).Ends = time.Now() },
		AddGroup: func(group machine.PlacementGroup) {
			world.PlacementGroups = append(world.PlacementGroups, cloudworld.PlacementGroup{
				ID: group.ID, Name: group.ID, Strategy: cloudworld.Strategy(group.Strategy), Partitions: group.Partitions,
			})
		},
		Shift: func(_ string, until time.Time) {
			world.ZoneShifts = map[string]cloudworld.ZoneShift{"us-east-1a": {Until: until}}
		},
	}
}
