//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/karp-sh/karp/e2e/internal/harness"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/controller/kube"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/test/awstest"
)

const (
	createTags = "ec2:CreateTags"
	// crowdSize nodes join together.
	crowdSize = 1000
	crowdZone = awstest.Region + "a"
)

func crowdID(n int) string { return fmt.Sprintf("i-%017x", n) }

func forCrowd(do func(id string) error) error {
	var group errgroup.Group
	group.SetLimit(8)
	for n := range crowdSize {
		group.Go(func() error { return do(crowdID(n)) })
	}
	return group.Wait()
}

// launchCrowd starts karp on claims whose instances are booting. There are no pods and no launches, to spare the control plane.
func launchCrowd(t testing.TB) *onAWS {
	t.Helper()
	a := newOnAWS(t, harness.Dedicated(t, harness.RepoPath("deploy/crds")))
	a.karp.Args = append(a.karp.Args, "--interruption-queue", a.account.Cluster)
	a.Apply(a.nodeClass())
	cluster := realCluster(a.Cluster)
	a.Must(forCrowd(func(id string) error {
		a.account.Add(awstest.Instance{ID: id, Type: "m5.large", Zone: crowdZone, Spot: true, Tags: map[string]string{
			"kubernetes.io/cluster/" + a.account.Cluster: "owned", "eks:eks-cluster-name": a.account.Cluster, model.LabelPool: "", model.LabelNodeClass: "default",
		}})
		claim := &api.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: id, Finalizers: []string{api.Finalizer}}}
		claim.Spec.Requirements, claim.Spec.NodeClassRef = []api.Requirement{}, api.NodeClassReference{Group: api.AWSGroup, Kind: api.KindEC2NodeClass, Name: "default"}
		if _, err := cluster.CreateClaim(t.Context(), claim); err != nil {
			return err
		}
		status := fmt.Appendf(nil, `{"status":{"providerID":"aws:///%s/%s"}}`, crowdZone, id)
		_, err := a.Dynamic.Resource(harness.Claims).Patch(t.Context(), id, types.MergePatchType, status, metav1.PatchOptions{}, "status")
		return err
	}))
	// The time-out of registration must not strike on a slow machine.
	a.karp.Args = append(a.karp.Args, "--registration-timeout", "2h", "--initialization-timeout", "2h")
	a.karp.Start()
	return a
}

// countsUpTo waits in steps, so that only a count that stalls fails.
func (a *onAWS) countsUpTo(what string, total int, count func() int) {
	const steps = 5
	for step := 1; step <= steps; step++ {
		n := total * step / steps
		a.Eventually(fmt.Sprint(n, " ", what), holds(func() bool { return count() >= n }))
	}
}

// countClaimsSeen counts the claims that a watch has ever shown to pass a test. Listing so many again and again would be most of the server's work.
func (a *onAWS) countClaimsSeen(t testing.TB, test func(*unstructured.Unstructured) bool) func() int {
	t.Helper()
	client, err := kube.Server{Config: a.Config}.Connect(kube.Options{Agent: "e2e", QPS: 10, Burst: 10})
	a.Must(err)
	var passed sync.Map
	var count atomic.Int64
	seen := func(item any) {
		if object := item.(*unstructured.Unstructured); test(object) {
			if _, known := passed.LoadOrStore(object.GetName(), true); !known {
				count.Add(1)
			}
		}
	}
	informer := cache.NewSharedInformer(client.ListWatch(kube.Claims), &unstructured.Unstructured{}, 0)
	_, err = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: seen, UpdateFunc: func(_, item any) { seen(item) }})
	a.Must(err)
	go informer.RunWithContext(t.Context())
	return func() int { return int(count.Load()) }
}

// joinCrowd has one node join, then all the others, and then the first get a spot warning. It returns how long
// the others took to register, and how long it was from the warning until its node was tainted.
func (a *onAWS) joinCrowd(t testing.TB) (registering, cordoning time.Duration) {
	t.Helper()
	registered := a.countClaimsSeen(t, func(claim *unstructured.Unstructured) bool {
		node, _, _ := unstructured.NestedString(claim.Object, "status", "nodeName")
		return node != ""
	})
	nodes := a.Client.CoreV1().Nodes()
	join := func(id string) error {
		_, err := nodes.Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: id}, Spec: corev1.NodeSpec{
			ProviderID: "aws:///" + crowdZone + "/" + id, Taints: []corev1.Taint{{Key: model.TaintUnregistered, Effect: corev1.TaintEffectNoExecute}},
		}}, metav1.CreateOptions{})
		if apierrors.IsAlreadyExists(err) {
			return nil
		}
		return err
	}
	a.Must(join(crowdID(0)))
	a.Eventually("the first claim is registered", holds(func() bool { return registered() == 1 }))
	began := time.Now()
	a.Must(forCrowd(join))

	warned := time.Now()
	a.account.Notify(t, "EC2 Spot Instance Interruption Warning", fmt.Sprintf(`{"instance-id":%q,"instance-action":"terminate"}`, crowdID(0)))
	a.Eventually("the warned node is tainted", holds(func() bool {
		node, err := nodes.Get(t.Context(), crowdID(0), metav1.GetOptions{})
		return apierrors.IsNotFound(err) || err == nil && slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == model.TaintDisrupted })
	}))
	cordoning = time.Since(warned)
	a.countsUpTo("claims are registered", crowdSize, registered)
	return time.Since(began), cordoning
}

func TestAWSNodesRegisterAndAWarningIsActedOnWhileTaggingHangs(t *testing.T) {
	a := launchCrowd(t)
	release := make(chan struct{})
	a.account.Inject(createTags, awstest.Always, awstest.Hang(release))
	named := func() int {
		return len(slices.DeleteFunc(a.account.Instances(), func(i awstest.Instance) bool { return i.Tags["Name"] != i.ID }))
	}

	a.joinCrowd(t)
	a.Eventually("the warned instance has ended", holds(func() bool { return len(a.account.Instances()) == crowdSize-1 }))
	a.Eventually("tagging hangs", holds(func() bool { return a.account.Calls(createTags) > 0 }))
	if n := named(); n > 0 {
		t.Fatalf("%d instances are tagged already", n)
	}

	// The queue is in memory, so its successor has only the claims to go by.
	a.karp.Kill()
	close(release)
	a.karp.Start()
	a.countsUpTo("claims are marked as tagged", crowdSize-1, a.countClaimsSeen(t, func(claim *unstructured.Unstructured) bool {
		return claim.GetAnnotations()["karpenter.k8s.aws/tagged"] == "true"
	}))
	if n := named(); n != crowdSize-1 {
		t.Errorf("%d instances are named, want %d", n, crowdSize-1)
	}
	a.karp.Stop()
}

// BenchmarkTaggingFaults reports the times with slow and with hanging calls over those with healthy ones.
func BenchmarkTaggingFaults(b *testing.B) {
	var healthy [2]time.Duration
	for _, c := range []struct {
		name  string
		fault awstest.Fault
	}{{"healthy", nil}, {"hanging", awstest.Hang(nil)}, {"slow", awstest.Slow(2 * time.Second)}} {
		b.Run(c.name, func(b *testing.B) {
			a := launchCrowd(b)
			if c.fault != nil {
				a.account.Inject(createTags, awstest.Always, c.fault)
			}
			registering, cordoning := a.joinCrowd(b)
			b.ReportMetric(registering.Seconds(), "register-s")
			b.ReportMetric(cordoning.Seconds(), "warning-s")
			if c.fault == nil {
				healthy = [2]time.Duration{registering, cordoning}
			} else if healthy[0] > 0 {
				b.ReportMetric(float64(registering)/float64(healthy[0]), "register/healthy")
				b.ReportMetric(float64(cordoning)/float64(healthy[1]), "warning/healthy")
			}
		})
	}
}
