package faults

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/core/step"
	"github.com/karp-sh/karp/internal/sim"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
	"github.com/karp-sh/karp/scheduler"
)

// An excerpt is a snapshot of a simulated run and the events that followed, both encoded.
type excerpt struct{ snapshot, events []byte }

func excerpts(t testing.TB) []excerpt {
	t.Helper()
	const runs, eventsEach = 6, 100
	var taken []excerpt
	for seed := range uint64(runs) {
		given, err := load(t.TempDir(), generate(seed, featuresOf(seed)))
		must(t, err)
		given.Duration = busyTime
		var events bytes.Buffer
		var snapshot []byte
		count := eventsEach
		_, err = sim.Run(t.Context(), given, sim.Options{Hooks: sim.Hooks{
			Event: func(event *pb.Event) {
				_, err := protodelim.MarshalTo(&events, event)
				must(t, err)
				count++
			},
			Check: func(s *sim.Simulation) (err error) {
				if now, up := s.State(); up && count >= eventsEach {
					taken = append(taken, excerpt{snapshot, slices.Clone(events.Bytes())})
					events.Reset()
					count = 0
					snapshot, err = proto.Marshal(reducer.Snapshot(now))
				}
				return err
			},
		}})
		must(t, err)
	}
	return slices.DeleteFunc(taken, func(e excerpt) bool { return len(e.events) == 0 })
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Changing bytes seldom leaves a message that can be decoded, so each target also takes a seed for a mangler.
func FuzzEvents(f *testing.F)   { fuzz(f, false) }
func FuzzSnapshot(f *testing.F) { fuzz(f, true) }

func fuzz(f *testing.F, inSnapshot bool) {
	f.Helper()
	for i, e := range excerpts(f) {
		f.Add(e.snapshot, e.events, uint64(i))
	}
	f.Fuzz(func(t *testing.T, snapshot, events []byte, seed uint64) {
		must(t, excerpt{snapshot, events}.survive(seed, inSnapshot))
	})
}

func TestMangledLogs(t *testing.T) {
	const rounds = 20
	all := excerpts(t)
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		repeat := repeatHint(t.Name(), seed)
		stop := watchForAHang(repeat)
		for round := range uint64(rounds) {
			n := seed*rounds + round
			if err := pick(newDice(n, 104), all...).survive(n, n%2 == 0); err != nil {
				t.Errorf("%v\n%s", err, repeat)
			}
		}
		stop()
	}
}

// survive mangles an excerpt and gives it to the reducer and the scheduler. They may refuse it; only a panic is an error.
func (e excerpt) survive(seed uint64, inSnapshot bool) error {
	snapshot, m := &pb.Snapshot{}, &mangler{dice: newDice(seed, 105)}
	_ = proto.Unmarshal(e.snapshot, snapshot) // What was decoded before an error is input too.
	var events []*pb.Event
	for reader := bytes.NewReader(e.events); ; {
		event := &pb.Event{}
		if protodelim.UnmarshalFrom(reader, event) != nil {
			break
		}
		events = append(events, event)
	}
	m.survey(snapshot.ProtoReflect())
	if !inSnapshot {
		m.messages = nil
		for _, event := range events {
			m.survey(event.ProtoReflect())
		}
		events = m.shuffle(events)
	}
	for range m.IntN(12) {
		m.mangle()
	}
	err := step.Contain(func() error { return play(snapshot, events[:m.IntN(len(events)+1)]) })
	if fault, ok := errors.AsType[*step.Fault](err); ok && fault.Stack != nil {
		return fmt.Errorf("%w\n%s", err, fault.Stack)
	}
	return nil
}

func play(snapshot *pb.Snapshot, events []*pb.Event) error {
	const passes = 12
	restored, err := reducer.Restore(snapshot)
	if err != nil {
		return err
	}
	policy := scheduler.New()
	s := step.New(restored, policy, nil)
	for _, event := range events {
		if event.GetPass() != nil {
			step.Decide(restored, policy, event.TimeMs)
		}
		_ = s.Apply(event.TimeMs, event) // A refused event changes nothing, so the next can follow.
	}
	for range passes {
		if _, err := s.Pass(max(scheduler.NextDue(restored), state.Open(restored).NowMs)); err != nil {
			return err
		}
	}
	reducer.Hash(restored)
	_, err = reducer.Restore(reducer.Snapshot(restored))
	return err
}

// A mangler changes fields to extremes, or to values that it has seen elsewhere.
type mangler struct {
	dice
	messages []protoreflect.Message
	texts    []string
}

func (m *mangler) survey(message protoreflect.Message) {
	// There are so many labels that little else would be hit.
	if _, label := message.Interface().(*pb.Label); !label || m.oneIn(10) {
		m.messages = append(m.messages, message)
	}
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		switch field := fields.Get(i); {
		case !message.Has(field):
		case field.Message() != nil && field.IsList():
			for list, j := message.Get(field).List(), 0; j < list.Len(); j++ {
				m.survey(list.Get(j).Message())
			}
		case field.Message() != nil:
			m.survey(message.Get(field).Message())
		case field.Kind() == protoreflect.StringKind && !field.IsList():
			m.texts = append(m.texts, message.Get(field).String())
		}
	}
}

// shuffle drops, repeats and moves a few events.
func (m *mangler) shuffle(events []*pb.Event) []*pb.Event {
	for n := m.IntN(6); n > 0 && len(events) > 0; n-- {
		i := m.IntN(len(events))
		event := proto.CloneOf(events[i])
		if m.oneIn(2) {
			events = slices.Delete(events, i, i+1)
		}
		if m.oneIn(2) {
			events = slices.Insert(events, m.IntN(len(events)+1), event)
		}
	}
	return events
}

func (m *mangler) mangle() {
	if len(m.messages) == 0 {
		return
	}
	message := pick(m.dice, m.messages...)
	fields := message.Descriptor().Fields()
	switch field := fields.Get(m.IntN(fields.Len())); {
	case m.oneIn(3):
		message.Clear(field)
	case field.IsList():
		list := message.Mutable(field).List()
		if list.Len() > 0 && m.oneIn(2) {
			list.Append(list.Get(m.IntN(list.Len())))
		} else {
			list.Append(m.value(field, list.NewElement()))
		}
	default:
		message.Set(field, m.value(field, message.NewField(field)))
	}
}

func (m *mangler) value(field protoreflect.FieldDescriptor, empty protoreflect.Value) protoreflect.Value {
	number := pick[int64](m.dice, -1, 1, 2, 3, 100, math.MaxInt32, math.MinInt32, math.MaxInt64, math.MinInt64, m.Int64())
	switch empty.Interface().(type) {
	case bool:
		return protoreflect.ValueOf(true)
	case string:
		return protoreflect.ValueOf(pick(m.dice, append(m.texts, "")...))
	case protoreflect.EnumNumber:
		return protoreflect.ValueOf(protoreflect.EnumNumber(m.IntN(field.Enum().Values().Len()+2) - 1))
	case int32:
		return protoreflect.ValueOf(int32(number))
	case int64:
		return protoreflect.ValueOf(number)
	case uint32:
		return protoreflect.ValueOf(uint32(number))
	case uint64:
		return protoreflect.ValueOf(uint64(number))
	default:
		return empty
	}
}
