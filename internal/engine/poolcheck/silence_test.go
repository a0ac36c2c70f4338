package poolcheck

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"sigs.k8s.io/yaml"

	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/engine/projection"
	pb "github.com/karp-sh/karp/proto"
)

func TestAPoolInAClusterSilencesOnlyWhatItNames(t *testing.T) {
	now := state.New()
	now.Catalog = catalog.Builtin().Proto()
	review := func(ignored string) *pb.Pool {
		var pool api.NodePool
		if err := yaml.UnmarshalStrict(fmt.Appendf(nil, `{metadata: {name: p, annotations: {karp.sh/ignore-warnings: %q, karp.sh/node-cost: dear}},
  spec: {template: {metadata: {labels: {node.kubernetes.io/arch: amd64}}, spec: {nodeClassRef: {name: c}, requirements: [%s, %s]}}}}`,
			ignored, in(family, "m6g"), in(arch, "amd64")), &pool); err != nil {
			t.Fatal(err)
		}
		return new(Reviewer).Review(projection.Pool(&pool), now).(intake.Observation).Object.GetPool()
	}
	const label, annotation, clash, misspelt = "not a well-known label", "has no effect", "launches nothing", `"unknown-lable"`
	for ignored, want := range map[string][]string{
		"":                             {annotation, label, clash},
		"unknown-label":                {annotation, clash},
		"unknown-lable,bad-annotation": {misspelt, label, clash},
		fmt.Sprint(model.Warnings()):   {clash},
	} {
		pool := review(ignored)
		if !slices.EqualFunc(pool.Flaws, want, func(flaw *pb.Flaw, text string) bool { return strings.Contains(flaw.Message, text) }) {
			t.Errorf("ignoring %q leaves %v, want %q", ignored, pool.Flaws, want)
		}
		if !slices.EqualFunc(pool.Hashes, review("").Hashes, func(a, b *pb.FieldHash) bool { return proto.Equal(a, b) }) {
			t.Errorf("ignoring %q drifts the pool's nodes", ignored)
		}
	}
}

func TestTheManualNamesEveryWarning(t *testing.T) {
	page, err := os.ReadFile("../../../docs/manifests.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, warning := range model.Warnings() {
		if !strings.Contains(string(page), "`"+string(warning)+"`") {
			t.Errorf("docs/manifests.md lacks %s", warning)
		}
	}
}
