package poolcheck

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/engine/projection"
	pb "github.com/karp-sh/karp/proto"
)

func observePool(t *testing.T, spec string) intake.Observation {
	t.Helper()
	var pool api.NodePool
	if err := yaml.UnmarshalStrict([]byte("{metadata: {name: p, uid: u}, spec: {"+spec+"}}"), &pool); err != nil {
		t.Fatal(err)
	}
	pool.Spec.Template.Spec.NodeClassRef.Name = "default"
	return projection.Pool(&pool)
}

func defaultSizes(t *testing.T) *pb.ClassSizes {
	t.Helper()
	sizes, err := catalog.Builtin().Sizes(nil)
	if err != nil {
		t.Fatal(err)
	}
	return sizes
}

func requiring(requirements ...string) string {
	return "template: {spec: {requirements: [" + strings.Join(requirements, ", ") + "]}}"
}

func in(key, values string) string {
	return "{key: " + key + ", operator: In, values: [" + values + "]}"
}

func budgets(list string) string { return "disruption: {budgets: [" + list + "]}" }

const (
	family   = "karpenter.k8s.aws/instance-family"
	category = "karpenter.k8s.aws/instance-category"
	arch     = "kubernetes.io/arch"
	capacity = "karpenter.sh/capacity-type"
	itype    = "node.kubernetes.io/instance-type"
	daytime  = "schedule: '0 7 * * *', duration: 20h"
)

func TestCheck(t *testing.T) {
	sizes, onDemand := defaultSizes(t), in(capacity, "on-demand")
	for name, c := range map[string]struct {
		spec string
		// One text for each problem; a fatal one begins with "!".
		want []string
	}{
		"usual":          {requiring(in(category, "c, m, r"), in(arch, "amd64")) + ", limits: {cpu: 100, nvidia.com/gpu: 0}", nil},
		"custom labels":  {requiring(in("example.com/arch", "a"), in("node.kubernetes.io/lifecycle", "spot"), in("zone", "a")), nil},
		"clash":          {requiring(onDemand, in(family, "m6g"), in(category, "m"), in(arch, "amd64")), []string{"!launches nothing: " + family + " In [m6g] and " + arch + " In [amd64];"}},
		"label clashes":  {"template: {metadata: {labels: {team: a}}, spec: {requirements: [" + in("team", "b") + "]}}", []string{"!team In [b] and team In [a]"}},
		"empty range":    {requiring("{key: rank, operator: Gt, values: ['4']}", "{key: rank, operator: Lt, values: ['5']}"), []string{"!rank Gt [4] and rank Lt [5]"}},
		"narrow range":   {requiring("{key: rank, operator: Gt, values: ['4']}", "{key: rank, operator: Lt, values: ['6']}"), nil},
		"value":          {requiring(in(capacity, "spot, ondemand")), []string{`did you mean "on-demand"`}},
		"synonym":        {requiring(in(arch, "x86_64")), []string{`did you mean "amd64"`, "!no instance type meets " + arch}},
		"key":            {requiring(in("topology.kubernetes.io/zones", "a")), []string{`did you mean "topology.kubernetes.io/zone"`}},
		"domain":         {requiring(in("karpenter.io/capacity-type", "spot")), []string{`did you mean "` + capacity}},
		"other's domain": {requiring(in("kubernetes.io/instance-type", "m5.large")), []string{`did you mean "` + itype}},
		"static":         {"replicas: 2, limits: {nodes: 2}, " + requiring(in(itype, "m5.large")) + ", " + budgets("{nodes: '1', reasons: [Drifted]}"), nil},
		"static at zero": {"replicas: 0, limits: {nodes: 0}", nil},
		"static limit":   {"replicas: 2, limits: {nodes: 1}", []string{"stops at 1 node"}},
		"outsize":        {requiring(in("a", strings.Repeat("b, ", 5001))), []string{"too large"}},
		"minValues":      {requiring(onDemand, in(category, "t"), "{key: "+family+", operator: Exists, minValues: 20}"), []string{"asks for 20 values"}},
		"narrow spot":    {requiring(in(capacity, "spot"), in(itype, "m5.large, m5.xlarge")), []string{"allows 2 instance types on spot"}},
		"spot kept":      {requiring(in(itype, "m5.large")) + ", disruption: {consolidationPolicy: WhenEmpty}", nil},
		"small limit":    {requiring(onDemand, in(family, "m5")) + ", limits: {memory: 1000}", []string{"!the smallest that it allows, m5.large"}},
		"zero limit":     {"limits: {nodes: 0}", []string{"is zero"}},
		"no gap":         {budgets("{nodes: '2'}, {nodes: '1', reasons: [Empty, Drifted], " + daytime + "}, {nodes: '0', reasons: [Underutilized], " + daytime + "}"), nil},
		"nightly gap": {budgets("{nodes: '1', reasons: [Empty, Drifted], " + daytime + "}, {nodes: '0', reasons: [Underutilized], " + daytime + "}"),
			[]string{"Monday 03:00 UTC, no budget applies to Empty, Underutilized, Drifted"}},
		"gap by reason":   {budgets("{nodes: '1', reasons: [Drifted]}"), []string{"at all times no budget applies to Empty, Underutilized nodes"}},
		"gap in a year":   {budgets("{nodes: '1', schedule: '0 0 * 1-11 *', duration: 24h}"), []string{"1 December 00:00"}},
		"whole week":      {budgets("{nodes: '1', schedule: '0 9 * * fri', duration: 168h}"), nil},
		"never":           {budgets("{nodes: '0', " + daytime + "}, {nodes: 0%, schedule: '0 3 * * *', duration: 4h}"), []string{"never allow anything"}},
		"overruled":       {budgets("{nodes: '3'}, {nodes: '0', reasons: [Drifted]}, {nodes: '1', reasons: [Drifted], " + daytime + "}"), []string{"the least budget wins"}},
		"impossible date": {budgets("{nodes: '3'}, {nodes: '0', schedule: '0 0 31 2 *', duration: 1h}"), []string{"never put it in force"}},
	} {
		got := Check(observePool(t, c.spec).Object.GetPool(), catalog.Builtin().Proto(), sizes)
		if len(got) != len(c.want) {
			t.Errorf("%s: got %v, want %q", name, got, c.want)
			continue
		}
		for i, want := range c.want {
			if text, fatal := strings.CutPrefix(want, "!"); got[i].Fatal != fatal || !strings.Contains(got[i].Message, text) {
				t.Errorf("%s: got %v, want %q", name, got[i], want)
			}
		}
	}
}

func TestAnEvictionPriceNeedsConsolidation(t *testing.T) {
	for after, want := range map[string]int{"Never": 1, "0s": 0} {
		pool := observePool(t, "disruption: {consolidateAfter: "+after+"}").Object.GetPool()
		pool.EvictionMicros = new(int64(50_000))
		if got := Check(pool, nil, nil); len(got) != want {
			t.Errorf("%s: got %v", after, got)
		}
	}
}

func TestReviewerJudgesAgainWhenTheCatalogComes(t *testing.T) {
	var reviewer Reviewer
	now := state.New()
	review := func(input intake.Input) *pb.Pool {
		pool := reviewer.Review(input, now).(intake.Observation).Object.GetPool()
		now.Pools.Put(pool.Name, pool)
		return pool
	}
	if pool := review(observePool(t, requiring(in(family, "m6g"), in(arch, "amd64")))); len(pool.Flaws) != 0 || reviewer.Stale(now) != nil {
		t.Fatalf("without a catalog: %v", pool.Flaws)
	}
	now.Catalog = catalog.Builtin().Proto()
	stale := reviewer.Stale(now)
	if len(stale) != 1 {
		t.Fatalf("stale: %v", stale)
	}
	if pool := review(stale[0]); len(pool.Flaws) != 1 || pool.Flaws[0].Kind != pb.Flaw_KIND_SUSPECT || reviewer.Stale(now) != nil {
		t.Fatalf("with a catalog: %v", pool.Flaws)
	}

	reviewer.Review(intake.ListBegin{Kind: pb.ObjectKind_OBJECT_KIND_POOL}, now)
	now.NodeClassSizes.Put("default", defaultSizes(t))
	if stale := reviewer.Stale(now); stale != nil {
		t.Errorf("a pool that the listing has not shown was repeated: %v", stale)
	}
}
