package diagnose

import (
	"cmp"
	"fmt"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
)

const (
	// outageMs is how long a background call to the cloud must fail to be more than a hiccup.
	outageMs = 5 * model.Minute
	// leastLaunchErrors is how many launches must fail for the same to hold.
	leastLaunchErrors = 3
)

func (d *doctor) shortage(pool string) *incident {
	found := d.group(CapacityErrors, pool, "")
	found.word = func(i *incident) wording {
		w := wording{
			summary: fmt.Sprintf("The cloud had no capacity for NodePool %s%s%s, and %s", pool, phrase.When(i.cases > 0, " at "+describe.Count(i.cases, "attempt")),
				phrase.With(": ", i.details.String()), phrase.Either(i.pods > 0, i.waiters(), "no pod waited long for it")),
			cause:  "The cloud had run out of these offerings, or the account had reached a quota" + phrase.When(i.pods > 0, ", and the pool and the pods allow no others"),
			remedy: tell.Remedy(&pb.Reason{Code: pb.Reason_CODE_UNAVAILABLE}),
		}
		switch d.groupLimits[pool] {
		case tell.ZoneIsFull:
			w.cause, w.remedy = "Its spread placement group had all the instances that it takes in a zone", "Allow more zones or larger nodes, or use a partition placement group"
		case tell.OtherZone:
			w.cause, w.remedy = "Its cluster placement group is in another zone, which its first instance fixed", "Restrict NodePool "+pool+" to the zone of its nodes"
		case tell.NoGroupLimit:
		}
		return w
	}
	return found
}

func (d *doctor) launchAnswered(outcome *pb.Outcome) {
	launch := d.s.Intents.Get(outcome.Intent).GetDecision().GetLaunch()
	switch {
	case launch == nil:
	case len(outcome.Shortages) > 0:
		found, shortages := d.shortage(launch.Pool), phrase.Each(outcome.Shortages, describe.Shortage)
		for _, short := range outcome.Shortages {
			limit := tell.GroupLimitBehind(d.s, outcome, short)
			if before, seen := d.groupLimits[launch.Pool]; seen && before != limit {
				limit = tell.NoGroupLimit
			}
			d.groupLimits[launch.Pool] = limit
		}
		found.cases++
		found.details.Add(shortages...)
		found.concerns(launch.Claims...)
		found.span(d.now.TimeMs, d.now.TimeMs)
		found.cite(d.now.Say("The launch for %s found no capacity for %s", describe.List(launch.Claims), describe.List(shortages)))
	case outcome.Error != "" && !outcome.Unknown:
		d.launchFailed(launch.Pool, outcome.Error, d.now.Say("The launch for %s failed: %s", describe.List(launch.Claims), outcome.Error))
	}
}

func (d *doctor) launchFailed(pool, failure string, fact tell.Line) {
	key := "launch " + pool
	if !d.outages.Has(key) || d.outages.Get(key).cases < leastLaunchErrors && d.now.TimeMs > d.outages.Get(key).endMs+retryMs {
		d.outages.Put(key, &incident{kind: CloudErrors, pool: pool})
	}
	found := d.outages.Get(key)
	if found.cases++; found.cases == leastLaunchErrors {
		d.grouped.Put(groupKey{CloudErrors, pool, ""}, found)
	}
	found.span(d.now.TimeMs, d.now.TimeMs)
	found.cite(fact)
	found.word = func(i *incident) wording {
		return wording{
			summary: fmt.Sprintf("%d launches for NodePool %s failed", i.cases, pool),
			cause:   "The latest error was: " + failure,
			remedy:  "Put right what the error names: most often the controller's permissions, or the node class's role, subnets or image",
		}
	}
}

// observeForeignLaunch reads the only record of another autoscaler's failed launch: its claim's condition.
func (d *doctor) observeForeignLaunch(l *life, h *state.Host) {
	c := model.FindCondition(h.Claim.GetConditions(), model.ConditionLaunched)
	if !l.foreign || c == nil || c.Status == pb.Truth_TRUTH_TRUE || c.Reason == "" || c.Reason == "AwaitingReconciliation" || l.launchFailure != "" {
		return
	}
	l.launchFailure = c.Reason
	d.launchFailed(l.pool, c.Reason, d.now.Say("Claim %s is not launched: %s", l.claim, c.Reason))
}

// judgeForeignLaunch relies on how Karpenter meets a shortage: it deletes the claim at once, without an instance.
func (d *doctor) judgeForeignLaunch(l *life) {
	if !l.foreign || l.launchedMs != 0 || l.launchFailure != "" || l.goneMs == 0 || l.goneMs > l.born.TimeMs+model.Minute || len(l.demand) == 0 {
		return
	}
	found := d.shortage(l.pool)
	found.cases++
	found.blame(l)
	found.affects(l.demand...)
	found.span(l.born.TimeMs, l.goneMs)
	found.cite(l.birth(), d.now.Say("Claim %s is gone without ever having had an instance, as happens when the cloud has none", l.claim))
}

func (d *doctor) cloudHealth(health *pb.CloudHealth) {
	found := d.outages.Get(health.Operation)
	if health.Error == "" || health.Watch { // See unwatchedKinds.
		d.closeOutage(health.Operation, false)
		return
	}
	if found == nil {
		found = &incident{kind: CloudErrors, subject: health.Operation, startMs: d.now.TimeMs}
		d.outages.Put(health.Operation, found)
	}
	found.cite(d.now.Say("The cloud call %s fails: %s", health.Operation, health.Error))
	found.word = func(i *incident) wording {
		return wording{
			summary: fmt.Sprintf("The cloud call %s failed for %s", health.Operation, describe.Duration(i.lastedMs())),
			cause:   "The latest error was: " + health.Error,
			remedy:  "Check the controller's credentials, its permissions and its route to the cloud's endpoints",
		}
	}
}

func (d *doctor) closeOutage(operation string, ongoing bool) {
	found := d.outages.Get(operation)
	d.outages.Delete(operation)
	if found != nil && d.now.TimeMs >= found.startMs+outageMs {
		found.span(found.startMs, d.now.TimeMs)
		found.ongoing = ongoing
		d.report(found)
	}
}

func (d *doctor) quarantined(q *pb.Quarantine) {
	object := describe.Word(q.GetObject().GetKind()) + " " + q.GetObject().GetName()
	if q.Lifted && !d.grouped.Has(groupKey{Quarantine, "", object}) {
		return // It began before the log does.
	}
	found := d.group(Quarantine, "", object)
	found.span(d.now.TimeMs, d.now.TimeMs)
	if q.Lifted {
		found.cite(d.now.Say("The %s is no longer quarantined", object))
		return
	}
	found.cite(d.now.Say("The %s is quarantined", object))
	// Objects that fail in the same way are alike.
	found.subject = q.Failure
	found.details.Add(object)
	found.word = func(i *incident) wording {
		object := i.details.String()
		if q.Unreadable {
			return wording{
				summary: "The " + object + " could not be read and was left out, which suspends voluntary disruption",
				cause:   "It does not fit the types that karp knows: " + q.Failure,
				remedy:  "Correct or delete the object, and check that the CRDs are those of a version that karp supports",
			}
		}
		return wording{
			summary: "The " + object + " made karp fail and was left out, which suspends voluntary disruption",
			cause:   "This is a bug in karp: " + q.Failure,
			remedy:  "Delete the object, or change it and restart karp. Please report this, with a redacted copy of the log",
		}
	}
}

var flawedKinds = []pb.ObjectKind{
	pb.ObjectKind_OBJECT_KIND_POOL, pb.ObjectKind_OBJECT_KIND_NODE_CLASS, pb.ObjectKind_OBJECT_KIND_OVERLAY, pb.ObjectKind_OBJECT_KIND_BUFFER,
}

type flawKey struct {
	kind, name, field string
}

// findFlaws opens an incident for each mistake that a pool, a class, an overlay or a buffer has, and closes those that are put right.
func (d *doctor) findFlaws() {
	present := map[flawKey]bool{}
	note := func(kind, name string, flaws []*pb.Flaw) {
		for _, flaw := range flaws {
			key := flawKey{kind, name, flaw.Field}
			if present[key] = true; !d.flaws.Has(key) && flaw.Kind != pb.Flaw_KIND_SUSPECT {
				d.flaws.Put(key, d.flawFound(key, flaw))
			}
		}
	}
	for name, pool := range d.s.Pools.All() {
		note("NodePool", name, pool.Flaws)
	}
	for name, class := range d.s.NodeClasses.All() {
		note("EC2NodeClass", name, class.Flaws)
	}
	for name, overlay := range d.s.Overlays.All() {
		note("NodeOverlay", name, overlay.Flaws)
	}
	for name, buffer := range d.s.Buffers.All() {
		note(model.KindBuffer, name, buffer.Flaws)
	}
	for key, found := range d.flaws.All() {
		if !present[key] {
			found.endMs, found.ongoing = d.now.TimeMs, false
			d.flaws.Delete(key)
		}
	}
}

func (d *doctor) flawFound(key flawKey, flaw *pb.Flaw) *incident {
	object := key.kind + " " + key.name
	kind := Kind(phrase.Either(flaw.Kind == pb.Flaw_KIND_DROPPED_KEY, string(DroppedKey), string(UnusableField)))
	found := d.group(kind, phrase.When(key.kind == "NodePool", key.name), object+" "+flaw.Field)
	found.span(d.now.TimeMs, d.now.TimeMs)
	found.ongoing = true
	found.cite(d.now.Say("%s is observed with the %s %q", object, phrase.Either(kind == DroppedKey, "dropped key", "unusable field"), flaw.Field))
	found.word = func(i *incident) wording {
		if kind == UnusableField {
			return wording{
				summary: fmt.Sprintf("karp does not use %s, because its %s is %s", object, flaw.Field, describe.Word(flaw.Kind)),
				cause:   "The field is refused: " + cmp.Or(flaw.Message, "no more was recorded"),
				remedy:  "Correct or remove the field. karp lint finds such fields before they are applied",
			}
		}
		return wording{
			summary:   fmt.Sprintf("The API server dropped the key %q from %s, so it has no effect", flaw.Field, object),
			cause:     "The key is in the manifest as last applied and not in the stored object: the client did not validate" + phrase.With(". karp noted: ", flaw.Message),
			otherLoss: phrase.When(i.nodes > 0, describe.Count(i.nodes, "node")+" launched without it"),
			remedy:    "Correct the key and apply the manifest again. karp lint finds such keys before they are applied",
		}
	}
	return found
}

func (d *doctor) launchedUnderFlaws(l *life, claim *pb.Claim) {
	for key, found := range d.flaws.All() {
		if key.kind == "NodePool" && key.name == claim.Pool || key.kind == "EC2NodeClass" && key.name == claim.NodeClass {
			found.blame(l)
			if found.nodes == 1 {
				found.cite(l.birth())
			}
		}
	}
}

func (d *doctor) finishFaults() {
	for _, found := range d.flaws.All() {
		found.endMs = d.now.TimeMs
	}
	for _, failure := range d.s.Memory.CloudFailures {
		d.closeOutage(failure.Operation, true)
	}
}
