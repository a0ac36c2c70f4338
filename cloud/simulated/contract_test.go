package simulated_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/cloud/internal/contract"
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
			LoseReply: func() { world.LostReplies++ },
			Warn: func(providerID string) {
				if err := current.Interrupt(t.Context(), providerID, pb.Interruption_KIND_SPOT_WARNING); err != nil {
					t.Fatal(err)
				}
			},
		}
	})
}
