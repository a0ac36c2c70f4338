// Package userdata writes what an instance needs to join the cluster, merged with a class's own user
// data. The same input always gives the same bytes. No error quotes the user's text, which may hold secrets,
// and a warning quotes only the names of keys.
package userdata

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// maxBytes is EC2's limit, before base64.
const maxBytes = 16 << 10

// Cluster is what a node must know of the cluster that it joins.
type Cluster struct {
	Name, Endpoint string
	// CA is the certificate authority, in base64.
	CA          string
	ServiceCIDR string
	// DNS is the address of the cluster's DNS service. It is not valid if there is none.
	DNS netip.Addr
}

// IPv6 reports whether the cluster's services have IPv6 addresses.
func (c Cluster) IPv6() bool { return c.DNS.Is6() || strings.Contains(c.ServiceCIDR, ":") }

// Node is one kind of node to write user data for.
type Node struct {
	Cluster Cluster
	Class   *api.EC2NodeClassSpec
	Labels  []*pb.Label
	Taints  []*pb.Taint
	// MaxPods is used unless the class sets its own.
	MaxPods int32
	// ImageName may be empty.
	ImageName string
}

// joining is a Node in the terms that every family uses.
type joining struct {
	cluster Cluster
	own     string
	kubelet api.KubeletConfiguration
	labels  map[string]string
	taints  []corev1.Taint
	raid    bool
	// release is the image's, such as v1.46.0 or latest. It is empty if it is not known.
	release  string
	warnings []string
}

// Render returns a node's user data, not yet in base64. The warnings name what it left out of the class's own.
func Render(node Node) (text string, warnings []string, err error) {
	j, err := newJoining(node)
	if err != nil {
		return "", nil, err
	}
	switch family := node.Class.Family(); family {
	case api.FamilyAL2023:
		text, err = j.forNodeadm()
	case api.FamilyAL2:
		text, err = j.forBootstrapScript()
	case api.FamilyBottlerocket:
		text, err = j.forBottlerocket()
	case api.FamilyWindows2019, api.FamilyWindows2022, api.FamilyWindows2025:
		text, err = j.forWindows()
	case api.FamilyCustom:
		text = j.own
	default:
		err = fmt.Errorf("the AMI family %s is not supported", family)
	}
	if len(text) > maxBytes {
		return "", j.warnings, fmt.Errorf("the user data comes to %d bytes, and EC2 takes %d", len(text), maxBytes)
	}
	return text, j.warnings, err
}

func newJoining(node Node) (*joining, error) {
	j := &joining{
		cluster: node.Cluster,
		own:     node.Class.UserData,
		raid:    node.Class.InstanceStorePolicy == api.RAID0,
		release: releaseOf(node),
		labels:  map[string]string{model.LabelNoTaintSync: "true"},
	}
	if node.Class.Kubelet != nil {
		j.kubelet = *node.Class.Kubelet
	}
	j.kubelet.MaxPods = cmp.Or(j.kubelet.MaxPods, &node.MaxPods)
	if len(j.kubelet.ClusterDNS) == 0 && node.Cluster.DNS.IsValid() {
		j.kubelet.ClusterDNS = []string{node.Cluster.DNS.String()}
	}
	// Quoting protects our own line, but the scripts that it calls paste these values into others.
	for _, label := range node.Labels {
		if !isLabel(label.Key, label.Value) {
			return nil, fmt.Errorf("%.100q=%.100q is not a valid label", label.Key, label.Value)
		}
		if kubeletMaySet(label.Key) {
			j.labels[label.Key] = label.Value
		}
	}
	unregistered := &pb.Taint{Key: model.TaintUnregistered, Effect: pb.TaintEffect_TAINT_EFFECT_NO_EXECUTE}
	for _, t := range append(slices.Clip(node.Taints), unregistered) {
		taint := corev1.Taint{Key: t.Key, Value: t.Value, Effect: effectOf(t.Effect)}
		if !isLabel(t.Key, t.Value) || taint.Effect == "" {
			return nil, fmt.Errorf("%.200q is not a valid taint", taint.ToString())
		}
		// The API server refuses a Node with two taints of one key and effect.
		if !slices.ContainsFunc(j.taints, func(other corev1.Taint) bool { return taint.MatchTaint(&other) }) {
			j.taints = append(j.taints, taint)
		}
	}
	return j, checkKubelet(&j.kubelet)
}

func isLabel(key, value string) bool {
	return len(content.IsLabelKey(key)) == 0 && len(content.IsLabelValue(value)) == 0
}

// kubeletMaySet is false for Kubernetes' own domains, most of which a kubelet refuses to start with.
// karp adds those labels when the node registers.
func kubeletMaySet(key string) bool {
	domain, _, qualified := strings.Cut(key, "/")
	domain = "." + domain
	return !qualified || !strings.HasSuffix(domain, ".kubernetes.io") && !strings.HasSuffix(domain, ".k8s.io")
}

func effectOf(effect pb.TaintEffect) corev1.TaintEffect {
	switch effect {
	case pb.TaintEffect_TAINT_EFFECT_NO_SCHEDULE:
		return corev1.TaintEffectNoSchedule
	case pb.TaintEffect_TAINT_EFFECT_PREFER_NO_SCHEDULE:
		return corev1.TaintEffectPreferNoSchedule
	case pb.TaintEffect_TAINT_EFFECT_NO_EXECUTE:
		return corev1.TaintEffectNoExecute
	default:
		return ""
	}
}

func checkKubelet(k *api.KubeletConfiguration) error {
	for _, address := range k.ClusterDNS {
		if parsed, err := netip.ParseAddr(address); err != nil || parsed.Zone() != "" {
			return fmt.Errorf("kubelet.clusterDNS: %.60q is not an IP address", address)
		}
	}
	isOdd := func(r rune) bool { return !strings.ContainsRune(plainCharacters+"%+", r) }
	for _, settings := range []map[string]string{k.KubeReserved, k.SystemReserved, k.EvictionHard, k.EvictionSoft, gracePeriods(k)} {
		for _, key := range slices.Sorted(maps.Keys(settings)) {
			if strings.ContainsFunc(key+settings[key], isOdd) {
				return fmt.Errorf("kubelet: %.60q: %.60q is not a valid setting", key, settings[key])
			}
		}
	}
	return nil
}

const plainCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-."

func gracePeriods(k *api.KubeletConfiguration) map[string]string {
	periods := map[string]string{}
	for signal, period := range k.EvictionSoftGracePeriod {
		periods[signal] = string(period)
	}
	return periods
}

// pairs writes a map as the kubelet's flags take it: k=v,k=v.
func pairs(settings map[string]string, separator string) string {
	var items []string
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		items = append(items, key+separator+settings[key])
	}
	return strings.Join(items, ",")
}
