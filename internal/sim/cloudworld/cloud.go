package cloudworld

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/karp-sh/karp/cloud"
	pb "github.com/karp-sh/karp/proto"
)

// Cloud is a simulated cloud: a provider, and the view from behind it.
type Cloud interface {
	cloud.Provider
	// Machines returns all instances, oldest first, with those that Instances does not list yet.
	Machines(ctx context.Context) ([]Machine, error)
	// Machine returns one instance, unless it has gone. It does not read the store.
	Machine(providerID string) (Machine, bool)
	// Adopt adds an instance that was not launched through this cloud. One that it has is left alone.
	Adopt(ctx context.Context, existing Existing) error
	// Interrupt sends a notice about an instance. A spot or reservation warning ends the instance two minutes later,
	// and a notice that it is stopping or terminating ends it at once.
	Interrupt(ctx context.Context, providerID string, kind pb.Interruption_Kind) error
	// Impair has InstanceStatus report something of an instance for a time or, with zero, for as long as it runs.
	Impair(ctx context.Context, providerID string, kind pb.Interruption_Kind, length time.Duration) error
	// Free returns how many more instances a reservation would give now.
	Free(reservation string) int32
	// Resize changes a reservation, as far as the slots that the cluster holds allow.
	Resize(reservation string, count, usedByOthers int32) error
	// Reclaim shrinks an interruptible reservation. The newest instances that it then has no room for get a warning.
	Reclaim(ctx context.Context, reservation string, slots int32) error
}

// Config is what a Cloud is made from.
type Config struct {
	// Now is the cloud's clock. It is required.
	Now func() time.Time
	// Seed decides the instances' IDs.
	Seed uint64
	// Store lets instances outlive the process and be shared by several. It may be nil.
	Store Store
	// World is nil for the built-in catalog and no faults.
	World *World
}

// Machine is an instance as seen from the inside, for whatever stands in for its kubelet.
type Machine struct {
	Instance *pb.Instance
	// Node is a fresh copy of what the kubelet registers. It has no conditions and no addresses.
	Node *corev1.Node
	// VolumeLimits holds the attach limits by CSI driver. It is shared.
	VolumeLimits []*pb.Amount
	// PriceMicros is what the instance adds to the bill now, in millionths of a dollar an hour.
	PriceMicros int64
}

// Store keeps records that are written once. Keys are DNS labels and values are JSON.
type Store interface {
	// Add stores a value unless the key has one, and returns the value that the key then has.
	Add(ctx context.Context, key string, value []byte) (stored []byte, err error)
	// List returns all records. The latest may be missing.
	List(ctx context.Context) (map[string][]byte, error)
	// Delete removes a record, if it is there.
	Delete(ctx context.Context, key string) error
}
