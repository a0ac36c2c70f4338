package workload

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Style is a kind of workload.
type Style string

// The styles. All but OneType and Limit allow the amd64 c, m and r types after generation 2.
const (
	// Services has mixed sizes, zone spread, zone selectors and anti-affinity.
	Services Style = "services"
	// Batch has large pods and no rules.
	Batch Style = "batch"
	// Distinct is like Services, but every pod has its own requests.
	Distinct Style = "distinct"
	// GPU is like Services, with GPU types allowed and one workload in ten using them.
	GPU Style = "gpu"
	// OneType has small pods and allows only m6a.2xlarge.
	OneType Style = "onetype"
	// Limit is like OneType, with a memory limit that leaves most pods out.
	Limit Style = "limit"
)

// Generate returns a workload file. The same arguments give the same bytes.
func Generate(style Style, pods int, seed uint64) ([]byte, error) {
	g := generator{Rand: rand.New(rand.NewPCG(seed, uint64(pods))), style: style, pods: pods}
	g.items = []any{json.RawMessage(NodeClass), pool(style)}
	for _, set := range Agents() {
		g.items = append(g.items, set)
	}
	for left, app := pods, 0; left > 0; app++ {
		left -= g.addApp(fmt.Sprintf("app%d", app), left)
	}
	return json.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": g.items})
}

// Agents returns the four DaemonSets of every generated workload.
func Agents() (sets []*appsv1.DaemonSet) {
	for i, size := range []request{{50, 64, 0}, {100, 64, 0}, {100, 200, 0}, {50, 100, 0}} {
		name := fmt.Sprintf("agent%d", i)
		template := podTemplate(name, size)
		template.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		sets = append(sets, &appsv1.DaemonSet{
			TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "DaemonSet"}, ObjectMeta: named(name),
			Spec: appsv1.DaemonSetSpec{Selector: selector(name), Template: template},
		})
	}
	return sets
}

// NodeClass is the EC2NodeClass of every generated workload.
const NodeClass = `{"apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass", "metadata": {"name": "default"},
	"spec": {"role": "bench", "amiSelectorTerms": [{"alias": "al2023@latest"}],
	"subnetSelectorTerms": [{"tags": {"cluster": "bench"}}], "securityGroupSelectorTerms": [{"tags": {"cluster": "bench"}}]}}`

func pool(style Style) json.RawMessage {
	const general = `{"key": "kubernetes.io/arch", "operator": "In", "values": ["amd64"]},
		{"key": "karpenter.k8s.aws/instance-generation", "operator": "Gt", "values": ["2"]},
		{"key": "karpenter.k8s.aws/instance-category", "operator": "In", "values": [%s]}`
	types, limits := fmt.Sprintf(general, `"c", "m", "r"`), ""
	if style == GPU {
		types = fmt.Sprintf(general, `"c", "m", "r", "g", "p"`)
	}
	if style == OneType || style == Limit {
		types = `{"key": "node.kubernetes.io/instance-type", "operator": "In", "values": ["m6a.2xlarge"]}`
	}
	if style == Limit {
		limits = `"limits": {"memory": "1500Gi"},`
	}
	return fmt.Appendf(nil, `{"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "default"},
		"spec": {%s "template": {"spec": {
		"nodeClassRef": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"},
		"requirements": [%s, {"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["on-demand"]}]}}}}`, limits, types)
}

type generator struct {
	*rand.Rand
	style Style
	pods  int
	items []any
}

type request struct{ milliCPU, memoryMiB, gpus int64 }

func (g *generator) pick(values ...int64) int64 { return values[g.IntN(len(values))] }

// replicas is log-normal: most workloads are small, and a few are very large.
func (g *generator) replicas(median float64) int {
	return max(1, int(median*math.Exp(1.2*g.NormFloat64())))
}

// addApp adds a workload of up to limit pods, and returns how many.
func (g *generator) addApp(name string, limit int) int {
	var size request
	var replicas int
	ruled := false
	switch g.style {
	case Batch:
		cpus := g.pick(1, 2, 2, 3, 4, 7, 14)
		size, replicas = request{cpus * 1000, cpus * g.pick(1500, 3000, 6000, 7000), 0}, g.replicas(50)
	case OneType, Limit:
		size, replicas = request{g.pick(100, 200, 250, 500), g.pick(256, 512, 1024), 0}, g.replicas(100)
	case Services, Distinct, GPU:
		cpu := g.pick(50, 50, 100, 100, 100, 100, 250, 250, 250, 250, 250, 500, 500, 500, 500, 1000, 1000, 1000, 2000, 4000)
		size = request{cpu, max(64, cpu*g.pick(1, 2, 2, 4, 4, 8)*1024/1000), 0}
		replicas, ruled = g.replicas(math.Cbrt(float64(g.pods))/2.2), true
		if g.style == GPU && g.IntN(10) == 0 {
			gpus := g.pick(1, 1, 1, 4)
			size = request{gpus * g.pick(2000, 3000, 7000), gpus * g.pick(8, 12, 28) * 1024, gpus}
		}
	}
	template := podTemplate(name, size)
	replicas = min(replicas, limit)
	if ruled {
		replicas = min(replicas, g.addRules(name, &template.Spec))
	}
	if g.style != Distinct {
		g.items = append(g.items, appsv1.Deployment{
			TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}, ObjectMeta: named(name),
			Spec: appsv1.DeploymentSpec{Replicas: new(int32(replicas)), Selector: selector(name), Template: template},
		})
		return replicas
	}
	for i := range replicas {
		vary := func(amount int64) int64 { return amount * (700 + g.Int64N(700)) / 1000 }
		pod := corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: named(fmt.Sprintf("%s-%d", name, i))}
		pod.Labels, pod.Spec = template.Labels, template.Spec
		pod.Spec.Containers = containers(request{vary(size.milliCPU), vary(size.memoryMiB), 0})
		g.items = append(g.items, pod)
	}
	return replicas
}

// addRules gives about half of the workloads a placement rule, and returns the most replicas that
// are usual with it.
func (g *generator) addRules(app string, spec *corev1.PodSpec) int {
	spread := func(key string, skew int32) {
		spec.TopologySpreadConstraints = append(spec.TopologySpreadConstraints, corev1.TopologySpreadConstraint{
			TopologyKey: key, MaxSkew: skew, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: selector(app),
		})
	}
	switch g.IntN(10) {
	case 0, 1, 2:
		spread(corev1.LabelTopologyZone, 1)
	case 3:
		spread(corev1.LabelTopologyZone, 1)
		spread(corev1.LabelHostname, 3)
	case 4:
		spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: fmt.Sprintf("us-east-1%c", 'a'+g.IntN(3))}
	case 5:
		spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
				{TopologyKey: corev1.LabelHostname, LabelSelector: selector(app)},
			},
		}}
		return 60
	}
	return 2000
}

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceDefault}
}

func selector(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

// Template returns a pod of one container, with the label app.
func Template(app string, milliCPU, memoryMiB, gpus int64) corev1.PodTemplateSpec {
	return podTemplate(app, request{milliCPU, memoryMiB, gpus})
}

func podTemplate(app string, size request) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: selector(app).MatchLabels},
		Spec:       corev1.PodSpec{Containers: containers(size)},
	}
}

func containers(size request) []corev1.Container {
	resources := corev1.ResourceRequirements{Requests: corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(size.milliCPU, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(size.memoryMiB<<20, resource.BinarySI),
	}}
	if size.gpus > 0 {
		gpus := *resource.NewQuantity(size.gpus, resource.DecimalSI)
		resources.Requests["nvidia.com/gpu"], resources.Limits = gpus, corev1.ResourceList{"nvidia.com/gpu": gpus}
	}
	return []corev1.Container{{Name: "main", Image: "example.com/app", Resources: resources}}
}
