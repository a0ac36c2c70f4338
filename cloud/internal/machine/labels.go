package machine

import (
	"strconv"
	"strings"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// The label keys of instance types and zones.
const (
	LabelAcceleratorCount = prefix + "accelerator-count"
	LabelGPUCount         = prefix + "gpu-count"
	LabelGPUMaker         = prefix + "gpu-manufacturer"
	LabelHypervisor       = prefix + "hypervisor"
	LabelMemory           = prefix + "memory"
	LabelSize             = prefix + "size"

	prefix = "karpenter.k8s.aws/instance-"
)

// facts is what a type's labels are read from.
type facts struct {
	Spec
	name, family, size, category, generation string
	// described is false where only the sizes are known, so that an empty field of Spec says nothing.
	described bool
}

type labelRule struct {
	key   string
	value func(*facts) (value string, present bool)
}

// labelRules is sorted by key.
var labelRules = [...]labelRule{
	{LabelAcceleratorCount, func(f *facts) (string, bool) { return positive(f.Accelerators) }},
	{prefix + "accelerator-manufacturer", func(f *facts) (string, bool) { return nonEmpty(f.AcceleratorMaker) }},
	{prefix + "accelerator-name", func(f *facts) (string, bool) { return nonEmpty(f.AcceleratorName) }},
	{prefix + "capability-flex", func(f *facts) (string, bool) {
		return strconv.FormatBool(strings.Contains(f.family, "-flex")), f.described
	}},
	{model.LabelCategory, func(f *facts) (string, bool) { return nonEmpty(f.category) }},
	{model.LabelCPU, func(f *facts) (string, bool) { return positive(f.CPUs) }},
	{prefix + "cpu-manufacturer", func(f *facts) (string, bool) { return nonEmpty(f.CPUMaker) }},
	{prefix + "cpu-sustained-clock-speed-mhz", func(f *facts) (string, bool) { return digits(f.CPUMHz), f.described }},
	{prefix + "ebs-bandwidth", func(f *facts) (string, bool) { return positive(f.EBSMbps) }},
	{prefix + "encryption-in-transit-supported", func(f *facts) (string, bool) {
		return strconv.FormatBool(f.EncryptsTransit), f.described
	}},
	{model.LabelFamily, func(f *facts) (string, bool) { return nonEmpty(f.family) }},
	{model.LabelGeneration, func(f *facts) (string, bool) { return nonEmpty(f.generation) }},
	{LabelGPUCount, func(f *facts) (string, bool) { return digits(f.GPUs), f.GPUs > 0 || f.GPUName != "" }},
	{LabelGPUMaker, func(f *facts) (string, bool) { return nonEmpty(f.GPUMaker) }},
	{prefix + "gpu-memory", func(f *facts) (string, bool) { return positive(f.GPUMemoryMiB) }},
	{prefix + "gpu-name", func(f *facts) (string, bool) { return nonEmpty(f.GPUName) }},
	{LabelHypervisor, func(f *facts) (string, bool) { return f.Hypervisor, f.described }},
	{prefix + "local-nvme", func(f *facts) (string, bool) { return digits(f.LocalGB), f.LocalNVMe }},
	{LabelMemory, func(f *facts) (string, bool) { return positive(f.MemoryMiB) }},
	{prefix + "network-bandwidth", func(f *facts) (string, bool) { return positive(f.NetworkMbps) }},
	{LabelSize, func(f *facts) (string, bool) { return nonEmpty(f.size) }},
	{model.LabelArch, func(f *facts) (string, bool) { return f.Arch, true }},
	{model.LabelOS, func(*facts) (string, bool) { return "linux", true }},
	{model.LabelInstanceType, func(f *facts) (string, bool) { return f.name, true }},
}

func digits(n int64) string            { return strconv.FormatInt(n, 10) }
func positive(n int64) (string, bool)  { return digits(n), n > 0 }
func nonEmpty(s string) (string, bool) { return s, s != "" }

// LabelKeys lists the keys under karpenter.k8s.aws that types carry, sorted.
func LabelKeys() []string {
	var keys []string
	for _, rule := range labelRules {
		if strings.HasPrefix(rule.key, prefix) {
			keys = append(keys, rule.key)
		}
	}
	return keys
}

// Labeller gives types their labels. Equal labels are shared, since most values recur.
type Labeller struct {
	seen [len(labelRules)]map[string]*pb.Label
}

// Labels returns a type's labels.
func (l *Labeller) Labels(t *Type) model.Labels {
	f := factsOf(t)
	labels := make(model.Labels, 0, len(labelRules))
	for i, rule := range &labelRules {
		value, present := rule.value(&f)
		if !present {
			continue
		}
		label := l.seen[i][value]
		if label == nil {
			if l.seen[i] == nil {
				l.seen[i] = map[string]*pb.Label{}
			}
			label = &pb.Label{Key: rule.key, Value: value}
			l.seen[i][value] = label
		}
		labels = append(labels, label)
	}
	// The usual extra label is the region, which sorts last.
	if len(t.Labels) == 0 || t.Labels[0].Key > model.LabelInstanceType {
		return append(labels, t.Labels...)
	}
	return labels.Merge(t.Labels)
}

func factsOf(t *Type) facts {
	f := facts{name: t.Name, described: t.Spec != nil}
	if f.described {
		f.Spec = *t.Spec
	} else {
		f.Spec = Spec{
			Arch:         "amd64",
			CPUs:         ceilDiv(t.Capacity.CPU, 1000),
			MemoryMiB:    t.Capacity.Memory / mebibyte,
			GPUs:         t.Capacity.Get(resourceNvidiaGPU) + t.Capacity.Get(resourceAMDGPU) + t.Capacity.Get(resourceGaudi),
			Accelerators: t.Capacity.Get(resourceNeuron),
		}
	}
	if family, size, ok := strings.Cut(t.Name, "."); ok {
		f.family, f.size = family, size
		f.category, f.generation = splitFamily(family)
	}
	return f
}

// splitFamily reads "c7gn" as c and 7, and "u-6tb1" as u and 1.
func splitFamily(family string) (category, generation string) {
	rest := strings.TrimLeft(family, "abcdefghijklmnopqrstuvwxyz")
	category = family[:len(family)-len(rest)]
	if strings.HasPrefix(rest, "-") {
		_, rest, _ = strings.Cut(rest, "tb")
	}
	generation = rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789"))]
	if category == "" || generation == "" {
		return "", ""
	}
	return category, generation
}
