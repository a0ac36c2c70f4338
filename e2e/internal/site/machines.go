//go:build e2e

package site

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/internal/controller/kube"
	"github.com/karp-sh/karp/internal/sim/livekubelet"
	"github.com/karp-sh/karp/internal/test/awstest"
	pb "github.com/karp-sh/karp/proto"
)

// Booter tells what an instance becomes. It is asked until it gives a machine that has a Node.
type Booter func(*awstest.Instance) (livekubelet.Machine, error)

// Boot plays the kubelets of the account's instances until the test ends.
func (s *Site) Boot(t testing.TB, podStart time.Duration, booter Booter) {
	t.Helper()
	client, err := kube.Server{Config: s.Config}.Connect(kube.Options{Agent: "kubelet", QPS: 1000, Burst: 1000})
	s.Must(err)
	known := map[string]livekubelet.Machine{}
	machines := func(context.Context) (running []livekubelet.Machine, err error) {
		for _, instance := range s.Account.Instances() {
			if known[instance.ID].Node == nil {
				if known[instance.ID], err = booter(&instance); err != nil {
					t.Errorf("%s's instance %s cannot join: %v", s.Account.Cluster, instance.ID, err)
					return nil, err
				}
			}
			if known[instance.ID].Node != nil {
				running = append(running, known[instance.ID])
			}
		}
		return running, nil
	}
	var kubelets sync.WaitGroup
	kubelets.Go(func() {
		livekubelet.Run(t.Context(), livekubelet.Config{
			Client: client, Machines: machines, Logger: slog.New(slog.NewTextHandler(os.Stderr, nil)).With("cluster", s.Account.Cluster),
			Fate: func(*corev1.Pod, *corev1.Node) livekubelet.Fate { return livekubelet.Fate{StartsIn: podStart} },
		})
	})
	t.Cleanup(kubelets.Wait)
}

// CatalogMachines has each AL2023 instance join as its user data tells it to, with the built-in catalog's size.
func (s *Site) CatalogMachines(boot time.Duration) Booter {
	sizes, err := catalog.Builtin().Sizes(nil)
	s.Must(err)
	return func(instance *awstest.Instance) (livekubelet.Machine, error) {
		return machineOf(instance, sizes.Sizes, boot)
	}
}

func machineOf(instance *awstest.Instance, sizes []*pb.Size, boot time.Duration) (livekubelet.Machine, error) {
	at := slices.IndexFunc(sizes, func(size *pb.Size) bool { return size.InstanceType == instance.Type })
	if at < 0 {
		return livekubelet.Machine{}, fmt.Errorf("the catalog has no size for %s", instance.Type)
	}
	config, err := instance.Nodeadm()
	if err != nil {
		return livekubelet.Machine{}, err
	}
	size, pods := sizes[at], config.Spec.Kubelet.Config.MaxPods
	node := instance.Node(config, resourceList(size.Capacity, pods), resourceList(size.Allocatable, pods))
	return livekubelet.Machine{Node: node, Joins: instance.Launched.Add(boot)}, nil
}

func resourceList(r *pb.Resources, pods int64) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewMilliQuantity(r.CpuMillis, resource.DecimalSI),
		corev1.ResourceMemory:           *resource.NewQuantity(r.MemoryBytes, resource.BinarySI),
		corev1.ResourceEphemeralStorage: *resource.NewQuantity(r.StorageBytes, resource.BinarySI),
		corev1.ResourcePods:             *resource.NewQuantity(pods, resource.DecimalSI),
	}
}
