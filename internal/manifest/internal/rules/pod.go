package rules

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/manifest/internal/tree"
	"github.com/karp-sh/karp/internal/text/phrase"
)

var taintEffects = []string{"NoSchedule", "PreferNoSchedule", "NoExecute"}

func (c *checker) podSpec(path string, spec *corev1.PodSpec) {
	if len(spec.Containers) == 0 {
		c.failf(at(path+".containers"), "is required")
	}
	for i := range spec.Containers {
		c.container(tree.Index(path+".containers", i), &spec.Containers[i])
	}
	for i := range spec.InitContainers {
		c.container(tree.Index(path+".initContainers", i), &spec.InitContainers[i])
	}
	if spec.Resources != nil {
		c.resources(path+".resources", spec.Resources)
	}
	c.labels(path+".nodeSelector", spec.NodeSelector)
	for i := range spec.Tolerations {
		c.toleration(tree.Index(path+".tolerations", i), &spec.Tolerations[i])
	}
	for i := range spec.TopologySpreadConstraints {
		c.spread(tree.Index(path+".topologySpreadConstraints", i), &spec.TopologySpreadConstraints[i])
	}
	if spec.Affinity != nil {
		c.affinity(path+".affinity", spec.Affinity)
	}
}

func (c *checker) container(path string, container *corev1.Container) {
	c.resources(path+".resources", &container.Resources)
	if container.RestartPolicy != nil {
		c.among(at(path+".restartPolicy"), string(*container.RestartPolicy), "Always", "Never", "OnFailure")
	}
	for i, port := range container.Ports {
		item := tree.Index(path+".ports", i)
		if port.Protocol != "" {
			c.among(at(item+".protocol"), string(port.Protocol), "TCP", "UDP", "SCTP")
		}
		if port.HostPort < 0 || port.HostPort > 65535 {
			c.failf(at(item+".hostPort"), "%d is not a port", port.HostPort)
		}
	}
}

func (c *checker) resources(path string, resources *corev1.ResourceRequirements) {
	before := len(c.problems)
	c.amounts(path+".requests", resources.Requests)
	c.amounts(path+".limits", resources.Limits)
	for name, limit := range resources.Limits {
		if request, both := resources.Requests[name]; both && request.Cmp(limit) > 0 {
			c.failf(at(tree.Join(path+".requests", string(name))), "%s is more than its limit, %s", &request, &limit)
		}
	}
	c.sortFrom(before)
}

func (c *checker) amounts(path string, amounts corev1.ResourceList) {
	// Far above any machine, and low enough that sums in thousandths do not overflow.
	const mostUnits, mostBytes = 1e9, 1e16
	for name, amount := range amounts {
		f := at(tree.Join(path, string(name)))
		c.resourceName(f, string(name))
		bytes := name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
		switch size := amount.AsApproximateFloat64(); {
		case size < 0:
			c.failf(f, "%s is negative", &amount)
		case size > mostBytes || name == corev1.ResourceCPU && size > mostUnits:
			c.failf(f, "%s is past the limit of a quantity", &amount)
		case bytes && size > 0 && size < 1<<16:
			c.warnf(model.WarningTinyAmount, f, "%s is at most %d bytes; did you mean the unit Mi?", &amount, amount.Value())
		}
	}
}

// resourceName checks a name that has no domain. Those with one belong to device plugins.
func (c *checker) resourceName(f tree.Field, name string, more ...string) {
	known := [...]string{model.ResourceCPU, model.ResourceMemory, model.ResourceStorage}
	if slices.Contains(known[:], name) || slices.Contains(more, name) ||
		strings.Contains(name, "/") || strings.HasPrefix(name, corev1.ResourceHugePagesPrefix) {
		return
	}
	hint := phrase.DidYouMean(name, append(known[:], more...))
	switch {
	case strings.HasPrefix(strings.ToLower(name), "gpu"):
		hint = `; did you mean "nvidia.com/gpu"?`
	case name == "mem" || name == "ram":
		hint = `; did you mean "memory"?`
	case name == "storage" || name == "disk":
		hint = `; did you mean "ephemeral-storage"?`
	}
	c.failf(f, "no node has a resource named %q%s", tree.Shorten(name), hint)
}

// sortFrom orders the problems that a walk over a Go map found.
func (c *checker) sortFrom(start int) {
	slices.SortStableFunc(c.problems[start:], func(a, b tree.Problem) int { return cmp.Compare(a.Field, b.Field) })
}

func (c *checker) toleration(path string, toleration *corev1.Toleration) {
	if toleration.Operator != "" {
		c.among(at(path+".operator"), string(toleration.Operator), "Equal", "Exists", "Lt", "Gt")
	}
	if toleration.Effect != "" {
		c.among(at(path+".effect"), string(toleration.Effect), taintEffects...)
	}
	switch exists := toleration.Operator == corev1.TolerationOpExists; {
	case exists && toleration.Value != "":
		c.failf(at(path+".value"), "must be empty with the operator Exists; did you mean Equal?")
	case !exists && toleration.Key == "":
		c.failf(at(path+".key"), "is required unless the operator is Exists")
	}
}

func (c *checker) spread(path string, spread *corev1.TopologySpreadConstraint) {
	if spread.MaxSkew < 1 {
		c.failf(at(path+".maxSkew"), "is required, and must be at least 1")
	}
	if spread.TopologyKey == "" {
		c.failf(at(path+".topologyKey"), "is required")
	}
	c.among(at(path+".whenUnsatisfiable"), string(spread.WhenUnsatisfiable), "DoNotSchedule", "ScheduleAnyway")
	if spread.MinDomains != nil && *spread.MinDomains < 1 {
		c.failf(at(path+".minDomains"), "must be at least 1")
	}
	if spread.NodeAffinityPolicy != nil {
		c.among(at(path+".nodeAffinityPolicy"), string(*spread.NodeAffinityPolicy), "Honor", "Ignore")
	}
	if spread.NodeTaintsPolicy != nil {
		c.among(at(path+".nodeTaintsPolicy"), string(*spread.NodeTaintsPolicy), "Honor", "Ignore")
	}
	if spread.LabelSelector == nil {
		c.warnf(model.WarningSelector, at(path+".labelSelector"), "is missing, so the constraint counts no pods and spreads nothing")
	}
	c.selector(path+".labelSelector", spread.LabelSelector)
}

const (
	requiredKey  = ".requiredDuringSchedulingIgnoredDuringExecution"
	preferredKey = ".preferredDuringSchedulingIgnoredDuringExecution"
)

func (c *checker) affinity(path string, affinity *corev1.Affinity) {
	if nodes := affinity.NodeAffinity; nodes != nil {
		if required := nodes.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
			terms := path + ".nodeAffinity" + requiredKey + ".nodeSelectorTerms"
			if len(required.NodeSelectorTerms) == 0 {
				c.failf(at(terms), "needs at least one term")
			}
			for i := range required.NodeSelectorTerms {
				c.nodeTerm(tree.Index(terms, i), &required.NodeSelectorTerms[i])
			}
		}
		for i, preferred := range nodes.PreferredDuringSchedulingIgnoredDuringExecution {
			item := tree.Index(path+".nodeAffinity"+preferredKey, i)
			c.weight(item, preferred.Weight)
			c.nodeTerm(item+".preference", &preferred.Preference)
		}
	}
	if pods := affinity.PodAffinity; pods != nil {
		c.podTerms(path+".podAffinity", pods.RequiredDuringSchedulingIgnoredDuringExecution, pods.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if pods := affinity.PodAntiAffinity; pods != nil {
		c.podTerms(path+".podAntiAffinity", pods.RequiredDuringSchedulingIgnoredDuringExecution, pods.PreferredDuringSchedulingIgnoredDuringExecution)
	}
}

func (c *checker) weight(path string, weight int32) {
	if weight < 1 || weight > 100 {
		c.failf(at(path+".weight"), "is required, and must be between 1 and 100")
	}
}

func (c *checker) nodeTerm(path string, term *corev1.NodeSelectorTerm) {
	for i, expression := range term.MatchExpressions {
		item := tree.Index(path+".matchExpressions", i)
		c.among(at(item+".operator"), string(expression.Operator), "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
		c.expression(item, expression.Key, string(expression.Operator), expression.Values)
	}
	for i, expression := range term.MatchFields {
		item := tree.Index(path+".matchFields", i)
		c.among(at(item+".key"), expression.Key, model.FieldNodeName)
		c.among(at(item+".operator"), string(expression.Operator), "In", "NotIn")
	}
}

func (c *checker) expression(path, key, operator string, values []string) {
	c.labelKey(at(path+".key"), key)
	switch operator {
	case "In", "NotIn":
		if len(values) == 0 {
			c.failf(at(path+".values"), "the operator %s needs at least one value", operator)
		}
		for i, value := range values {
			c.labelValue(at(tree.Index(path+".values", i)), value)
		}
	case "Exists", "DoesNotExist":
		if len(values) > 0 {
			c.failf(at(path+".values"), "the operator %s takes no values; did you mean In or NotIn?", operator)
		}
	case "Gt", "Lt":
		if _, err := strconv.ParseInt(strings.Join(values, ","), 10, 64); err != nil {
			c.failf(at(path+".values"), "the operator %s needs exactly one value, a whole number", operator)
		}
	}
}

func (c *checker) podTerms(path string, required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) {
	for i := range required {
		c.podTerm(tree.Index(path+requiredKey, i), &required[i])
	}
	for i := range preferred {
		item := tree.Index(path+preferredKey, i)
		c.weight(item, preferred[i].Weight)
		c.podTerm(item+".podAffinityTerm", &preferred[i].PodAffinityTerm)
	}
}

func (c *checker) podTerm(path string, term *corev1.PodAffinityTerm) {
	if term.TopologyKey == "" {
		c.failf(at(path+".topologyKey"), "is required")
	}
	c.selector(path+".labelSelector", term.LabelSelector)
	c.selector(path+".namespaceSelector", term.NamespaceSelector)
}
