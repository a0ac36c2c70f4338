package explain

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
	"github.com/karp-sh/karp/replay/internal/walk"
	"github.com/karp-sh/karp/replay/internal/workloads"
)

const kindNamespace = "Namespace"

// workloadKind takes kubectl's names for a kind, and gives "" for any other word.
func workloadKind(word string) string {
	for kind, short := range map[string]string{
		model.KindDeployment: "deploy", model.KindStatefulSet: "sts", model.KindJob: "job", workloads.KindCronJob: "cj",
		model.KindDaemonSet: "ds", model.KindReplicaSet: "rs", kindNamespace: "ns",
	} {
		if strings.EqualFold(word, kind) || strings.EqualFold(word, short) {
			return kind
		}
	}
	return ""
}

// subject is a workload, whose namespace may be left open, or a namespace.
type subject workloads.Workload

func (s subject) has(t *pb.PodTemplate) bool {
	switch owner := t.GetOwner(); {
	case s.Namespace != "" && t.Namespace != s.Namespace:
		return false
	case s.Kind == kindNamespace:
		return true
	case !strings.HasPrefix(owner.GetName(), s.Name):
		return false
	case owner.GetKind() == s.Kind:
		return owner.Name == s.Name
	}
	w := workloads.Of(t, "")
	return w.Kind == s.Kind && w.Name == s.Name
}

// workloadStory feeds a ledger with just the events that bear on its subject's pods.
type workloadStory struct {
	*reading
	subject
	ledger *workloads.Ledger
	// unbound holds the subject's pods that have no node, and evictions karp's that name one of its pods and have no outcome yet.
	unbound, evictions map[uint64]bool
	namespaces         tell.Names
	others             map[workloads.Workload]bool
	history
}

func (q *inquiry) workload(ctx context.Context, kind, name string) (*Explanation, error) {
	l := &workloadStory{
		reading: q.newReading(), subject: subject{Kind: kind, Name: name},
		unbound: map[uint64]bool{}, evictions: map[uint64]bool{}, others: map[workloads.Workload]bool{},
	}
	if kind == kindNamespace {
		l.Namespace = name
	} else if strings.Contains(name, "/") {
		l.Namespace, l.Name = state.SplitName(name)
	}
	l.ledger = workloads.New(l.reports())
	if err := l.read(ctx, walk.From{}, l); err != nil {
		return nil, err
	}
	l.ledger.CloseAt(q.atMs)
	if err := q.restore(ctx); err != nil {
		return nil, err
	}
	s := q.log.State()
	if l.namespaces.First() == "" && (kind != kindNamespace || !s.Namespaces.Has(name)) {
		return nil, cmp.Or(q.damage, l.unknown(name))
	}
	if kind != kindNamespace {
		if l.Namespace = l.namespaces.Only(); l.Namespace == "" {
			return nil, fmt.Errorf("there are %ss named %q in the namespaces %s: write NAMESPACE/NAME", kind, name, describe.Clean(l.namespaces.String()))
		}
		name = l.Namespace + "/" + l.Name
	}
	now := l.present(s)
	e := &Explanation{Kind: strings.ToLower(kind), Name: name}
	e.Summary = tell.Sentence("%s %s %s. %s", kind, name, now.summary(l.open, kind == kindNamespace), l.summary(q.log.Span().StartMs, kind == kindNamespace))
	e.answer("Why are its pods pending at "+describe.Time(q.atMs)+"?", now.pendingLines(l.reading, s)...)
	e.answer("Which of its pods have a node and are not ready?", now.unreadyLines()...)
	l.answer(e, kind == kindNamespace)
	return e, nil
}

// meet remembers others' names, for as long as the subject has not been found.
func (l *workloadStory) meet(t *pb.PodTemplate) {
	if l.namespaces.First() == "" && len(l.others) < workloadsKept {
		l.others[workloads.Of(t, "")] = true
	}
}

// unknown looks for what may have been meant.
func (l *workloadStory) unknown(name string) error {
	var known, namesakes []string
	for _, w := range slices.SortedFunc(maps.Keys(l.others), workloads.Compare) {
		switch {
		case l.Kind == kindNamespace:
			known = append(known, w.Namespace)
		case w.Name == l.Name && w.Name != "":
			namesakes = append(namesakes, w.String())
		case w.Kind == l.Kind:
			known = append(known, phrase.When(l.Namespace != "", w.Namespace+"/")+w.Name)
		}
	}
	known = slices.Compact(known)
	hint := cmp.Or(phrase.With("; it has ", describe.List(namesakes)), phrase.DidYouMean(name, known), phrase.With("; it has ", describe.List(known)))
	if hint == "" && l.Kind == model.KindDeployment {
		hint = "; a redacted log may name only its ReplicaSets"
	}
	return fmt.Errorf("the log has no pod of %s %q up to %s%s", l.Kind, name, describe.Time(l.atMs), hint)
}

func (l *workloadStory) found(snapshot *pb.Snapshot) {
	clear(l.unbound)
	clear(l.evictions)
	own := &pb.Snapshot{Seq: snapshot.Seq, TimeMs: snapshot.TimeMs, Epoch: snapshot.Epoch, Hosts: snapshot.Hosts, Memory: snapshot.Memory}
	for _, t := range snapshot.Templates {
		if l.meet(t); l.has(t) {
			own.Templates = append(own.Templates, t)
		}
	}
	for _, listed := range snapshot.Pods {
		if p := l.pods[listed.Id]; l.has(p.class.template) {
			own.Pods = append(own.Pods, listed)
			l.track(p)
		}
	}
	l.ledger.Found(own, l.now.Log)
}

func (l *workloadStory) track(p *pod) {
	l.namespaces.Add(cmp.Or(p.class.template.Namespace, "default"))
	if delete(l.unbound, p.id); p.node == "" && !p.finished() {
		l.unbound[p.id] = true
	}
}

func (l *workloadStory) podChanged(p *pod, was podStatus, raw *walk.Raw) error {
	t := p.class.template
	if !l.has(t) {
		if p.phase == pb.PodPhase_POD_PHASE_PREEMPTING && was.phase != p.phase {
			l.ledger.Preempts(l.now, p.qualifiedName(), t.Priority)
		}
		return nil
	}
	event, err := raw.Decode()
	if err != nil {
		return err
	}
	if l.track(p); event.GetPod().GetTemplate() != 0 {
		l.ledger.Observe(&pb.Event{Seq: event.Seq, TimeMs: event.TimeMs, Kind: &pb.Event_Template{Template: t}})
	}
	l.ledger.Observe(event)
	return nil
}

func (l *workloadStory) wants(raw *walk.Raw) bool {
	switch raw.Kind {
	case "node", "removed", "interruption", "delete_claim", "sync":
		return true
	case "claim": // Claims are large, and change whenever pods come and go.
		name, deleted := raw.Claim()
		return deleted || !l.ledger.KnowsLaunched(string(name))
	case "create_claim", "reserve":
		return len(l.unbound) > 0
	case "evict":
		return raw.Mentions([]byte(l.Namespace))
	case "karpenter_event":
		return raw.Mentions([]byte("Interruption"))
	case "outcome":
		return len(l.evictions) > 0
	default:
		return false
	}
}

func (l *workloadStory) hear(event *pb.Event) {
	switch evict := event.GetDecision().GetEvict(); {
	case event.GetTemplate() != nil:
		l.meet(event.GetTemplate())
		return // The ledger gets it with the first pod that is the subject's.
	case event.GetEpoch() != nil:
		clear(l.evictions)
	case slices.ContainsFunc(evict.GetPods(), func(ref *pb.PodRef) bool { return l.pods[ref.Id] != nil && l.has(l.pods[ref.Id].class.template) }):
		l.evictions[event.Seq] = true
	}
	delete(l.evictions, event.GetOutcome().GetIntent())
	l.ledger.Observe(event)
}

func (*workloadStory) done() bool { return false }
