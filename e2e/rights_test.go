//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/karp-sh/karp/e2e/internal/harness"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/test/awstest"
	"github.com/karp-sh/karp/replay"
)

const describeStatus = "ec2:DescribeInstanceStatus"

// grant narrows the role to the actions that a file names. The conditions stay those of the standard policy.
func (a *onAWS) grant(path string) {
	text, err := os.ReadFile(path)
	a.Must(err)
	actions := regexp.MustCompile(`\b(ec2|eks|iam|pricing|s3|sqs|ssm):[A-Z]\w+`).FindAllString(string(text), -1)
	a.account.Change(func(w *awstest.World) { w.Granted = actions })
}

func TestAWSTheFirstReleasesRightsStillRunKarp(t *testing.T) { upgradeUnderTheFirstRights(t, "") }

// upgradeUnderTheFirstRights has a program launch two nodes, and today's karp take them on and go through a node's life.
func upgradeUnderTheFirstRights(t *testing.T, program string) {
	const nodes = 2
	a := newOnAWS(t, harness.Dedicated(t, harness.RepoPath("deploy/crds")), shortLease()...)
	a.grant("testdata/first-release-rights/iam-actions.txt")
	a.ApplyFile("testdata/first-release-rights/rbac.yaml")
	a.karp.Args = append(a.karp.Args, "--interruption-queue", a.account.Cluster, "--disable-leader-election=false",
		"--kubeconfig", a.AccountKubeconfig(harness.KarpNamespace, "first-karp"))
	a.bootInstances(t)
	a.Apply(a.nodeClass() + "---" + oneTypePool + "---" + webDeployment(nodes*podsPerNode))
	a.karp.Program = program
	a.karp.Start()
	a.Eventually("the pods run", a.Running(webPods, nodes*podsPerNode))
	a.Eventually("claims, nodes and instances agree", a.fleetOf(nodes, nil))
	a.karp.Stop()
	before, polls := len(a.karp.Output()), a.account.Calls(describeStatus)

	a.karp.Program = ""
	a.karp.Start()
	a.Scale("web", (nodes+1)*podsPerNode)
	a.Eventually("the new pods run", a.Running(webPods, (nodes+1)*podsPerNode))
	a.Eventually("old and new claims are as today's karp keeps them", holds(func() bool {
		return !slices.ContainsFunc(a.Claims(), func(claim api.NodeClaim) bool {
			return claim.Annotations[api.AnnotationTagged] != "true" || !meta.IsStatusConditionTrue(claim.Status.Conditions, model.ConditionConsistent)
		})
	}))
	for _, claim := range a.Claims() {
		if drifted := meta.FindStatusCondition(claim.Status.Conditions, model.ConditionDrifted); drifted != nil {
			t.Errorf("claim %s has drifted: %v", claim.Name, drifted)
		}
	}
	if pool := harness.List[api.NodePool](a.Cluster, harness.Pools)[0]; !meta.IsStatusConditionTrue(pool.Status.Conditions, model.ConditionCloudReachable) {
		t.Errorf("the pool has %v", pool.Status.Conditions)
	}
	warned := a.account.Instances()[0].ID
	a.account.Notify(t, "EC2 Spot Instance Interruption Warning", fmt.Sprintf(`{"instance-id":%q,"instance-action":"terminate"}`, warned))
	a.Eventually("the warned node is replaced", a.fleetOf(nodes+1, func(i *awstest.Instance) bool { return i.ID != warned }))
	a.karp.Stop()

	output := a.karp.Output()[before:]
	if said, asked := strings.Count(output, "grant "+describeStatus), a.account.Calls(describeStatus)-polls; said != 1 || asked != 1 || strings.Contains(output, "cloud call failed") {
		t.Errorf("%d warnings for %d calls, want one of each and no failure:\n%s", said, asked, output)
	}
	for _, denial := range a.account.Denials() {
		if !strings.HasPrefix(denial, describeStatus+":") {
			t.Errorf("denied: %s", denial)
		}
	}
	if summary := harness.RunJSON[replay.Summary](a.Cluster, "karp-replay", "summary", a.karp.LogDir); summary.Removals != 1 || len(a.account.EverLaunched()) != nodes+2 {
		t.Errorf("%d removals and %d launches, want 1 and %d", summary.Removals, len(a.account.EverLaunched()), nodes+2)
	}
}

func TestAWSAnImpairedInstanceIsReplacedUnderTheTemplatesRole(t *testing.T) {
	a := newOnAWS(t, harness.Alongside(t))
	a.grant(harness.RepoPath("deploy/aws/karp.cloudformation.yaml"))
	a.bootInstances(t)
	a.Apply(a.nodeClass() + "---" + oneTypePool + "---" + webDeployment(1) + `---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {maxUnavailable: 0, selector: {}}}`)
	a.karp.Start()
	a.Eventually("the pod runs", a.Running(webPods, 1))
	a.Eventually("it has a node", a.fleetOf(1, nil))
	broken, claim := a.account.Instances()[0].ID, a.Claims()[0].Name

	// A start polls at once, which spares the test a minute.
	a.karp.Stop()
	a.account.SetStatus(broken, awstest.Status{Failing: map[awstest.Check]time.Time{awstest.SystemCheck: time.Now().Add(-2 * time.Minute)}})
	a.karp.Start()
	a.Eventually("another node has taken its place", a.fleetOf(1, func(i *awstest.Instance) bool { return i.ID != broken }))
	a.Eventually("an Event says why", holds(func() bool { return len(a.Events("InstanceUnhealthy")) > 0 }))
	metrics := a.karp.Metrics()
	for _, want := range []string{`karpenter_interruption_instance_status_unhealthy_total{category="SystemStatus"} 1`, `reason="system_status"} 1`} {
		if !strings.Contains(metrics, want) {
			t.Errorf("the metrics lack %s", want)
		}
	}
	a.karp.Stop()
	a.Verify(a.karp.LogDir)
	story := a.Run("karp-replay", "explain", a.karp.LogDir, "claim", claim)
	if t.Log(story.Stdout); !strings.Contains(story.Stdout, "has failed its system status check since") {
		t.Errorf("explain does not name the check: %s", story.Stderr)
	}
}
