// Package check judges a plan by the rules that the workloads use: fit, pool requirements and
// limits, taints, node selectors, spread, and anti-affinity by hostname. It shares no code with
// either planner.
package check

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/karp-sh/karp/bench/internal/workload"
)

// app is the pods that one rule counts: in these workloads, rules select a pod's own label "app".
type app struct{ namespace, name string }

func appOf(pod workload.Pod) app { return app{pod.Namespace, pod.Template.Labels["app"]} }

type checker struct {
	pools    map[string]*workload.Pool
	types    map[string]workload.Type
	zones    map[string]bool
	overhead workload.Amounts
	// unseen holds the pods that the plan has not named yet.
	unseen   map[string]workload.Pod
	bought   map[string]workload.Amounts
	inZone   map[app]map[string]int32
	zoneSkew map[app]int32
	price    float64
}

// Plan returns a fault of the plan, or nil if it has none.
func Plan(w *workload.Workload, plan *workload.Plan, catalog []workload.Type) error {
	pools, err := w.ParsePools()
	if err != nil {
		return err
	}
	c := checker{
		pools: pools, types: map[string]workload.Type{}, zones: map[string]bool{}, overhead: w.Overhead(), unseen: map[string]workload.Pod{},
		bought: map[string]workload.Amounts{}, inZone: map[app]map[string]int32{}, zoneSkew: map[app]int32{},
	}
	for _, t := range catalog {
		c.types[t.Name] = t
		for _, zone := range t.Zones {
			c.zones[zone] = true
		}
	}
	for _, pod := range w.Pods {
		c.unseen[pod.Namespace+"/"+pod.Name] = pod
	}
	for i, node := range plan.Nodes {
		if err := c.node(node); err != nil {
			return fmt.Errorf("node %d (%s): %w", i, node.InstanceType, err)
		}
	}
	for _, left := range plan.Unschedulable {
		if _, err := c.take(left.Pod); err != nil {
			return err
		}
	}
	if len(c.unseen) > 0 {
		return fmt.Errorf("%d pods are neither on a node nor unschedulable", len(c.unseen))
	}
	if math.Abs(c.price-plan.PricePerHour) > 0.001 {
		return fmt.Errorf("the price is given as %.4f, and the nodes cost %.4f", plan.PricePerHour, c.price)
	}
	return errors.Join(c.spread(), c.limits())
}

func (c *checker) take(name string) (workload.Pod, error) {
	pod, found := c.unseen[name]
	if !found {
		return pod, fmt.Errorf("pod %s is unknown, or is named twice", name)
	}
	delete(c.unseen, name)
	return pod, nil
}

func (c *checker) node(node workload.Node) error {
	pool, t := c.pools[node.NodePool], c.types[node.InstanceType]
	if pool == nil || node.CapacityType != "on-demand" || !slices.Contains(t.Zones, node.Zone) {
		return fmt.Errorf("it is not offered on demand in %s by pool %s", node.Zone, node.NodePool)
	}
	nodeLabels := labels.Merge(t.Labels, pool.Spec.Template.Metadata.Labels)
	nodeLabels[corev1.LabelTopologyZone], nodeLabels["karpenter.sh/capacity-type"] = node.Zone, node.CapacityType
	selector, err := pool.Selector(func(string) bool { return true })
	if err != nil {
		return err
	}
	if !selector.Matches(nodeLabels) {
		return errors.New("it is outside its pool's requirements")
	}
	used, onNode := maps.Clone(c.overhead), map[app]int32{}
	for _, name := range node.Pods {
		pod, err := c.take(name)
		if err != nil {
			return err
		}
		used.AddPod(&pod.Template.Spec)
		onNode[appOf(pod)]++
		if err := errors.Join(admits(nodeLabels, pool.Spec.Template.Spec.Taints, &pod.Template.Spec), c.rules(pod, node.Zone, onNode[appOf(pod)])); err != nil {
			return fmt.Errorf("pod %s: %w", name, err)
		}
	}
	for name, amount := range used {
		if amount > t.Allocatable[name] {
			return fmt.Errorf("it holds %.0f %s with room for %.0f", amount, name, t.Allocatable[name])
		}
	}
	if c.bought[node.NodePool] == nil {
		c.bought[node.NodePool] = workload.Amounts{}
	}
	for name, amount := range t.Capacity {
		c.bought[node.NodePool][name] += amount
	}
	c.bought[node.NodePool]["nodes"]++
	c.price += t.OnDemandUSD
	return nil
}

func admits(nodeLabels labels.Set, taints []corev1.Taint, spec *corev1.PodSpec) error {
	if !labels.ValidatedSetSelector(spec.NodeSelector).Matches(nodeLabels) {
		return errors.New("its node selector does not match")
	}
	for _, taint := range taints {
		if !slices.ContainsFunc(spec.Tolerations, func(t corev1.Toleration) bool {
			return (t.Key == "" || t.Key == taint.Key) && (t.Effect == "" || t.Effect == taint.Effect) &&
				(t.Operator == corev1.TolerationOpExists || t.Value == taint.Value)
		}) {
			return fmt.Errorf("it does not tolerate %s", taint.Key)
		}
	}
	return nil
}

var errUnknownRule = errors.New("it has a rule that this checker does not know")

// rules checks the nth pod of its app on a node, and notes its zone.
func (c *checker) rules(pod workload.Pod, zone string, nth int32) error {
	spec, own := &pod.Template.Spec, appOf(pod)
	selectsOwn := func(s *metav1.LabelSelector) bool {
		return s != nil && len(s.MatchExpressions) == 0 && len(s.MatchLabels) == 1 && own.name != "" && s.MatchLabels["app"] == own.name
	}
	for _, spread := range spec.TopologySpreadConstraints {
		switch {
		case spread.WhenUnsatisfiable == corev1.ScheduleAnyway:
		case !selectsOwn(spread.LabelSelector):
			return errUnknownRule
		case spread.TopologyKey == corev1.LabelTopologyZone:
			if c.inZone[own] == nil {
				c.inZone[own], c.zoneSkew[own] = map[string]int32{}, spread.MaxSkew
			}
			c.inZone[own][zone]++
		case spread.TopologyKey != corev1.LabelHostname:
			return errUnknownRule
		case nth > spread.MaxSkew: // A new node starts empty, so the least count is zero.
			return errors.New("it breaks its spread over nodes")
		}
	}
	if spec.Affinity == nil {
		return nil
	}
	if spec.Affinity.NodeAffinity != nil || spec.Affinity.PodAffinity != nil || spec.Affinity.PodAntiAffinity == nil {
		return errUnknownRule
	}
	for _, term := range spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
		if term.TopologyKey != corev1.LabelHostname || !selectsOwn(term.LabelSelector) {
			return errUnknownRule
		}
		if nth > 1 {
			return errors.New("it breaks its anti-affinity")
		}
	}
	return nil
}

func (c *checker) spread() error {
	for own, counts := range c.inZone {
		least, most := int32(math.MaxInt32), int32(0)
		for zone := range c.zones {
			least, most = min(least, counts[zone]), max(most, counts[zone])
		}
		if most-least > c.zoneSkew[own] {
			return fmt.Errorf("%s is skewed over zones: %v", own.name, counts)
		}
	}
	return nil
}

func (c *checker) limits() error {
	for name, pool := range c.pools {
		limits := workload.Amounts{}
		limits.Add(pool.Spec.Limits)
		for resource := range pool.Spec.Limits {
			if c.bought[name][resource] > limits[resource] {
				return fmt.Errorf("pool %s is over its limit of %s", name, resource)
			}
		}
	}
	return nil
}
