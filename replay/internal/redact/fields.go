package redact

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// A rule gives the replacement of one string.
type rule func(a *aliases, text string) string

func named(kind noun) rule { return func(a *aliases, text string) string { return a.name(text, kind) } }

type ruleGroup struct {
	rule   rule
	fields string
}

// fieldsByRule lists every string field of the schema but those that rewriteTogether sees to.
func fieldsByRule() []ruleGroup {
	return []ruleGroup{
		// What the cloud sells, and words that come from karp's own code or the cloud's list of error codes.
		{(*aliases).keep, `Zone.name InstanceType.name ClassSizes.zones Size.instance_type Offering.instance_type Offering.zone
			Shortage.instance_type Shortage.zone Shortage.code Measure.instance_type LearnSize.instance_type Strike.instance_type
			SoldOutZone.zone ConditionUpdate.type ConditionUpdate.reason Epoch.build Epoch.cloud TimeZone.name
			Reservation.instance_type Reservation.zone`},
		{(*aliases).key, `Amount.name Taint.key Toleration.key PodAffinity.topology_key Spread.topology_key Volume.driver StorageClass.driver
			UpdateClaim.remove_labels UpdateNode.remove_labels`},
		{(*aliases).text, `CloudHealth.error Flaw.message HostMemory.last_error LogHealth.error Outcome.error Quarantine.failure SchedulerMessage.message
			KarpenterEvent.message BufferSource.error`},
		{(*aliases).path, `FieldHash.field Flaw.field PodTemplate.unsupported`},
		{(*aliases).owner, `Measure.owner Strike.owner Trial.owner RollHalt.controllers Roll.excused AwaitedPods.controller`},
		{(*aliases).operation, `CloudHealth.operation`},
		{(*aliases).address, `HostPort.ip`},
		{(*aliases).schedule, `Budget.schedule`},
		{(*aliases).warningName, `Flaw.name Pool.ignored_warnings`},
		{(*aliases).warning, `HostMemory.warned`},
		{named(nounValue), `Taint.value Toleration.value Pool.clear_guard Pool.guard_cleared PoolMemory.guard_cleared UpdatePool.guard_cleared
			Pool.resume_roll RollHalt.resume_roll ZoneShift.zone_id`},
		{named("word"), `Condition.type Condition.reason ContainerExit.reason HostPort.protocol Owner.kind KarpenterEvent.reason`},
		{named(nounPool), `Pool.name Claim.pool Instance.pool Measure.pool Launch.pool UpdatePool.pool Warn.pool Strike.pool PoolMemory.pool Departure.pool Reason.pool
			JudgeRoll.pool LearnSize.pool StartMove.returns_to`},
		{named(nounInstance), `Instance.provider_id Interruption.instance_id Node.provider_id Claim.provider_id UpdateClaim.provider_id
			Terminate.provider_id Stray.provider_id`},
		{named("claim"), `Claim.name LaunchStamp.id Instance.launch_id Launch.claims UpdateClaim.claim UpdateNode.claim Admit.claim DeleteClaim.claim
			Evict.claim Terminate.claim Finalize.claim HostRef.claim StartMove.claims StartMove.replacements Keep.claim Wait.claim Warn.claim
			Strike.claim Move.extra_claims Departure.claim Detach.claim`},
		{named("node"), `Node.name Claim.node Pod.node CSINode.name VolumeAttachment.node UpdateClaim.node UpdateNode.node Evict.node Finalize.node HostRef.node`},
		{named("uid"), `Node.uid Claim.uid Pool.uid NodeClass.uid Pod.uid PodRef.uid Quarantine.uid UpdateClaim.uid UpdateNode.uid DeleteClaim.uid
			Finalize.claim_uid Finalize.node_uid UpdatePool.uid Overlay.uid UpdateOverlay.uid Buffer.uid UpdateBuffer.uid`},
		{named("class"), `NodeClass.name ClassSizes.node_class Claim.node_class Pool.node_class Launch.node_class LearnSize.node_class`},
		{named("namespace"), `Namespace.name PodTemplate.namespace PodAffinity.namespaces PodRef.namespace`},
		{named("pod"), `Pod.name PodRef.name`},
		{named("workload"), `Owner.name DaemonSet.name Detach.replica_set Detach.deployment`},
		{named("container"), `ContainerExit.container`},
		{named("pdb"), `PodBudget.name`},
		{named("limits"), `LimitRange.name`},
		{named("pvc"), `VolumeClaim.name PodTemplate.volume_claims`},
		{named("volume"), `Volume.name VolumeClaim.volume VolumeAttachment.volume`},
		{named("attachment"), `VolumeAttachment.name`},
		{named("storage"), `StorageClass.name VolumeClaim.storage_class`},
		{named("ami"), `Image.id Instance.image Claim.image UpdateClaim.image`},
		{named("subnet"), `Instance.subnet NodeClass.subnets`},
		{named("sg"), `Instance.security_groups NodeClass.security_groups`},
		{named("controller"), `Node.cordoned_by Node.tainted_by`},
		{named(nounReservation), `Reservation.id ReservationCount.id Offering.reservation Shortage.reservation HostMemory.sent_to`},
		{named("pg"), `Instance.placement_group Shortage.placement_group`},
		{named("buffer"), `Buffer.name BufferSource.buffer RoomOwner.buffer UpdateBuffer.buffer BufferMemory.buffer Shortfall.buffer`},
		{(*aliases).overlay, `Overlay.name UpdateOverlay.overlay`},
		{named("replica"), `Epoch.replica`},
	}
}

func leave(_ *aliases, text string) string { return text }

// rules is by full field name.
func rules() map[protoreflect.FullName]rule {
	all := map[protoreflect.FullName]rule{}
	add := func(r rule, fields string) {
		for field := range strings.FieldsSeq(fields) {
			all[protoreflect.FullName("karp.v1."+field)] = r
		}
	}
	for _, group := range fieldsByRule() {
		add(group.rule, group.fields)
	}
	add(leave, "Label.key Label.value Requirement.key Requirement.values Reason.subject Reason.detail ObjectRef.name")
	return all
}

// rewriteTogether replaces the fields whose meaning depends on their neighbours.
func (a *aliases) rewriteTogether(m protoreflect.Message) {
	switch m := m.Interface().(type) {
	case *pb.Label:
		m.Key, m.Value = a.key(m.Key), a.value(m.Key, m.Value)
	case *pb.Requirement:
		if m.Operator >= pb.Operator_OPERATOR_GT {
			a.compared[m.Key] = true
		}
		for i, value := range m.Values {
			m.Values[i] = a.value(m.Key, value)
		}
		m.Key = a.key(m.Key)
	case *pb.Reason:
		subject, detail := reasonRules(m.Code)
		m.Subject, m.Detail = subject(a, m.Subject), detail(a, m.Detail)
	case *pb.ObjectRef:
		if m.Kind == pb.ObjectKind_OBJECT_KIND_OVERLAY {
			m.Name = a.overlay(m.Name)
		} else {
			m.Name = a.name(m.Name, nounValue)
		}
	case *pb.CreateClaim:
		if claim := m.GetClaim(); !a.settled && claim != nil && strings.HasPrefix(claim.Name, claim.Pool[:min(len(claim.Pool), maxClaimPrefix)]+"-") {
			a.claimPools[claim.Name] = claim.Pool
		}
	case *pb.PodTemplate:
		hash := model.Labels(m.Labels).Value(model.LabelRevision)
		if name := m.GetOwner().GetName(); !a.settled && strings.HasSuffix(name, "-"+hash) {
			a.revisions[name] = hash
		}
	case *pb.Settings:
		a.knowsDeployments = a.knowsDeployments || m.EvictionMicros > 0 || m.LastReplicaTimeoutMs > 0 || m.RollSoakMs > 0
	case *pb.Pool:
		a.knowsDeployments = a.knowsDeployments || m.GetEvictionMicros() > 0
	case *pb.InstanceType:
		a.keepOffered(m.Labels)
	case *pb.Zone:
		a.keepOffered(m.Labels)
	}
}

// maxClaimPrefix is how much of a pool's name the scheduler puts in a claim's.
const maxClaimPrefix = 54

// keepOffered keeps what the cloud says of its types and zones. A catalog file may add labels of the user's own.
func (a *aliases) keepOffered(labels []*pb.Label) {
	for _, label := range labels {
		if a.publicKeys[label.Key] {
			a.keep(label.Value)
		}
	}
}

// rewrite changes a message in place.
func (a *aliases) rewrite(m protoreflect.Message) (err error) {
	if len(m.GetUnknown()) > 0 {
		return fmt.Errorf("a %s has a field that this build does not know, and so cannot redact: use a newer build", m.Descriptor().Name())
	}
	a.rewriteTogether(m)
	// In the schema's order, which Range does not promise, so that a log always gets the same aliases.
	fields := m.Descriptor().Fields()
	for i := 0; i < fields.Len() && err == nil; i++ {
		field := fields.Get(i)
		switch {
		case !m.Has(field):
		case field.IsList():
			list := m.Mutable(field).List()
			for j := 0; j < list.Len() && err == nil; j++ {
				err = a.rewriteValue(field, list.Get(j), func(v protoreflect.Value) { list.Set(j, v) })
			}
		default:
			err = a.rewriteValue(field, m.Get(field), func(v protoreflect.Value) { m.Set(field, v) })
		}
	}
	return err
}

func (a *aliases) rewriteValue(field protoreflect.FieldDescriptor, v protoreflect.Value, set func(protoreflect.Value)) error {
	switch field.Kind() {
	case protoreflect.MessageKind:
		return a.rewrite(v.Message())
	case protoreflect.StringKind:
		replace := a.rules[field.FullName()]
		if replace == nil {
			return fmt.Errorf("there is no rule for redacting %s", field.FullName())
		}
		set(protoreflect.ValueOfString(replace(a, v.String())))
	case protoreflect.BytesKind:
		set(protoreflect.ValueOfBytes(nil))
	case protoreflect.Fixed64Kind:
		// The schema uses this type for hashes, and for an epoch's ID, which is random and names claims.
		if field.Parent().Name() != "Epoch" {
			set(protoreflect.ValueOfUint64(a.hash(v.Uint())))
		}
	default:
	}
	return nil
}
