package lifecycle

import (
	"strings"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/drift"
)

const learnedSizeLifeMs = 60 * model.Day

// learnSmaller lowers a type's allocatable to what this node reports, if that is less.
func (v *visit) learnSmaller() {
	h := v.h
	size := v.S.Size(h.Claim.NodeClass, h.Offering.GetInstanceType())
	if size == nil || v.learned[size] {
		return
	}
	_, lowered := v.S.ClassSize(h.Claim.NodeClass, size)
	_, expected := v.S.DeclaredSize(h.Pool, h.Claim.NodeClass, size)
	reported := model.ResourcesOf(h.Node.Allocatable)
	var reasons []*pb.Reason
	for _, name := range []string{model.ResourceCPU, model.ResourceMemory, model.ResourcePods, model.ResourceStorage} {
		if has := reported.Get(name); has > 0 && has < expected.Get(name) {
			// What an overlay takes off in this pool is no lesson for the class.
			lowered = lowered.With(name, lowered.Get(name)+has-expected.Get(name))
			reasons = append(reasons, &pb.Reason{
				Code: pb.Reason_CODE_SMALLER_THAN_LISTED, Pool: h.Pool, Subject: size.InstanceType, Detail: name, Amount: has, Limit: expected.Get(name),
			})
		}
	}
	if len(reasons) > 0 {
		v.learned[size] = true
		v.Add(&pb.Decision{Reasons: reasons, Kind: &pb.Decision_LearnSize{LearnSize: &pb.LearnSize{
			NodeClass: h.Claim.NodeClass, InstanceType: size.InstanceType, Allocatable: lowered.Proto(), UntilMs: v.NowMs + learnedSizeLifeMs,
		}}})
	}
}

type poolType struct{ pool, instanceType string }

// learnLarger raises a type's allocatable in the host's pool to what all its nodes there report, if that is more.
// A device plugin can change its mind at any time, so this follows each change of a running node.
func (v *visit) learnLarger() {
	h := v.h
	size := v.S.Size(h.Claim.NodeClass, h.Offering.GetInstanceType())
	if size == nil || v.learned[size] || !h.Ready() || h.Pool == "" {
		return
	}
	_, listed := v.S.DeclaredSize(h.Pool, h.Claim.NodeClass, size)
	_, expected := v.S.SizeIn(h.Pool, h.Claim.NodeClass, size)
	if listed.Max(v.typical(h)).Equal(expected) {
		return
	}
	shown := listed.Max(v.shownBy(poolType{h.Pool, size.InstanceType}))
	if shown.Equal(expected) {
		return
	}
	var reasons []*pb.Reason
	for _, has := range shown.Amounts() {
		if least := listed.Get(has.Name); has.Value > least {
			reasons = append(reasons, &pb.Reason{
				Code: pb.Reason_CODE_LARGER_THAN_LISTED, Pool: h.Pool, Subject: size.InstanceType, Detail: has.Name, Amount: has.Value, Limit: least,
			})
		}
	}
	v.learned[size] = true
	v.Add(&pb.Decision{Reasons: reasons, Kind: &pb.Decision_LearnSize{LearnSize: &pb.LearnSize{
		NodeClass: h.Claim.NodeClass, InstanceType: size.InstanceType, Pool: h.Pool, Allocatable: shown.Proto(), UntilMs: v.NowMs + learnedSizeLifeMs,
	}}})
}

// shownBy returns the least of each resource that a pool's running nodes of a type report. Drifted ones are left out.
func (c *cycle) shownBy(key poolType) model.Resources {
	least, known := c.shown[key]
	if known {
		return least
	}
	for _, h := range c.S.Hosts.All() {
		if h.Pool != key.pool || h.Offering.GetInstanceType() != key.instanceType || !h.Initialized() || !h.Ready() || len(drift.Reasons(c.S, h, c.NowMs)) > 0 {
			continue
		}
		has := c.typical(h)
		if !known {
			least, known = has, true
		}
		for _, a := range least.Amounts() {
			least = least.With(a.Name, min(a.Value, has.Get(a.Name)))
		}
	}
	c.shown[key] = least
	return least
}

// typical returns what a running node has that the pool's next of its type can be counted on for. That leaves out what
// an overlay sets, the memory that is there for want of its huge pages, and what came with EFAs that only this claim asked for.
func (c *cycle) typical(h *state.Host) model.Resources {
	has, class := h.Allocatable, h.Claim.NodeClass
	if wantsEFA(h.Claim) && !c.S.NodeClassSizes.Get(class).GetFixedInterfaces() {
		for _, a := range h.Allocatable.Amounts() {
			if a.Name == model.ResourceEFA || strings.HasPrefix(a.Name, model.ResourceHugePagesPrefix) {
				has = has.With(a.Name, 0)
			}
		}
	}
	for _, declared := range c.S.Declarations(h.Pool, class, c.S.Size(class, h.Offering.GetInstanceType())) {
		name := declared.Amount.Name
		if strings.HasPrefix(name, model.ResourceHugePagesPrefix) {
			has.Memory -= max(0, declared.Amount.Value-h.Allocatable.Get(name))
		}
		has = has.With(name, 0)
	}
	return has
}
