// Package state is the cluster as the log describes it, with the indexes that keep a pass cheap.
// Only the reducer writes to it.
//
// Every index is a function of what a snapshot holds. Where an index's order depends on history,
// its tag says so, and readers either sort it or only count. internal/test/indexes checks both.
package state

import (
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/core/kinds"
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// SpotInterruption is the code of the shortage that a spot warning implies.
const SpotInterruption = "SpotInterruption"

// Handle is a State that code outside this module can hold but not look into.
type Handle struct{ state *State }

// Seal hides a State.
func Seal(s *State) Handle { return Handle{s} }

// Open is the inverse of Seal.
func Open(h Handle) *State { return h.state }

// State holds the observed objects, which are never changed in place, and karp's own memory.
type State struct {
	Seq      uint64
	NowMs    int64
	Epoch    *pb.Epoch
	Settings *pb.Settings
	Catalog  *pb.Catalog

	kinds.Objects
	PodClasses  model.Table[uint64, *PodClass]
	Pods        model.Table[uint64, *Pod]
	Hosts       model.Table[uint64, *Host]
	LastPod     uint64
	Quarantined []*pb.Quarantine

	// Memory leaves its intents, refusals, moves and strays to these tables.
	Memory   *pb.Memory
	Intents  model.Table[uint64, *pb.Intent]
	Refusals model.Table[uint64, *pb.Refusal]
	Moves    model.Table[uint64, *pb.Move]
	Strays   model.Table[string, *pb.Stray]

	podIndex
	hostIndex
	agenda
	bufferIndex
	overlays overlayIndex
}

// New returns the state before the first event.
func New() *State {
	return &State{
		Memory:   &pb.Memory{DueMs: make([]int64, len(pb.Pass_Stage_name))},
		podIndex: podIndex{loads: map[string]*load{}, classIndex: newClassIndex()},
		hostIndex: hostIndex{
			byClaim: map[string]*Host{}, byNode: map[string]*Host{}, claimOf: map[string][]*Host{}, nodeOf: map[string][]*Host{},
			usage: map[string]*Usage{}, nominations: map[uint64]*Nomination{}, slotUses: map[string]slotUse{},
		},
	}
}

// Synced reports whether every kind that the epoch needs has been listed, and no watch has a gap.
func (s *State) Synced() bool {
	return s.Settings != nil && len(s.Memory.Synced) == len(kinds.NeededBy(s.Epoch))
}

// SeesAllMachines reports whether a node, a claim or an instance that the state lacks is really absent, and not quarantined.
func (s *State) SeesAllMachines() bool {
	return !slices.ContainsFunc(s.Quarantined, func(q *pb.Quarantine) bool {
		kind := q.GetObject().GetKind()
		return kind == pb.ObjectKind_OBJECT_KIND_NODE || kind == pb.ObjectKind_OBJECT_KIND_CLAIM || kind == pb.ObjectKind_OBJECT_KIND_INSTANCE
	})
}

// ClassHashes returns the hashes of a node class's spec, and then of what else its nodes are launched with.
func (s *State) ClassHashes(class string) []*pb.FieldHash {
	ofSpec, others := s.NodeClasses.Get(class).GetHashes(), s.NodeClassSizes.Get(class).GetHashes()
	if len(ofSpec) == 0 || len(others) == 0 {
		return ofSpec
	}
	return slices.Concat(ofSpec, others)
}

// PoolMemory returns what karp remembers of a pool, or nil.
func (s *State) PoolMemory(pool string) *pb.PoolMemory {
	for _, memory := range s.Memory.Pools {
		if memory.Pool == pool {
			return memory
		}
	}
	return nil
}

// SplitName splits `namespace/name`.
func SplitName(qualified string) (namespace, name string) {
	namespace, name, _ = strings.Cut(qualified, "/")
	return namespace, name
}

// InstanceID returns the last part of a provider ID.
func InstanceID(providerID string) string {
	return providerID[strings.LastIndexByte(providerID, '/')+1:]
}
