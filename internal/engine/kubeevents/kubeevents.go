// Package kubeevents turns decisions and outcomes into Kubernetes Events, as plain data.
package kubeevents

import (
	"maps"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
)

const (
	// perKind bounds the notices about one kind of object between two calls of Take, so that a burst
	// of pods neither floods the API server nor crowds out a word about a pool.
	perKind = 200
	// longestMessage is the API server's limit, in bytes.
	longestMessage = 1024
	// mostRemembered bounds the memory for deduplication. Past it, notices may be repeated early.
	mostRemembered = 1 << 16
	leastSwept     = 1 << 10
)

// Event is one Kubernetes Event.
type Event struct {
	Object          Object
	Warning         bool
	Reason, Message string
}

// Object is a pod, a node, a claim, a pool, a node class, an overlay, a buffer or a pod's owner.
type Object struct {
	Kind                 pb.ObjectKind
	Namespace, Name, UID string
	// OwnerKind is set in place of Kind for a Deployment, ReplicaSet, StatefulSet or Job. Only a Job's UID is known.
	OwnerKind string
}

// A topic is an Event's reason, with its type and the time in which it is not repeated.
type topic struct {
	reason   string
	warning  bool
	windowMs int64
}

func normal(reason string) topic  { return topic{reason, false, 2 * model.Minute} }
func warning(reason string) topic { return topic{reason, true, 2 * model.Minute} }

func (t topic) every(windowMs int64) topic { return topic{t.reason, t.warning, windowMs} }

// A key is what makes two notices the same.
type key struct {
	object         Object
	reason, detail string
}

type posting struct {
	Event
	seq uint64
	key key
}

// Board collects notices.
type Board struct {
	posted     []posting
	counts     map[lane]int
	quietUntil map[key]int64
	// sweepAt is the size at which the entries that have run out are next dropped.
	sweepAt int
	// evicting holds, for each eviction that has no outcome yet, the owner of each of its pods.
	evicting map[uint64][]Object
	waitingPods
}

// NewBoard returns an empty board.
func NewBoard() *Board {
	return &Board{counts: map[lane]int{}, quietUntil: map[key]int64{}, evicting: map[uint64][]Object{}, waitingPods: waitingPods{told: map[uint64]told{}}}
}

// Observe posts what an event gives, from the state before it. Only a leader posts.
func (b *Board) Observe(before reducer.State, event *pb.Event) {
	a := author{State: state.Open(before), board: b, event: event}
	if a.Epoch.GetRole() != pb.Epoch_ROLE_LEADER {
		return
	}
	b.changed = true
	switch kind := event.Kind.(type) {
	case *pb.Event_Epoch:
		clear(b.evicting)
	case *pb.Event_Decision:
		a.decision(kind.Decision)
	case *pb.Event_Pass:
		if kind.Pass.Stage == pb.Pass_STAGE_POOLS {
			a.heldClasses()
		}
	case *pb.Event_Outcome:
		a.outcome(kind.Outcome)
	case *pb.Event_Interruption:
		a.interruption(kind.Interruption)
	case *pb.Event_CloudHealth:
		// The pools' condition tells of a kind that is not watched.
		if kind.CloudHealth.Error != "" && !kind.CloudHealth.Watch {
			a.post(warning("CloudFailing"), kind.CloudHealth.Operation, a.describeEvent, a.nodeClasses()...)
		}
	case *pb.Event_LogHealth:
		if !kind.LogHealth.Recovered {
			a.post(warning("LogDown"), "", a.describeEvent, a.pools()...)
		}
	case *pb.Event_Quarantine:
		if !kind.Quarantine.Lifted {
			a.post(warning("Quarantined"), kind.Quarantine.Object.GetName(), a.describeEvent, a.pools()...)
		}
	}
}

// Retract takes back the notices of events after a sequence number.
func (b *Board) Retract(seq uint64) {
	b.posted = slices.DeleteFunc(b.posted, func(p posting) bool {
		if p.seq > seq {
			delete(b.quietUntil, p.key)
		}
		return p.seq > seq
	})
	maps.DeleteFunc(b.evicting, func(intent uint64, _ []Object) bool { return intent > seq })
	for id, last := range b.told {
		if last.seq > seq {
			b.told[id] = told{} // Whatever it was told before is to be put right.
		}
	}
}

// Take returns the notices posted since it was last called.
func (b *Board) Take() []Event {
	var notices []Event
	for _, p := range b.posted {
		notices = append(notices, p.Event)
	}
	b.posted = nil
	clear(b.counts)
	return notices
}

// A lane is what perKind bounds. Warnings have their own, so that good news cannot crowd them out.
type lane struct {
	kind    pb.ObjectKind
	warning bool
}

func (b *Board) full(l lane) bool { return b.counts[l] >= perKind }

func (b *Board) remember(k key, nowMs, windowMs int64) {
	if len(b.quietUntil) >= b.sweepAt {
		maps.DeleteFunc(b.quietUntil, func(_ key, untilMs int64) bool { return untilMs <= nowMs })
		if len(b.quietUntil) > mostRemembered/2 {
			clear(b.quietUntil)
		}
		b.sweepAt = max(leastSwept, 2*len(b.quietUntil))
	}
	b.quietUntil[k] = nowMs + windowMs
}

// An author writes the notices of one event.
type author struct {
	*state.State
	board *Board
	event *pb.Event
}

// post words a message only if some object is to get it.
func (a author) post(t topic, detail string, word func() string, objects ...Object) {
	b, message := a.board, ""
	for _, object := range objects {
		k := key{object, t.reason, detail}
		if b.full(lane{object.Kind, t.warning}) || b.quietUntil[k] > a.event.TimeMs {
			continue
		}
		if message == "" {
			message = clip(word())
		}
		b.remember(k, a.event.TimeMs, t.windowMs)
		b.counts[lane{object.Kind, t.warning}]++
		b.posted = append(b.posted, posting{Event{object, t.warning, t.reason, message}, a.event.Seq, k})
	}
}

func clip(text string) string {
	if len(text) > longestMessage {
		text = phrase.Clip(text, longestMessage-len("...")) + "..."
	}
	return text
}

func (a author) describeEvent() string { return describe.Event(a.event, Names(a.State)) }

// Names lets describe look pods, classes and open intents up in a state.
func Names(s *state.State) describe.Names {
	return describe.Names{
		Pod: func(id uint64) string {
			if p := s.Pods.Get(id); p != nil {
				return p.QualifiedName()
			}
			return ""
		},
		Template: func(id uint64) *pb.PodTemplate {
			if c := s.PodClasses.Get(id); c != nil {
				return c.Template
			}
			return nil
		},
		Intent: func(seq uint64) *pb.Decision { return s.Intents.Get(seq).GetDecision() },
	}
}
