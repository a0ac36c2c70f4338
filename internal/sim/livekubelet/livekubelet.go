// Package livekubelet plays the kubelets of machines that do not exist, on a real API server. It
// registers their Nodes, keeps those alive, and says that their pods run. No container does.
package livekubelet

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/karp-sh/karp/internal/controller/kube"
	pb "github.com/karp-sh/karp/proto"
)

const (
	tick          = 250 * time.Millisecond
	machinePeriod = time.Second
	concurrency   = 16
)

// Machine is a running instance.
type Machine struct {
	// Node is what its kubelet registers, without conditions. It is not changed.
	Node *corev1.Node
	// Joins is when it has booted. Zero means never.
	Joins time.Time
	// StartupTime is how long after joining its claim's start-up taints are lifted.
	StartupTime time.Duration
	// IsStartupAgent, unless it is nil, has them stay until it is true of a pod on the node.
	IsStartupAgent func(*corev1.Pod) bool
	// VolumeLimits, by CSI driver, go into its CSINode.
	VolumeLimits []*pb.Amount
}

// Fate is how a pod's containers run.
type Fate struct {
	// StartsIn counts from the pod's binding.
	StartsIn time.Duration
	// RunsFor is zero if they run for ever.
	RunsFor  time.Duration
	ExitCode int32
}

// Config is the machines to play and the cluster to play them in.
type Config struct {
	// Client must have no request time-out.
	Client *kube.Client
	// Machines lists what runs now.
	Machines func(context.Context) ([]Machine, error)
	// Fate may be nil: every pod then runs for ever.
	Fate   func(*corev1.Pod, *corev1.Node) Fate
	Logger *slog.Logger
}

// fleet derives its work from the cluster on every tick, so another process can take over at any point.
type fleet struct {
	Config
	nodes, pods cache.Store
	// kubelets are by node name. One outlives its machine until its Node and pods are gone.
	kubelets map[string]*kubelet
}

type kubelet struct {
	Machine
	running bool
	// registered is never unset: a real kubelet does not bring back a Node that someone deleted.
	registered bool
	// nodeSeen tells a Node that is gone from one that the cache does not show yet.
	nodeSeen  bool
	untainted bool
	renewed   time.Time
}

// Run plays the kubelets until ctx ends.
func Run(ctx context.Context, config Config) {
	f := &fleet{Config: config, kubelets: map[string]*kubelet{}}
	var nodesSynced, podsSynced cache.InformerSynced
	f.nodes, nodesSynced = f.follow(ctx, "nodes", &corev1.Node{}, fields.Everything())
	f.pods, podsSynced = f.follow(ctx, "pods", &corev1.Pod{}, fields.OneTermNotEqualSelector("spec.nodeName", ""))
	if !cache.WaitForCacheSync(ctx.Done(), nodesSynced, podsSynced) {
		return
	}
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for listed := (time.Time{}); ; {
		if time.Since(listed) >= machinePeriod {
			listed = time.Now()
			f.complain(ctx, f.listMachines(ctx))
		}
		f.complain(ctx, f.play(ctx))
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func (f *fleet) follow(ctx context.Context, resource string, example runtime.Object, selector fields.Selector) (cache.Store, cache.InformerSynced) {
	informer := cache.NewSharedInformer(cache.NewListWatchFromClient(f.Client.Typed.CoreV1().RESTClient(), resource, "", selector), example, 0)
	go informer.RunWithContext(ctx)
	return informer.GetStore(), informer.HasSynced
}

func (f *fleet) complain(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		f.Logger.WarnContext(ctx, "kubelet stand-in", "error", err)
	}
}

func (f *fleet) listMachines(ctx context.Context) error {
	machines, err := f.Machines(ctx)
	if err != nil {
		return fmt.Errorf("listing machines: %w", err)
	}
	for _, k := range f.kubelets {
		k.running = false
	}
	for _, machine := range machines {
		k := f.kubelets[machine.Node.Name]
		if k == nil {
			k = &kubelet{Machine: machine}
			f.kubelets[machine.Node.Name] = k
		}
		k.running = true
	}
	return nil
}

// play does one round, and returns the first failure. Whatever failed is tried again in the next.
func (f *fleet) play(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	podsOn := map[string][]*corev1.Pod{}
	for _, item := range f.pods.List() {
		if pod, ok := item.(*corev1.Pod); ok {
			podsOn[pod.Spec.NodeName] = append(podsOn[pod.Spec.NodeName], pod)
		}
	}
	var work errgroup.Group
	work.SetLimit(concurrency)
	for name, k := range f.kubelets {
		item, _, _ := f.nodes.GetByKey(name)
		node, _ := item.(*corev1.Node)
		if !k.running && node == nil && len(podsOn[name]) == 0 {
			delete(f.kubelets, name)
			continue
		}
		work.Go(func() error { return f.playKubelet(ctx, k, node, podsOn[name]) })
	}
	return work.Wait()
}

func (f *fleet) playKubelet(ctx context.Context, k *kubelet, node *corev1.Node, pods []*corev1.Pod) error {
	switch {
	case node == nil && (k.nodeSeen || !k.running):
		// Kubernetes would get round to these pods in a minute.
		return each(pods, func(pod *corev1.Pod) error { return f.removePod(ctx, pod) })
	case node == nil:
		return ignoreRace(f.register(ctx, k))
	}
	k.registered, k.nodeSeen = true, true
	if !k.running {
		return ignoreRace(f.removeStray(ctx, node))
	}
	if err := ignoreRace(f.keepAlive(ctx, k, node)); err != nil {
		return err
	}
	if err := ignoreRace(f.liftStartupTaints(ctx, k, node, pods)); err != nil {
		return err
	}
	return each(pods, func(pod *corev1.Pod) error { return f.playPod(ctx, pod, node) })
}

func each(pods []*corev1.Pod, do func(*corev1.Pod) error) error {
	for _, pod := range pods {
		if err := ignoreRace(do(pod)); err != nil {
			return err
		}
	}
	return nil
}

// ignoreRace passes over the errors that only show that the cache was behind.
func ignoreRace(err error) error {
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
