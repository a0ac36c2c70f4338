package reducer

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/internal/core/canon"
	"github.com/karp-sh/karp/internal/core/kinds"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// Snapshot returns the whole state. Later events do not change it.
func Snapshot(handle State) *pb.Snapshot {
	s := state.Open(handle)
	snapshot := withoutPods(s)
	snapshot.Versions = &pb.Versions{Reducer: Version}
	snapshot.Pods = make([]*pb.Pod, 0, s.Pods.Len())
	for _, p := range s.Pods.All() {
		snapshot.Pods = append(snapshot.Pods, p.Proto())
	}
	return snapshot
}

// Hash returns a digest of everything that a snapshot holds.
func Hash(handle State) []byte {
	s := state.Open(handle)
	digest := sha256.New()
	buf := canon.Append(nil, withoutPods(s))
	digest.Write(buf)
	for _, p := range s.Pods.All() {
		buf = appendPod(buf[:0], p)
		digest.Write(buf)
	}
	return digest.Sum(nil)
}

func withoutPods(s *state.State) *pb.Snapshot {
	memory := proto.CloneOf(s.Memory)
	memory.Intents, memory.Refusals = s.Intents.Values(), s.Refusals.Values()
	memory.Moves, memory.Strays = clones(s.Moves.Values()), clones(s.Strays.Values())
	snapshot := &pb.Snapshot{
		Seq: s.Seq, TimeMs: s.NowMs, Epoch: s.Epoch, Settings: s.Settings, Catalog: s.Catalog,
		LastPod: s.LastPod, Quarantined: slices.Clone(s.Quarantined), Memory: memory,
	}
	for kind := range kinds.All.Stored() {
		kind.Store.Save(&s.Objects, snapshot)
	}
	for _, c := range s.PodClasses.All() {
		snapshot.Templates = append(snapshot.Templates, c.Template)
	}
	for _, h := range s.Hosts.All() {
		snapshot.Hosts = append(snapshot.Hosts, &pb.Host{Claim: h.Claim, Node: h.Node, Memory: proto.CloneOf(h.Memory)})
	}
	return snapshot
}

func clones[M proto.Message](messages []M) []M {
	for i, m := range messages {
		messages[i] = proto.CloneOf(m)
	}
	return messages
}

// Restore returns the state that a snapshot was taken of. It keeps parts of the snapshot and changes none.
// That of an older version is migrated.
func Restore(snapshot *pb.Snapshot) (State, error) {
	s, snapshot := state.New(), migrated(snapshot)
	s.Seq, s.NowMs, s.Epoch, s.Settings, s.Catalog = snapshot.Seq, snapshot.TimeMs, snapshot.Epoch, snapshot.Settings, snapshot.Catalog
	s.LastPod, s.Quarantined = snapshot.LastPod, slices.Clone(snapshot.Quarantined)
	for kind := range kinds.All.Stored() {
		for object := range kind.Store.InSnapshot(snapshot) {
			kind.Store.Put(&s.Objects, object)
		}
	}
	s.ReviewOverlays()
	if err := errors.Join(restoreMemory(s, snapshot.Memory), restoreHosts(s, snapshot.Hosts), restorePods(s, snapshot)); err != nil {
		return State{}, fmt.Errorf("snapshot at event %d: %w", snapshot.Seq, err)
	}
	s.RestoreBuffers()
	return state.Seal(s), nil
}

func fill[K comparable, V proto.Message](table *model.Table[K, V], values []V, key func(V) K) {
	for _, value := range values {
		table.Put(key(value), value)
	}
}

func restoreMemory(s *state.State, memory *pb.Memory) error {
	if memory == nil {
		return nil
	}
	m := proto.CloneOf(memory)
	// An older build knew fewer stages.
	if len(m.DueMs) > len(s.Memory.DueMs) {
		return fmt.Errorf("it has due times for %d stages, and this build knows %d", len(m.DueMs), len(s.Memory.DueMs))
	}
	m.DueMs = append(m.DueMs, s.Memory.DueMs[len(m.DueMs):]...)
	if slices.ContainsFunc(m.Intents, func(i *pb.Intent) bool { return i.Decision == nil }) ||
		slices.ContainsFunc(m.Moves, func(move *pb.Move) bool { return move.Plan == nil }) ||
		slices.ContainsFunc(m.Strikes, func(record *pb.StrikeRecord) bool { return record.Strike == nil }) ||
		slices.ContainsFunc(m.Outages, func(o *pb.Outage) bool { return o.Shortage == nil }) {
		return errors.New("an entry of its memory is empty")
	}
	fill(&s.Intents, m.Intents, (*pb.Intent).GetSeq)
	fill(&s.Refusals, m.Refusals, (*pb.Refusal).GetTemplate)
	fill(&s.Moves, m.Moves, (*pb.Move).GetId)
	fill(&s.Strays, m.Strays, (*pb.Stray).GetProviderId)
	m.Intents, m.Refusals, m.Moves, m.Strays = nil, nil, nil, nil
	s.Memory = m
	return nil
}

func restoreHosts(s *state.State, hosts []*pb.Host) error {
	var last uint64
	for _, host := range hosts {
		order := host.GetMemory().GetOrder()
		if order <= last || order > s.Memory.LastHost {
			return fmt.Errorf("host %d is out of order", order)
		}
		last = order
		h := s.AddHost(proto.CloneOf(host.Memory))
		s.EditHost(h, func() { h.Claim, h.Node = host.Claim, host.Node })
	}
	return nil
}

func restorePods(s *state.State, snapshot *pb.Snapshot) error {
	for _, template := range snapshot.Templates {
		s.PutPodClass(template)
	}
	for _, pod := range snapshot.Pods {
		class := s.PodClasses.Get(pod.Template)
		if class == nil || s.Pods.Has(pod.Id) {
			return fmt.Errorf("pod %d is listed twice, or without its template", pod.Id)
		}
		s.AddPod(pod, class)
	}
	return nil
}

// appendPod stands in for canon.Append, whose reflection would be most of the cost of a hash.
func appendPod(buf []byte, p *state.Pod) []byte {
	for _, n := range [...]uint64{p.ID, p.Class.Template.Id, uint64(p.Phase), uint64(p.CreatedMs), uint64(p.StartedMs), uint64(p.DeadlineMs)} {
		buf = binary.AppendUvarint(buf, n)
	}
	for _, text := range [...]string{p.UID, p.Name, p.Node} {
		buf = append(binary.AppendUvarint(buf, uint64(len(text))), text...)
	}
	if p.Exit == nil {
		return append(buf, 0)
	}
	return canon.Append(append(buf, 1), p.Exit)
}
