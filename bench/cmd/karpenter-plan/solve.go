package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"syscall"
	"time"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	awsoptions "github.com/aws/karpenter-provider-aws/pkg/operator/options"
	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/utils/daemonset"
	nodepoolutils "sigs.k8s.io/karpenter/pkg/utils/nodepool"

	"github.com/karp-sh/karp/bench/internal/workload"
)

type settings struct {
	typesPath string
	workers   int
	timeout   time.Duration
}

// emptyCluster answers every list with nothing, at no cost to Karpenter's time.
type emptyCluster struct{ client.Client }

func (emptyCluster) List(context.Context, client.ObjectList, ...client.ListOption) error { return nil }

type noEvents struct{}

func (noEvents) Publish(...events.Event) {}

// solve does what Karpenter's provisioner does with a batch, with its default options.
func solve(w *workload.Workload, s settings) (*workload.Plan, error) {
	log.SetLogger(logr.Discard())
	ctx := options.ToContext(context.Background(), &options.Options{
		PreferencePolicy: options.PreferencePolicyRespect, MinValuesPolicy: options.MinValuesPolicyStrict,
		IgnoreDRARequests: true, FeatureGates: options.DefaultFeatureGates(),
	})
	ctx = awsoptions.ToContext(ctx, &awsoptions.Options{VMMemoryOverheadPercent: 0.075})
	pools, instanceTypes, err := readPools(ctx, w, s.typesPath)
	if err != nil {
		return nil, err
	}
	pods := pendingPods(w)
	var daemons []*corev1.Pod
	for _, set := range w.DaemonSets {
		daemons = append(daemons, daemonset.PodForDaemonSet(set))
	}

	start, startCPU := time.Now(), cpuTime()
	opts := []scheduling.Options{
		scheduling.DisableReservedCapacityFallback, scheduling.NumConcurrentReconciles(s.workers),
		scheduling.MinValuesPolicy(options.MinValuesPolicyStrict),
	}
	cluster := state.NewCluster(clock.RealClock{}, emptyCluster{}, nil)
	topology, err := scheduling.NewTopology(ctx, emptyCluster{}, cluster, nil, pools, instanceTypes, pods, opts...)
	if err != nil {
		return nil, err
	}
	scheduler := scheduling.NewScheduler(ctx, emptyCluster{}, pools, cluster, nil, topology, instanceTypes, daemons,
		noEvents{}, clock.RealClock{}, nil, nil, opts...)
	solveCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	if s.timeout > 0 {
		go cancelAt(solveCtx, startCPU+s.timeout, cancel)
	}
	// Solve reorders the slice that it is given, and overwrites entries as it retries pods.
	results, err := scheduler.Solve(solveCtx, append([]*corev1.Pod(nil), pods...))
	if err != nil && !errors.Is(err, context.Canceled) {
		return nil, err
	}
	results = results.TruncateInstanceTypes(ctx, scheduling.MaxInstanceTypes)
	took := workload.Timing{WallSeconds: time.Since(start).Seconds(), CPUSeconds: (cpuTime() - startCPU).Seconds()}
	plan := planOf(results, pods)
	plan.Solve = took
	return plan, nil
}

// cancelAt goes by CPU time, so that a busy machine does not cut Karpenter short.
func cancelAt(ctx context.Context, cpu time.Duration, cancel func()) {
	for ctx.Err() == nil && cpuTime() < cpu {
		time.Sleep(250 * time.Millisecond)
	}
	cancel()
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for a bad argument.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// readPools returns the pools by weight, and the instance types of each by its name.
func readPools(ctx context.Context, w *workload.Workload, typesPath string) ([]*karpv1.NodePool, map[string][]*cloudprovider.InstanceType, error) {
	machines, err := readMachines(typesPath)
	if err != nil {
		return nil, nil, err
	}
	byClass, byPool := map[string][]*cloudprovider.InstanceType{}, map[string][]*cloudprovider.InstanceType{}
	for _, data := range w.Classes {
		class := &awsv1.EC2NodeClass{}
		if err := json.Unmarshal(data, class); err != nil {
			return nil, nil, fmt.Errorf("EC2NodeClass: %w", err)
		}
		byClass[class.Name] = resolve(ctx, machines, class)
	}
	var pools []*karpv1.NodePool
	for _, data := range w.Pools {
		pool := &karpv1.NodePool{}
		if err := json.Unmarshal(data, pool); err != nil {
			return nil, nil, fmt.Errorf("NodePool: %w", err)
		}
		ref := pool.Spec.Template.Spec.NodeClassRef
		if ref == nil || byClass[ref.Name] == nil {
			return nil, nil, fmt.Errorf("NodePool %s: its EC2NodeClass is not in the file", pool.Name)
		}
		pools, byPool[pool.Name] = append(pools, pool), byClass[ref.Name]
	}
	nodepoolutils.OrderByWeight(pools)
	return pools, byPool, nil
}

func pendingPods(w *workload.Workload) []*corev1.Pod {
	var pods []*corev1.Pod
	for _, p := range w.Pods {
		template := p.Template.DeepCopy()
		pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
		pod.Namespace, pod.Name, pod.Status.Phase = p.Namespace, p.Name, corev1.PodPending
		// Karpenter breaks ties by UID, so these must be as shuffled as real ones.
		pod.UID = types.UID(fmt.Sprintf("%.16x", sha256.Sum256([]byte(podName(pod)))))
		pods = append(pods, pod)
	}
	return pods
}

func podName(pod *corev1.Pod) string { return pod.Namespace + "/" + pod.Name }

// planOf prices each claim at its cheapest offering, the best that a launch could get.
func planOf(results scheduling.Results, pods []*corev1.Pod) *workload.Plan {
	plan := &workload.Plan{Nodes: []workload.Node{}, Unschedulable: []workload.Unplaced{}}
	placed, reasons := map[types.UID]bool{}, map[types.UID]string{}
	for _, claim := range results.NewNodeClaims {
		node := workload.Node{NodePool: claim.NodePoolName}
		for _, t := range claim.InstanceTypeOptions {
			for _, o := range t.Offerings.Available().Compatible(claim.Requirements) {
				if node.InstanceType == "" || o.Price < node.PricePerHour {
					node.InstanceType, node.Zone, node.CapacityType, node.PricePerHour = t.Name, o.Zone(), o.CapacityType(), o.Price
				}
			}
		}
		for _, pod := range claim.Pods {
			node.Pods, placed[pod.UID] = append(node.Pods, podName(pod)), true
		}
		plan.Nodes = append(plan.Nodes, node)
		plan.PricePerHour += node.PricePerHour
	}
	for pod, err := range results.PodErrors {
		reasons[pod.UID] = err.Error()
	}
	for _, pod := range pods {
		if placed[pod.UID] {
			continue
		}
		reason, tried := reasons[pod.UID]
		if !tried {
			reason = workload.NotReached
		}
		plan.Unschedulable = append(plan.Unschedulable, workload.Unplaced{Pod: podName(pod), Reason: reason})
	}
	return plan
}
