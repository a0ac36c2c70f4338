package legacy

import (
	"math"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/manifest/internal/tree"
)

const (
	policyPath = "spec.disruption.consolidationPolicy"
	delayPath  = "spec.disruption.consolidateAfter"
	expiryPath = "spec.template.spec.expireAfter"
)

// Provisioner upgrades a v1alpha5 Provisioner to a NodePool.
func Provisioner(old tree.Field) *Upgrade {
	u, spec := begin(old, api.APIVersion, api.KindNodePool), old.Get("spec")
	for _, key := range []string{"labels", "annotations"} {
		u.carry(spec.Get(key), "spec.template.metadata."+key)
	}
	u.renameAnnotations()
	u.provider(old)
	u.nodeFields(spec)
	u.implyRequirements(spec)
	u.takeKubelet(spec.Get("kubeletConfiguration"))

	expiry := spec.Get("ttlSecondsUntilExpired")
	u.set(tree.String(string(u.ttl(expiry))), expiry, expiryPath)
	u.noteExpiry(expiry)
	u.provisionerConsolidation(spec)
	u.carry(spec.Get("limits", "resources"), "spec.limits")
	u.carry(spec.Get("weight"), "spec.weight")

	u.changef(old.Get("kind"), "v1 replaces drifted nodes, which v1alpha5 did only behind a feature gate, and disrupts at most "+
		"10%% of a pool's nodes at once; spec.disruption.budgets governs both")
	u.changef(old.Get("kind"), "nodes are labelled %s, not karpenter.sh/provisioner-name; pods are protected by %s, not do-not-evict; "+
		"a node that is to go is tainted %s, not cordoned", model.LabelPool, api.AnnotationDoNotDisrupt, model.TaintDisrupted)
	return u
}

func (u *Upgrade) provider(old tree.Field) {
	ref, inline := old.Get("spec", "providerRef"), old.Get("spec", "provider")
	switch {
	case ref.Present() && inline.Present():
		u.fail(inline, "give only one of provider and providerRef")
		u.classRef(ref, ref.Get("name"))
	case inline.Present():
		u.InlineClass = begin(old, api.AWSAPIVersion, api.KindEC2NodeClass)
		u.InlineClass.templateSpec(inline)
		u.classRef(inline, old.Get("metadata", "name"))
		u.changef(inline, "becomes an EC2NodeClass with the pool's name")
	default:
		u.classRef(ref, ref.Get("name"))
	}
}

func (u *Upgrade) classRef(from, name tree.Field) {
	u.set(tree.Map("group", api.AWSGroup, "kind", api.KindEC2NodeClass), from, "spec.template.spec.nodeClassRef")
	u.carry(name, "spec.template.spec.nodeClassRef.name")
}

func (u *Upgrade) renameAnnotations() {
	annotations := u.Root.Get("spec", "template", "metadata", "annotations")
	if old := annotations.Get("karpenter.sh/do-not-consolidate"); old.Present() {
		annotations.Delete("karpenter.sh/do-not-consolidate")
		annotations.Set(old.Node, api.AnnotationDoNotDisrupt)
		old.Path = u.Origin(old.Path)
		u.changef(old, "becomes %s, which also stops the replacement of drifted nodes", api.AnnotationDoNotDisrupt)
	}
}

func (u *Upgrade) nodeFields(from tree.Field) {
	u.set(tree.List(), from.Get("requirements"), "spec.template.spec.requirements")
	for _, key := range []string{"requirements", "taints", "startupTaints"} {
		u.carry(from.Get(key), "spec.template.spec."+key)
	}
	spec := u.Root.Get("spec", "template", "spec")
	for _, taint := range slices.Concat(spec.Get("taints").Items(), spec.Get("startupTaints").Items()) {
		// v1 rejects an empty value, and gives a missing one the same meaning.
		if taint.Get("value").Text() == "" {
			taint.Delete("value")
		}
	}
}

// implyRequirements writes out what v1alpha5's webhook added to a Provisioner that did not say.
func (u *Upgrade) implyRequirements(old tree.Field) {
	stated := map[string]bool{}
	for _, requirement := range old.Get("requirements").Items() {
		stated[model.StableKey(requirement.Get("key").Text())] = true
	}
	for key := range old.Get("labels").Entries() {
		stated[model.StableKey(key)] = true
	}
	list := u.Root.Get("spec", "template", "spec", "requirements").Node
	var added []string
	imply := func(key, operator string, values ...string) {
		requirement, texts := tree.Map("key", key, "operator", operator), tree.List()
		for _, value := range values {
			texts.Content = append(texts.Content, tree.String(value))
		}
		texts.Style = yaml.FlowStyle
		tree.Root(requirement).Set(texts, "values")
		list.Content = append(list.Content, requirement)
		added = append(added, key+" "+operator+" ["+strings.Join(values, ", ")+"]")
	}
	for _, usual := range [][2]string{{model.LabelOS, "linux"}, {model.LabelArch, "amd64"}, {model.LabelCapacityType, "on-demand"}} {
		if !stated[usual[0]] {
			imply(usual[0], "In", usual[1])
		}
	}
	if !stated[model.LabelInstanceType] && !stated[model.LabelFamily] && !stated[model.LabelCategory] && !stated[model.LabelGeneration] {
		imply(model.LabelCategory, "In", "c", "m", "r")
		imply(model.LabelGeneration, "Gt", "2")
	}
	if added != nil {
		u.changef(old.Get("requirements"), "v1 implies no requirements, so those that v1alpha5 implied are written out: %s", strings.Join(added, "; "))
	}
}

// ttl gives a number of seconds as a duration. One that is not set was off.
func (u *Upgrade) ttl(f tree.Field) api.Duration {
	seconds, set := f.Int()
	switch {
	case !set || seconds > math.MaxInt64/int64(time.Second):
		return api.Never
	case seconds < 0:
		u.fail(f, "is negative")
		return api.Never
	default:
		return api.DurationOf(time.Duration(seconds) * time.Second)
	}
}

func (u *Upgrade) provisionerConsolidation(spec tree.Field) {
	enabled, empty := spec.Get("consolidation", "enabled"), spec.Get("ttlSecondsAfterEmpty")
	if enabled.True() {
		if empty.Present() {
			u.fail(empty, "cannot be set together with consolidation.enabled; keep one")
		}
		u.set(tree.String(string(api.WhenEmptyOrUnderutilized)), enabled, policyPath)
		u.set(tree.String("0s"), enabled, delayPath)
		return
	}
	u.set(tree.String(string(api.WhenEmpty)), empty, policyPath)
	u.set(tree.String(string(u.ttl(empty))), empty, delayPath)
	if !empty.Present() {
		u.changef(empty, "is not set, so empty nodes were kept; v1 removes them by default, so consolidateAfter is written as Never")
	}
}

func (u *Upgrade) noteExpiry(old tree.Field) {
	after := u.Root.Get(strings.Split(expiryPath, ".")...).Text()
	switch {
	case after != string(api.Never):
		u.changef(old, "expiry (%s) is forceful in v1: it ignores budgets and starts no replacement first; "+
			"the annotation %s: \"true\" on the pool keeps the old behaviour", after, api.AnnotationGracefulExpiry)
	case !old.Present():
		u.changef(old, "is not set, so nodes never expired; v1's default is 720h, so expireAfter is written as Never")
	}
}

func (u *Upgrade) takeKubelet(old tree.Field) {
	if old.Len() == 0 || old.Node.Kind != yaml.MappingNode {
		return
	}
	u.Kubelet = old
	u.Kubelet.Node = tree.Clone(old.Node)
	if runtime := old.Get("containerRuntime"); runtime.Present() {
		u.Kubelet.Delete("containerRuntime")
		u.changef(runtime, "is gone from v1: nodes run containerd")
	}
	for _, key := range []string{"kubeReserved", "systemReserved"} {
		for name, amount := range u.Kubelet.Get(key).Entries() {
			text := tree.String(amount.Text())
			text.Line = amount.Line
			u.Kubelet.Get(key).Set(text, name)
		}
	}
}

// BetaPool upgrades a v1beta1 NodePool.
func BetaPool(old tree.Field) *Upgrade {
	u, spec := begin(old, api.APIVersion, api.KindNodePool), old.Get("spec")
	template, disruption := spec.Get("template", "spec"), spec.Get("disruption")
	u.carry(spec.Get("template", "metadata"), "spec.template.metadata")
	ref := template.Get("nodeClassRef")
	u.classRef(ref, ref.Get("name"))
	if group := ref.Get("group"); group.Present() {
		u.Problems = append(u.Problems, group.Warning(model.WarningOldAPI, "is a key of v1; v1beta1 has apiVersion here, and needs neither"))
	}
	u.nodeFields(template)
	u.takeKubelet(template.Get("kubelet"))
	if resources := template.Get("resources"); resources.Len() > 0 {
		u.fail(resources, "belongs to a NodeClaim, and a pool may not set it; did you mean spec.limits?")
	}

	expiry := disruption.Get("expireAfter")
	u.set(tree.String("720h"), expiry, expiryPath)
	u.carry(expiry, expiryPath)
	u.noteExpiry(expiry)
	u.betaConsolidation(disruption)
	u.carry(disruption.Get("budgets"), "spec.disruption.budgets")
	u.carry(spec.Get("limits"), "spec.limits")
	u.carry(spec.Get("weight"), "spec.weight")
	u.changef(old.Get("apiVersion"), "a node that is to go is tainted %s, not karpenter.sh/disruption; "+
		"and do-not-evict and do-not-consolidate no longer count, only %s", model.TaintDisrupted, api.AnnotationDoNotDisrupt)
	return u
}

func (u *Upgrade) betaConsolidation(disruption tree.Field) {
	policy, delay := disruption.Get("consolidationPolicy"), disruption.Get("consolidateAfter")
	u.set(tree.String(string(api.WhenEmptyOrUnderutilized)), policy, policyPath)
	u.set(tree.String("0s"), delay, delayPath)
	u.carry(delay, delayPath)
	switch policy.Text() {
	case string(api.WhenEmpty):
		u.carry(policy, policyPath)
		if !delay.Present() {
			u.fail(delay, "is required with the policy WhenEmpty")
		}
	case "WhenUnderutilized", "":
		if delay.Present() && delay.Text() != string(api.Never) {
			u.fail(delay, "v1beta1 allows no delay with the policy WhenUnderutilized; remove it, or move to v1, which allows one")
		}
	default:
		u.fail(policy, "must be WhenEmpty or WhenUnderutilized in v1beta1")
	}
}

// BetaClaim rewrites a v1beta1 NodeClaim as v1, in place. Claims are only read, never converted.
func BetaClaim(claim tree.Field) {
	claim.Get("spec").Delete("kubelet")
	if ref := claim.Get("spec", "nodeClassRef"); ref.Present() && ref.Node.Kind == yaml.MappingNode {
		claim.Set(tree.Map("group", api.AWSGroup, "kind", api.KindEC2NodeClass, "name", ref.Get("name").Text()), "spec", "nodeClassRef")
	}
}
