package explain

import (
	"context"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
	"github.com/karp-sh/karp/replay/internal/walk"
)

// A listener follows one kind of story.
type listener interface {
	// found gets what was there before the reading began, or after a gap.
	found(*pb.Snapshot)
	// wants picks the events to decode. hear gets those, and any that the reading decodes for itself.
	wants(*walk.Raw) bool
	hear(*pb.Event)
	// podChanged gets every change to every pod, so it must be quick to pass one over.
	podChanged(p *pod, was podStatus, raw *walk.Raw) error
	// done ends the reading early.
	done() bool
}

// reading scans a log for a listener, and keeps the little that any story needs around it: the
// names of pods, and the pools, prices and settings in force.
type reading struct {
	*inquiry
	now tell.Mark

	// ignorePods saves the work of keeping pods and classes up to date.
	ignorePods bool
	pods       map[uint64]*pod
	classes    map[uint64]*podClass

	epoch       *pb.Epoch
	epochMs     int64
	settings    *pb.Settings
	pools       map[string]*pb.Pool
	nodeClasses map[string]*pb.NodeClass
	prices      priceList

	// These hold the latest changes.
	settingChanges []tell.Line
	poolChanges    map[string][]tell.Line
}

type pod struct {
	id    uint64
	name  string
	class *podClass
	podStatus
}

type podStatus struct {
	node           string
	phase          pb.PodPhase
	stopping, gone bool
}

func (s podStatus) pending() bool {
	return s.phase == pb.PodPhase_POD_PHASE_UNSCHEDULABLE && !s.gone && !s.stopping
}

func (s podStatus) finished() bool {
	return s.gone || s.phase == pb.PodPhase_POD_PHASE_SUCCEEDED || s.phase == pb.PodPhase_POD_PHASE_FAILED
}

func (p *pod) qualifiedName() string { return p.class.template.GetNamespace() + "/" + p.name }

type podClass struct {
	template      *pb.PodTemplate
	pods, pending int
	// What karp and kube-scheduler last said of its pending pods.
	refusal []*pb.Reason
	message string
}

func (c *podClass) daemonOrMirror() bool { return model.IsDaemonOrMirror(c.template) }

const changesKept = 50

func (q *inquiry) newReading() *reading {
	return &reading{inquiry: q, poolChanges: map[string][]tell.Line{}}
}

func (r *reading) read(ctx context.Context, from walk.From, l listener) error {
	return r.log.Scan(ctx, from, r.atMs, walk.Scanner{
		Damage: r.damaged, Progress: r.progress,
		Snapshot: func(snapshot *pb.Snapshot) error {
			r.now = tell.Mark{Seq: snapshot.Seq, TimeMs: snapshot.TimeMs, Log: r.log.Replica()}
			r.found(snapshot)
			l.found(snapshot)
			return nil
		},
		Event: func(raw *walk.Raw) error {
			r.now.Seq, r.now.TimeMs = raw.Seq, raw.TimeMs
			switch raw.Kind {
			case "pod", "pod_removed":
				if r.ignorePods {
					return nil
				}
				return r.podEvent(raw, l)
			case "template", "refuse", "scheduler_message":
				if r.ignorePods {
					return nil
				}
			case "epoch", "settings", "pool", "node_class":
			default:
				if !r.prices.wants(raw) && !l.wants(raw) {
					return nil
				}
			}
			event, err := raw.Decode()
			if err != nil {
				return err
			}
			r.note(event)
			if l.hear(event); l.done() {
				return walk.ErrStop
			}
			return nil
		},
	})
}

func (r *reading) found(s *pb.Snapshot) {
	r.pods, r.classes = make(map[uint64]*pod, len(s.Pods)), make(map[uint64]*podClass, len(s.Templates))
	for _, t := range s.Templates {
		r.classes[t.Id] = &podClass{template: t}
	}
	for _, p := range s.Pods {
		r.pods[p.Id] = &pod{id: p.Id, name: p.Name}
		r.move(r.pods[p.Id], p.Template, podStatus{node: p.Node, phase: p.Phase, stopping: p.DeadlineMs != 0})
	}
	for _, refusal := range s.GetMemory().GetRefusals() {
		r.class(refusal.Template).refusal = refusal.Reasons
	}
	r.epoch = s.Epoch
	r.prices.found(s)
	r.settle(s.Settings)
	r.pools, r.nodeClasses = map[string]*pb.Pool{}, map[string]*pb.NodeClass{}
	for _, pool := range s.Pools {
		r.pools[pool.Name] = pool
	}
	for _, nodeClass := range s.NodeClasses {
		r.nodeClasses[nodeClass.Name] = nodeClass
	}
}

// class never gives nil, so that a log that is wrong about a template still reads.
func (r *reading) class(id uint64) *podClass {
	if c := r.classes[id]; c != nil {
		return c
	}
	return &podClass{template: &pb.PodTemplate{Id: id}}
}

func (r *reading) podEvent(raw *walk.Raw, l listener) error {
	head := raw.Pod()
	p := r.pods[head.ID]
	if p == nil {
		p = &pod{id: head.ID, name: string(head.Name)}
		r.pods[p.id] = p
	}
	was, status := p.podStatus, p.podStatus
	if raw.Kind == "pod_removed" {
		status.gone = true
		delete(r.pods, p.id)
	} else if status.phase, status.stopping = head.Phase, head.Stopping; status.node != string(head.Node) {
		status.node = string(head.Node)
	}
	r.move(p, head.Template, status)
	return l.podChanged(p, was, raw)
}

// move gives a pod a status and, unless it is zero, a template.
func (r *reading) move(p *pod, template uint64, status podStatus) {
	from, to := p.class, p.class
	if template != 0 || to == nil {
		to = r.class(template)
	}
	if !status.gone {
		to.pods++
	}
	if status.pending() {
		to.pending++
	}
	if from != nil {
		if from.pods--; from.pods == 0 {
			delete(r.classes, from.template.Id)
		}
		if p.pending() {
			if from.pending--; from.pending == 0 {
				from.refusal = nil
			}
		}
	}
	p.class, p.podStatus = to, status
}

func (r *reading) note(event *pb.Event) {
	r.prices.note(event)
	switch k := event.Kind.(type) {
	case *pb.Event_Template:
		if r.classes[k.Template.Id] == nil {
			r.classes[k.Template.Id] = &podClass{template: k.Template}
		}
	case *pb.Event_SchedulerMessage:
		r.class(k.SchedulerMessage.Template).message = k.SchedulerMessage.Message
	case *pb.Event_Decision:
		if refuse := k.Decision.GetRefuse(); refuse != nil {
			r.class(refuse.Template).refusal = k.Decision.Reasons
			if refuse.Count == 0 {
				r.class(refuse.Template).refusal = nil
			}
		}
	case *pb.Event_Epoch:
		r.epoch, r.epochMs = k.Epoch, event.TimeMs
	case *pb.Event_Settings:
		r.settle(k.Settings)
	case *pb.Event_Pool:
		name := k.Pool.Name
		if before := r.pools[name]; before != nil {
			if changes := poolChanges(before, k.Pool); changes != "" {
				r.poolChanges[name] = latest(r.poolChanges[name], r.now.Say("NodePool %s changed: %s", name, changes))
			}
		}
		r.pools[name] = k.Pool
	case *pb.Event_NodeClass:
		r.nodeClasses[k.NodeClass.Name] = k.NodeClass
	}
}

func (r *reading) settle(settings *pb.Settings) {
	if r.settings != nil && settings != nil {
		if changes := settingChanges(r.settings, settings); changes != "" {
			r.settingChanges = latest(r.settingChanges, r.now.Say("karp started with other settings: %s", changes))
		}
	}
	if settings != nil {
		r.settings = settings
	}
}

func latest(lines []tell.Line, line tell.Line) []tell.Line {
	return append(slices.Delete(lines, 0, max(0, len(lines)+1-changesKept)), line)
}

func (r *reading) shadow() bool { return r.epoch.GetRole() == pb.Epoch_ROLE_SHADOW }

func (r *reading) owner(template uint64) string { return describe.Owner(r.class(template).template) }
