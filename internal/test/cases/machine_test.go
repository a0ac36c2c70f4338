package cases

import (
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	pb "github.com/karp-sh/karp/proto"
)

func TestANewAuthorityDriftsNodesAndAnAdoptionDoesNot(t *testing.T) {
	for name, age := range map[string]func(*api.NodeClaim){
		"of this release": func(*api.NodeClaim) {},
		"of the first release": func(c *api.NodeClaim) {
			hashes := c.Annotations[api.AnnotationClassHashes]
			mentions(t, "the hashes", hashes, model.FieldClusterCA)
			c.Annotations[api.AnnotationClassHashes] = regexp.MustCompile(","+model.FieldClusterCA+"=[0-9a-f]+").ReplaceAllString(hashes, "")
		},
		"of Karpenter": func(c *api.NodeClaim) {
			c.Annotations = map[string]string{api.AnnotationClassHash: "1", api.AnnotationClassHashVersion: "v5"}
		},
	} {
		t.Run("a claim "+name, func(t *testing.T) {
			pool := poolText{name: "default", capacityTypes: "on-demand"}
			r := begin(t, compose(t, "duration: 50m\ntimeline: [{at: 20m, rotateCA: true}]"+smallCatalog, pool.String(), app("web", 1, "1").String()))
			r.sim.RunUntil(5 * time.Minute)
			r.sim.Cluster.Claims.Edit(apiserver.Key{Name: only(t, "claims", r.sim.Cluster.Claims.List()).Name}, age)
			_, replacement := r.finish().replacedOnce()
			within(t, "the replacement is ready", replacement.Ready, 20*time.Minute, 30*time.Minute)
			equal(t, "the cause", first(t, "drifts", because(r.decisions, pb.Reason_CODE_CLASS_DRIFT)).reason(pb.Reason_CODE_CLASS_DRIFT).Subject, model.FieldClusterCA)
			r.redactsAlike()
		})
	}
}

func TestAReturningKarpenterFindsTheSameHashOnAClaimAndItsClass(t *testing.T) {
	pool := poolText{name: "default", capacityTypes: "on-demand"}
	r := play(t, compose(t, "duration: 5m"+smallCatalog, pool.String(), app("web", 1, "1").String()))
	claim, class := only(t, "claims", r.Cluster.Claims.List()), only(t, "classes", r.Cluster.NodeClasses.List())
	mentions(t, "the claim's own hashes", claim.Annotations[api.AnnotationClassHashes], model.FieldClusterCA)
	equal(t, "Karpenter's hash on the claim", claim.Annotations[api.AnnotationClassHash], class.Annotations[api.AnnotationClassHash])
}

func TestANodeLaunchedJustBeforeANewAuthorityIsNotBornDrifted(t *testing.T) {
	pool := poolText{name: "default", capacityTypes: "on-demand"}
	r := play(t, compose(t, "duration: 30m\ntimeline: [{at: 2m, rotateCA: true}]"+smallCatalog, pool.String(), app("web", 1, "1").String()))
	_, replacement := r.replacedOnce()
	within(t, "the replacement is ready", replacement.Ready, 2*time.Minute, 12*time.Minute)
}

func TestARealDiskIsAsLargeAsListed(t *testing.T) {
	pool := poolText{name: "default", capacityTypes: "on-demand", requirements: ofTypes("m5.large")}
	r := play(t, compose(t, "duration: 5m", pool.String(), app("web", 1, "1").String()))
	equal(t, "the node's disk", only(t, "nodes", r.Cluster.Nodes.List()).Status.Allocatable.StorageEphemeral().Value(), "18181869946")
	equal(t, "sizes that were learned", len(decided[*pb.Decision_LearnSize](r)), "0")
}

func TestEnclavesAreOnlyForTheClaimsThatAsk(t *testing.T) {
	const types = "\ncatalog: [{name: e2, onDemandUSD: 0.1, allocatable: {cpu: 2, memory: 8Gi, " + model.ResourceEnclaveSlots + ": 4}}]"
	pool := poolText{name: "default", capacityTypes: "on-demand"}
	vault := `{apiVersion: v1, kind: Pod, metadata: {name: vault}, spec: {containers: [{name: c, image: x, resources: {limits: {cpu: 2, ` +
		model.ResourceEnclaveSlots + `: 1}}}]}}`
	r := play(t, compose(t, "duration: 5m"+types, pool.String(), vault, app("web", 1, "2").String()))
	var got []bool
	for _, d := range decided[*pb.Decision_Launch](r) {
		for _, name := range d.GetLaunch().Claims {
			_, asks := r.Cluster.Claims.Named(name).Spec.Resources.Requests[model.ResourceEnclaveSlots]
			if got = append(got, asks); d.GetLaunch().Enclaves != asks {
				t.Errorf("claim %s asks for a slot: %t; its launch: %v", name, asks, d.GetLaunch())
			}
		}
	}
	if !slices.Contains(got, true) || !slices.Contains(got, false) {
		t.Errorf("the claims ask for slots: %v", got)
	}
	r.redactsAlike()
}

func TestAClaimHasTheAnnotationsThatKarpenterReads(t *testing.T) {
	pool := poolText{name: "default", capacityTypes: "on-demand"}
	r := play(t, compose(t, "duration: 5m"+smallCatalog, pool.String(), app("web", 1, "1").String()))
	annotations, profile := only(t, "claims", r.Cluster.Claims.List()).Annotations, r.Cluster.NodeClasses.Named("default").Status.InstanceProfile
	mentions(t, "the class's profile", profile, "profile-")
	equal(t, "the profile", annotations["karpenter.k8s.aws/instance-profile-name"], profile)
	equal(t, "minValues relaxed", annotations["karpenter.sh/nodeclaim-min-values-relaxed"], "false")
}
