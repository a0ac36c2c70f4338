package intake

import pb "github.com/karp-sh/karp/proto"

// messagePeriodMs is the least time between two of kube-scheduler's messages for one class.
const messagePeriodMs = 60_000

// A class is a template that the reducer holds: one that at least one pod refers to.
type podClass struct {
	pods          int
	message       string
	nextMessageMs int64
}

func (in *Intake) observePod(events []*pb.Event, nowMs int64, known *entry, o *Observation) []*pb.Event {
	if known == nil {
		events = in.addPod(events, o)
	} else {
		events = in.updatePod(events, known, o)
	}
	if o.SchedulerMessage == "" {
		return events
	}
	c := in.classes[o.Template.Id]
	if c.message == o.SchedulerMessage || nowMs < c.nextMessageMs {
		return events
	}
	c.message, c.nextMessageMs = o.SchedulerMessage, nowMs+messagePeriodMs
	message := &pb.SchedulerMessage{Template: o.Template.Id, Message: validText(o.SchedulerMessage)}
	return append(events, &pb.Event{Kind: &pb.Event_SchedulerMessage{SchedulerMessage: message}})
}

func (in *Intake) addPod(events []*pb.Event, o *Observation) []*pb.Event {
	in.lastPod++
	pod := o.Object.GetPod()
	pod.Id, pod.Template = in.lastPod, o.Template.Id
	in.pods.entries[o.Name] = &entry{
		uid: o.UID, order: pod.Id, version: o.Version, digest: in.podDigest(pod), template: pod.Template, seenIn: in.pods.listings,
	}
	return append(in.hold(events, o.Template), o.Object)
}

// updatePod logs a known pod in its short form, if it changed.
func (in *Intake) updatePod(events []*pb.Event, known *entry, o *Observation) []*pb.Event {
	pod := o.Object.GetPod()
	digest := in.podDigest(pod)
	newTemplate := o.Template != nil && o.Template.Id != known.template
	if digest == known.digest && !newTemplate {
		return events
	}
	known.digest = digest
	pod.Id, pod.Uid, pod.Name, pod.CreatedMs, pod.Template = known.order, "", "", 0, 0
	if newTemplate {
		events = in.hold(events, o.Template)
		in.release(known.template)
		known.template, pod.Template = o.Template.Id, o.Template.Id
	}
	return append(events, o.Object)
}

// hold counts one more pod of a template, and logs the template if the reducer does not have it.
func (in *Intake) hold(events []*pb.Event, template *pb.PodTemplate) []*pb.Event {
	if c := in.classes[template.Id]; c != nil {
		c.pods++
		return events
	}
	in.classes[template.Id] = &podClass{pods: 1}
	return append(events, &pb.Event{Kind: &pb.Event_Template{Template: template}})
}

func (in *Intake) release(template uint64) {
	c := in.classes[template]
	if c.pods--; c.pods == 0 {
		delete(in.classes, template)
	}
}
