// Package legacy rewrites Karpenter's v1alpha5, v1alpha1 and v1beta1 objects as v1, with the old
// API's defaults written out. It moves YAML nodes, so lines and comments stay with their values.
package legacy

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/manifest/internal/tree"
)

// The old APIs.
const (
	ProvisionerVersion = api.Group + "/v1alpha5"
	TemplateVersion    = api.AWSGroup + "/v1alpha1"
	BetaVersion        = api.Group + "/v1beta1"
	BetaAWSVersion     = api.AWSGroup + "/v1beta1"

	KindProvisioner = "Provisioner"
	KindTemplate    = "AWSNodeTemplate"
)

// Upgrade is an old object as v1.
type Upgrade struct {
	// Root is the v1 object.
	Root tree.Field
	// Problems are what the old API rejects, and what cannot be carried over.
	Problems []tree.Problem
	// Changes says where the v1 object behaves otherwise than the old one.
	Changes []tree.Problem
	// Kubelet is a pool's kubelet settings, which v1 keeps in the node class.
	Kubelet tree.Field
	// InlineClass is the node class for a Provisioner's own `provider`.
	InlineClass *Upgrade

	// Pairs of a v1 path and the old one, later ones more particular.
	origins [][2]string
}

// Origin gives the old path for a v1 one.
func (u *Upgrade) Origin(path string) string {
	for i := len(u.origins) - 1; i >= 0; i-- {
		if tree.Within(path, u.origins[i][0]) {
			return u.origins[i][1] + path[len(u.origins[i][0]):]
		}
	}
	return path
}

// begin makes a v1 object with the metadata that a person would have written.
func begin(old tree.Field, apiVersion, kind string) *Upgrade {
	u := &Upgrade{Root: tree.Root(tree.Map("apiVersion", apiVersion, "kind", kind))}
	u.Root.Line, u.Root.Node.Line = old.Line, old.Line
	for _, key := range []string{"name", "generateName", "labels"} {
		u.carry(old.Get("metadata", key), "metadata."+key)
	}
	for key, value := range old.Get("metadata", "annotations").Entries() {
		stamped := strings.HasPrefix(key, "karpenter.") && strings.Contains(key, "-hash")
		if !stamped && key != "kubectl.kubernetes.io/last-applied-configuration" {
			u.Root.Set(value.Node, "metadata", "annotations", key)
		}
	}
	return u
}

// carry copies an old field, if it is there, to a v1 path.
func (u *Upgrade) carry(from tree.Field, to string) {
	if from.Present() {
		u.set(tree.Clone(from.Node), from, to)
	}
}

// set writes a value that stands for an old field.
func (u *Upgrade) set(value *yaml.Node, from tree.Field, to string) {
	keys := strings.Split(to, ".")
	u.Root.Set(value, keys...)
	parent := u.Root.Get(keys[:len(keys)-1]...).Node
	for i := 0; i+1 < len(parent.Content); i += 2 {
		if parent.Content[i+1] == value {
			parent.Content[i].Line = from.Line
		}
	}
	u.origins = append(u.origins, [2]string{to, from.Path})
}

func (u *Upgrade) changef(at tree.Field, format string, args ...any) {
	u.Changes = append(u.Changes, at.Warning("", fmt.Sprintf(format, args...)))
}

func (u *Upgrade) fail(at tree.Field, message string) {
	u.Problems = append(u.Problems, at.Problem(message))
}

// ClassName gives the node class that a v1 pool refers to.
func ClassName(pool tree.Field) tree.Field {
	return pool.Get("spec", "template", "spec", "nodeClassRef", "name")
}

// Renamed gives the key that took the place of a label or annotation of the old APIs, or "".
func Renamed(key string) string {
	switch key {
	case "karpenter.sh/provisioner-name":
		return "karpenter.sh/nodepool"
	case "karpenter.sh/do-not-evict", "karpenter.sh/do-not-consolidate":
		return api.AnnotationDoNotDisrupt
	case "karpenter.sh/disruption":
		return "karpenter.sh/disrupted"
	default:
		return ""
	}
}
