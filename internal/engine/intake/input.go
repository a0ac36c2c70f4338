// Package intake turns what observers and the actuator report into the events that are worth
// logging: it drops what is stale or changes nothing, numbers pods and stores each template once.
package intake

import pb "github.com/karp-sh/karp/proto"

// Input is one of Observation, ListBegin, ListEnd, WatchLost and Report.
type Input interface{ isInput() }

// Observation is an object as someone just saw it. The receiver owns it and may change Object.
type Observation struct {
	Kind pb.ObjectKind
	// Name is as in pb.ObjectRef.
	Name string
	// UID is empty for what is not a Kubernetes object.
	UID string
	// Version is the resourceVersion. An observation older than one already taken is dropped.
	// Zero means unknown, and is always taken.
	Version uint64
	// Removed means that the object is gone. A removed pod may still carry its last Object.
	Removed bool
	// Object is an event that holds the whole projected object. A pod's lacks its id.
	Object *pb.Event

	// Template is a pod's template, with its id set. It may be shared, and is never changed.
	Template *pb.PodTemplate
	// SchedulerMessage is the normalised message of an unschedulable pod.
	SchedulerMessage string
	// VoidProtection means that a pod has a do-not-disrupt annotation that cannot be read. No decision needs it, so it is not logged.
	VoidProtection bool
	// Unreadable is why the object does not fit karp's types. There is then no Object.
	Unreadable error
}

// ListBegin opens a full listing of one kind, whose objects follow as observations.
type ListBegin struct{ Kind pb.ObjectKind }

// ListEnd closes a listing. Objects not seen since ListBegin are gone, unless their version is
// later than the listing's.
type ListEnd struct {
	Kind    pb.ObjectKind
	Version uint64
}

// WatchLost says that changes of one kind may be missed until it has been listed again.
type WatchLost struct{ Kind pb.ObjectKind }

// Report is an event that is logged as it is: an Outcome, an Interruption, CloudHealth, a KarpenterEvent, Settings or a Quarantine.
// ZoneShifts are logged only if they have changed.
type Report struct{ Event *pb.Event }

func (Observation) isInput() {}
func (ListBegin) isInput()   {}
func (ListEnd) isInput()     {}
func (WatchLost) isInput()   {}
func (Report) isInput()      {}
