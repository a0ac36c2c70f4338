//go:build e2e && rollback

package e2e

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/karp-sh/karp/e2e/internal/harness"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
)

// `make rollback` builds the first release, and names its program here.
const firstReleaseVariable = "KARP_FIRST_RELEASE"

func firstRelease(t *testing.T) string {
	t.Helper()
	first := os.Getenv(firstReleaseVariable)
	if first == "" {
		t.Fatalf("%s is not set: run `make rollback`", firstReleaseVariable)
	}
	return first
}

func TestAnUpgradeAndARollBackInMidScaleUp(t *testing.T) {
	const wave = 200
	first := firstRelease(t)
	c := harness.Shared(t)
	c.Apply(nodeClass + "---" + oneTypePool + "---" + webDeployment(0))
	created := countClaims(t, c)
	karp := c.NewKarp("karp", interruptible()...)

	programs := []string{first, "", first, ""}
	for i, program := range programs {
		karp.Program = program
		karp.Start()
		c.Eventually("the last scale-up is finished", c.Running(webPods, i*wave))
		c.Eventually("claims, nodes and instances agree", fleetOf(c, i*wave/podsPerNode))
		if i < len(programs)-1 {
			before := len(instances(c))
			c.Scale("web", (i+1)*wave)
			c.Eventually("an instance is launched", func() error {
				if len(instances(c)) == before {
					return errors.New("nothing is launched")
				}
				return nil
			})
		}
		karp.Stop()
		if i < len(programs)-1 && fleetOf(c, (i+1)*wave/podsPerNode)() == nil {
			t.Fatal("the scale-up was over before the change of release")
		}
	}

	summary := oneHistory(t, c, karp)
	want := (len(programs) - 1) * wave / podsPerNode
	if got := int(created.Load()); got != want || summary.Removals > 0 || len(summary.Gaps) > 0 {
		t.Errorf("%d claims were made, want %d; %d removals, and gaps %v", got, want, summary.Removals, summary.Gaps)
	}
	c.Verify(karp.LogDir)
	t.Log("\n" + c.Run("karp-replay", "summary", karp.LogDir).Stdout)
}

func TestAnUpgradeOnAWSDriftsNoNode(t *testing.T) {
	a := newOnAWS(t, harness.Shared(t))
	a.bootInstances(t)
	// The first release launched this pool's nodes with no tenancy label, and hashed no certificate authority.
	pool := strings.Replace(oneTypePool, "[on-demand]}", "[on-demand]}\n        - {key: "+model.LabelTenancy+", operator: NotIn, values: [default]}", 1)
	a.Apply(a.nodeClass() + "---" + pool + "---" + webDeployment(1))
	a.karp.Program = firstRelease(t)
	a.karp.Start()
	a.Eventually("it has a node", a.fleetOf(1, nil))
	a.karp.Stop()
	if old := a.Claims()[0]; old.Labels[model.LabelTenancy] != "" || !strings.Contains(fmt.Sprint(old.Spec.Requirements), model.LabelTenancy) {
		t.Fatalf("the first release's claim has the labels %v, and requires %v", old.Labels, old.Spec.Requirements)
	}

	a.karp.Program = ""
	a.karp.Start()
	// The write that adds the hash would also mark the claim as drifted.
	a.Eventually("the claim has the authority's hash", holds(func() bool {
		return strings.Contains(a.Claims()[0].Annotations[api.AnnotationClassHashes], model.FieldClusterCA)
	}))
	a.karp.Stop()
	if drifted := meta.FindStatusCondition(a.Claims()[0].Status.Conditions, model.ConditionDrifted); drifted != nil || len(a.account.EverLaunched()) != 1 {
		t.Errorf("Drifted: %+v; %d instances were launched", drifted, len(a.account.EverLaunched()))
	}
}

func TestAnUpgradeUnderTheFirstReleasesRightsDriftsNoNode(t *testing.T) {
	upgradeUnderTheFirstRights(t, firstRelease(t))
}

func TestThePluginAsksAReplicaOfTheFirstRelease(t *testing.T) {
	c := harness.Shared(t)
	c.Apply(nodeClass + "---" + oneTypePool + "---" + webDeployment(podsPerNode))
	karp := c.NewKarp("karp-0")
	karp.Program = firstRelease(t)
	karp.Start()
	karp.GivePod()
	admin := plugin{c, t, c.Kubeconfig}
	c.Eventually("all pods run", c.Running(webPods, podsPerNode))
	c.Eventually("top has the node", admin.sees("karp-0", 1))
	admin.says("why node "+c.Pods(webPods)[0].Spec.NodeName, 0, launchedForPods, "replays its decisions exactly")
	admin.says("summary --since 1h", 0, "1 (1 m5.2xlarge)")
	admin.says("state --at 2020-01-01", 2, "holds nothing up to 2020-01-01")
}
