package projection

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/prototext"

	"github.com/karp-sh/karp/internal/api"
	pb "github.com/karp-sh/karp/proto"
)

const plannedClaim = `
	name: "web-1" pool: "web" node_class: "default" finalizer: true
	labels {key: "karpenter.sh/nodepool" value: "web"} labels {key: "team" value: "a"}
	requirements {key: "size" operator: OPERATOR_IN values: ["b", "a"] min_values: 2} requirements {key: "cpu" operator: OPERATOR_GTE values: "4"}
	taints {key: "k" value: "v" effect: TAINT_EFFECT_NO_SCHEDULE} startup_taints {key: "s" effect: TAINT_EFFECT_NO_EXECUTE}
	requests {cpu_millis: 1500 memory_bytes: 1000001 pods: 4 storage_bytes: 1024 extended {name: "nvidia.com/gpu" value: 1}}
	do_not_disrupt: true min_values_relaxed: true
	pool_hashes {field: "spec.a" hash: 18446744073709551615} pool_hashes {field: "spec.b"} class_hashes {field: "spec.c" hash: 7}
	planned {instance_type: "m5.large" zone: "a" capacity_type: CAPACITY_TYPE_SPOT price_micros: 96000}
	reserved {template: 18446744073709551615 count: 3} reserved {template: 2 count: 1}
	launch {id: "web-1" attempt: 2 size: 5 started_ms: 1700000000000} `

func newClaim(t *testing.T, text string) *api.NodeClaim {
	t.Helper()
	planned := &pb.Claim{}
	if err := prototext.Unmarshal([]byte(text), planned); err != nil {
		t.Fatal(err)
	}
	pool := parse[api.NodePool](t, `{metadata: {name: web, uid: u}, spec: {template: {metadata: {annotations: {note: hello, karp.sh/launch: "{}"}}}}}`)
	stored, err := json.Marshal(NewClaim(planned, pool))
	if err != nil {
		t.Fatal(err)
	}
	return parse[api.NodeClaim](t, string(stored))
}

func TestClaimRoundTrips(t *testing.T) {
	for _, want := range []string{
		plannedClaim,
		plannedClaim + `expire_after_ms: 2592000000 grace_period_ms: 0`,
		plannedClaim + `price_overlaid: true`,
		plannedClaim + `capacity_overlaid: true`,
		plannedClaim + `expire_after_ms: 1 grace_period_ms: 3690000`,
		`pool: "web" labels {key: "karpenter.sh/nodepool" value: "web"} finalizer: true`,
	} {
		expect(t, Claim(newClaim(t, want)).Object.GetClaim(), want)
	}
}

func TestNewClaimBelongsToItsPool(t *testing.T) {
	claim := newClaim(t, plannedClaim+"expire_after_ms: 2592000000")
	if owner := claim.OwnerReferences[0]; owner.Kind != "NodePool" || owner.Name != "web" || owner.UID != "u" {
		t.Errorf("owner = %+v", owner)
	}
	if claim.Spec.ExpireAfter != "720h" {
		t.Errorf("expireAfter = %s", claim.Spec.ExpireAfter)
	}
	want := []string{
		api.AnnotationClassHash, api.AnnotationClassHashVersion, api.AnnotationDoNotDisrupt, api.AnnotationMinValuesRelaxed,
		api.AnnotationPoolHash, api.AnnotationPoolHashVersion, "note",
	}
	if diff := cmp.Diff(want, slices.Sorted(maps.Keys(NodeAnnotations(claim)))); diff != "" {
		t.Errorf("the node's annotations (-want +got):\n%s", diff)
	}
}

func TestLaunchIsStoredAndCleared(t *testing.T) {
	claim := &api.NodeClaim{}
	SetLaunch(claim, &pb.LaunchStamp{Id: "a", Attempt: 1}, "request")
	if text := claim.Annotations[api.AnnotationLaunch]; text != `{"id":"a","attempt":1}` {
		t.Errorf("annotation = %s", text)
	}
	if stamp, request := Launch(claim); stamp.GetId() != "a" || request != "request" {
		t.Errorf("read %v and %q", stamp, request)
	}
	if SetLaunch(claim, nil, ""); len(claim.Annotations) > 0 {
		t.Errorf("left %v", claim.Annotations)
	}
}

func TestDamagedAnnotationsCountAsAbsent(t *testing.T) {
	claim := newClaim(t, plannedClaim)
	for key := range claim.Annotations {
		if strings.HasPrefix(key, api.AnnotationPrefix) {
			claim.Annotations[key] = "[{"
		}
	}
	if got := Claim(claim).Object.GetClaim(); got.Launch != nil || got.Planned != nil || got.Reserved != nil || got.PoolHashes != nil {
		t.Errorf("got %v", got)
	}
}

func TestHandingOverDriftsNothing(t *testing.T) {
	claim, pool, class := newClaim(t, plannedClaim), &api.NodePool{}, &api.EC2NodeClass{}
	SetPoolDriftHashes(pool, Claim(claim).Object.GetClaim().PoolHashes)
	SetNodeClassDriftHashes(class)
	for _, version := range []string{
		claim.Annotations[api.AnnotationPoolHashVersion], claim.Annotations[api.AnnotationClassHashVersion],
		pool.Annotations[api.AnnotationPoolHashVersion], class.Annotations[api.AnnotationClassHashVersion],
	} {
		// Karpenter's versions are v1, v2 and so on.
		if !strings.HasPrefix(version, "karp-") {
			t.Errorf("hash version %q could be one of Karpenter's", version)
		}
	}
	if pool.Annotations[api.AnnotationPoolHash] != claim.Annotations[api.AnnotationPoolHash] {
		t.Error("a pool and its claim have different hashes")
	}

	claim.Annotations[api.AnnotationPoolHashVersion], claim.Annotations[api.AnnotationClassHashVersion] = "v3", "v5"
	if got := Claim(claim).Object.GetClaim(); got.PoolHashes != nil || got.ClassHashes != nil {
		t.Errorf("a claim that Karpenter restamped keeps old hashes: %v", got)
	}
}
