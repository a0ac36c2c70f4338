//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/e2e/internal/harness"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/test/awstest"
)

func TestAWSNodeLifeFromPendingPodToNothing(t *testing.T) {
	a := newOnAWS(t, harness.Alongside(t))
	a.karp.Args = append(a.karp.Args, "--interruption-queue", a.account.Cluster)
	a.bootInstances(t)
	class := strings.Replace(a.nodeClass(), "@latest", "@"+awstest.OldRelease, 1)
	pool := strings.NewReplacer("[on-demand]", "[spot, on-demand]", "    spec:\n", "    metadata: {labels: {team: web}}\n    spec:\n").Replace(oneTypePool)
	a.Apply(class + "---" + pool + "---" + webDeployment(1))
	a.karp.Start()

	a.Eventually("the pod runs", a.Running(webPods, 1))
	a.Eventually("it has a spot node", a.fleetOf(1, func(i *awstest.Instance) bool { return i.Spot }))
	first := a.account.Instances()[0]
	if pod := a.Pods(webPods)[0]; pod.Spec.NodeName != first.ID || !strings.Contains(first.UserData, "team=web") ||
		!strings.Contains(first.UserData, "example.com/network") || !strings.Contains(first.UserData, model.TaintUnregistered) {
		t.Errorf("the pod is on %s, and %s has the user data:\n%s", pod.Spec.NodeName, first.ID, first.UserData)
	}
	a.Eventually("the instance is named after its claim", holds(func() bool {
		return a.account.Instances()[0].Tags["karpenter.sh/nodeclaim"] == a.Claims()[0].Name
	}))

	// Spot runs out, and EC2 takes the instance back.
	a.account.Change(func(w *awstest.World) {
		w.Refusal = func(_, _ string, spot bool) string {
			return map[bool]string{true: "InsufficientInstanceCapacity"}[spot]
		}
	})
	a.account.Notify(t, "EC2 Spot Instance Interruption Warning", fmt.Sprintf(`{"instance-id":%q,"instance-action":"terminate"}`, first.ID))
	a.Eventually("an on-demand node has taken its place", a.fleetOf(1, func(i *awstest.Instance) bool { return !i.Spot }))
	a.Eventually("the pod runs again", a.Running(webPods, 1))
	if fleets, deleted := a.account.Calls(createFleet), a.account.Calls("sqs:DeleteMessage"); fleets != 3 || deleted != 1 {
		t.Errorf("%d fleets, want spot, spot refused and on-demand; %d messages deleted, want 1", fleets, deleted)
	}

	a.Apply(strings.Replace(class, awstest.OldRelease, awstest.NewRelease, 1))
	newImage := awstest.ImageID("amazon-eks-node-al2023-x86_64-standard-" + awstest.KubernetesVersion + "-" + awstest.NewRelease)
	a.Eventually("a node of the new image has taken its place", a.fleetOf(1, func(i *awstest.Instance) bool { return i.Image == newImage }))
	a.Eventually("the pod runs on it", a.Running(webPods, 1))

	a.Scale("web", 0)
	a.Eventually("no claim, node or instance is left", a.fleetOf(0, nil))
	a.Must(a.Dynamic.Resource(harness.Classes).Delete(t.Context(), "default", metav1.DeleteOptions{}))
	a.Eventually("the class is released", holds(func() bool { return len(harness.List[api.EC2NodeClass](a.Cluster, harness.Classes)) == 0 }))
	if templates, profiles, launched := a.account.Templates(), a.account.Profiles(), a.account.EverLaunched(); len(templates)+len(profiles) > 0 || len(launched) != 3 {
		t.Errorf("%d templates and %d profiles are left, and %d instances were launched, want 3", len(templates), len(profiles), len(launched))
	}
	a.karp.Stop()
	a.Verify(a.karp.LogDir)
}

// killAtFleetCall ends karp with SIGKILL while its next CreateFleet is on the wire.
func (a *onAWS) killAtFleetCall(t *testing.T, arrives bool, cause func()) {
	t.Helper()
	var reached atomic.Bool
	killed := make(chan struct{})
	defer close(killed)
	a.account.Inject(createFleet, 1, func(_ *awstest.Call, serve func() awstest.Reply) awstest.Reply {
		if arrives {
			serve()
		}
		reached.Store(true)
		<-killed
		return awstest.Reply{}
	})
	cause()
	a.Eventually("karp calls CreateFleet", holds(reached.Load))
	a.karp.Kill()
}

func TestAWSLaunchesOncePerClaimWhateverGoesWrong(t *testing.T) {
	a := newOnAWS(t, harness.Shared(t))
	created := countClaims(t, a.Cluster)
	a.bootInstances(t)
	// Longer than a restart, so that no search by tag can find an instance in time.
	a.account.Change(func(w *awstest.World) { w.ListingDelay = 8 * time.Second })
	a.Apply(a.nodeClass() + "---" + oneTypePool + "---" + webDeployment(0))
	a.karp.Start()

	nodes := 0
	grow := func() {
		nodes += 2
		a.Scale("web", nodes*podsPerNode)
	}
	launchedOnce := func(after string) {
		t.Helper()
		a.Eventually("every claim has an instance after "+after, holds(func() bool {
			claims := a.Claims()
			return len(claims) == nodes && !slices.ContainsFunc(claims, func(c api.NodeClaim) bool { return c.Status.ProviderID == "" })
		}))
		if launched := len(a.account.EverLaunched()); launched != nodes {
			t.Fatalf("after %s, %d instances were launched for %d claims", after, launched, nodes)
		}
	}

	// The last try is refused, which must not pass for proof that the first did nothing.
	a.account.Inject(createFleet, 1, awstest.Throttle)
	a.account.Inject(createFleet, 3, awstest.LoseReply)
	a.account.Inject(createFleet, 1, awstest.Throttle)
	a.account.Inject("ec2:DescribeInstances", 2, awstest.Throttle)
	grow()
	launchedOnce("throttling and lost replies")

	for _, logLost := range []bool{false, true} {
		for _, arrives := range []bool{false, true} {
			a.killAtFleetCall(t, arrives, grow)
			if logLost {
				a.Verify(a.karp.LogDir)
				a.Must(os.RemoveAll(a.karp.LogDir))
			}
			a.karp.Start()
			launchedOnce(fmt.Sprintf("a kill (call arrived %t, log lost %t)", arrives, logLost))
		}
	}
	a.Eventually("all pods run", a.Running(webPods, nodes*podsPerNode))
	a.Eventually("claims, nodes and instances agree", a.fleetOf(nodes, nil))
	if claims, launched := created.Load(), len(a.account.EverLaunched()); claims != int64(nodes) || launched != nodes {
		t.Errorf("%d claims were made and %d instances launched, want %d of each", claims, launched, nodes)
	}
	a.karp.Stop()
	a.Verify(a.karp.LogDir)
}

func TestAWSFailuresShowAndStopNothingElse(t *testing.T) {
	a := newOnAWS(t, harness.Shared(t))
	a.bootInstances(t)
	a.account.Inject("pricing:GetProducts", awstest.Always, awstest.Fail(http.StatusBadRequest, "AccessDeniedException"))
	a.account.Inject("ec2:DescribeLaunchTemplates", awstest.Always, awstest.Fail(http.StatusForbidden, "UnauthorizedOperation"))
	a.Apply(a.nodeClass() + "---" + oneTypePool + "---" + webDeployment(1))
	a.karp.Start()
	a.Eventually("the pod runs", a.Running(webPods, 1))

	conditions := harness.List[api.EC2NodeClass](a.Cluster, harness.Classes)[0].Status.Conditions
	if c := meta.FindStatusCondition(conditions, "CloudReachable"); c == nil || c.Status != metav1.ConditionFalse || !strings.Contains(c.Message, "UnauthorizedOperation") {
		t.Errorf("the class's conditions do not show the failure: %+v", conditions)
	}
	a.Eventually("an Event shows it", holds(func() bool {
		events, err := a.Client.CoreV1().Events("").List(t.Context(), metav1.ListOptions{})
		return err == nil && strings.Contains(events.String(), "UnauthorizedOperation")
	}))
	if metrics := a.karp.Metrics(); !strings.Contains(metrics, "karpenter_cloudprovider_errors_total{") {
		t.Errorf("no metric counts the failures:\n%s", metrics)
	}
	a.karp.Stop()
	if events := a.Run("karp-replay", "events", a.karp.LogDir).Stdout; !strings.Contains(events, "using the built-in us-east-1 prices") {
		t.Errorf("the log does not announce the built-in prices:\n%s", events)
	}
}

func TestAWSBatchesAThousandLikeClaims(t *testing.T) {
	const claims = 1000
	// Its own control plane, since throwing one away is quicker than emptying it. No node joins.
	a := newOnAWS(t, harness.Dedicated(t, harness.RepoPath("deploy/crds")), "--kube-client-qps", "1000", "--kube-client-burst", "1000")
	a.Apply(a.nodeClass() + "---" + oneTypePool)
	// The pods come first, or the number of calls would follow how fast this machine makes them.
	a.Apply(deployment("big", claims, "7"))
	a.Eventually("all pods are unschedulable", slowly(holds(func() bool { return countPods(a.Cluster, isRefused) == claims })))
	a.karp.Start()
	for _, n := range []int{claims / 2, claims * 3 / 4, claims} {
		a.Eventually(fmt.Sprint(n, " instances run"), holds(func() bool { return len(a.account.Instances()) >= n }))
	}
	// Writing each instance on its claim is thousands of requests more, and is tested above.
	a.karp.Stop()
	calls, launched, made := a.account.Calls(createFleet), len(a.account.EverLaunched()), len(a.Claims())
	t.Logf("%d claims took %d CreateFleet calls", made, calls)
	if calls > 20 || launched != claims || made != claims {
		t.Errorf("%d calls launched %d instances for %d claims", calls, launched, made)
	}
	a.Verify(a.karp.LogDir)
}
