package scenario

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/karp-sh/karp/internal/manifest"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
)

// CapacityType is a value of the label karpenter.sh/capacity-type.
type CapacityType string

// The capacity types.
const (
	OnDemand CapacityType = "on-demand"
	Spot     CapacityType = "spot"
	Reserved CapacityType = "reserved"
)

// Notice is a kind of interruption.
type Notice string

// The kinds of interruption.
const (
	SpotWarning     Notice = "spot"
	RebalanceAdvice Notice = "rebalance"
	ScheduledChange Notice = "maintenance"
	Stopping        Notice = "stopping"
	Terminating     Notice = "terminating"
	// These are not sent, but found by polling.
	InstanceImpaired Notice = "instance-impaired"
	SystemImpaired   Notice = "system-impaired"
	Retirement       Notice = "retirement"
)

// Kind gives the notice as the log has it, or UNSPECIFIED for an unknown one.
func (n Notice) Kind() pb.Interruption_Kind {
	return map[Notice]pb.Interruption_Kind{
		"": pb.Interruption_KIND_SPOT_WARNING, SpotWarning: pb.Interruption_KIND_SPOT_WARNING,
		RebalanceAdvice: pb.Interruption_KIND_REBALANCE_ADVICE, ScheduledChange: pb.Interruption_KIND_SCHEDULED_CHANGE,
		Stopping: pb.Interruption_KIND_STOPPING, Terminating: pb.Interruption_KIND_TERMINATING,
		InstanceImpaired: pb.Interruption_KIND_INSTANCE_STATUS, SystemImpaired: pb.Interruption_KIND_SYSTEM_STATUS, Retirement: pb.Interruption_KIND_EVENT_STATUS,
	}[n]
}

// Quantity is an amount of a resource that can be saved as YAML.
type Quantity struct{ resource.Quantity }

// MarshalYAML implements yaml.Marshaler.
func (q Quantity) MarshalYAML() (any, error) { return q.String(), nil }

// Settings holds the text of settings by name.
type Settings map[string]string

// UnmarshalYAML takes `guard: false` as well as `guard: "false"`.
func (s *Settings) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return fmt.Errorf("wants a mapping, such as {guard: false}")
	}
	*s = Settings{}
	for pair := range slices.Chunk(node.Content, 2) {
		name := pair[0].Value
		if _, twice := (*s)[name]; twice || pair[1].Kind != yaml.ScalarNode {
			return fmt.Errorf("%q must be given once, with one value", name)
		}
		(*s)[name] = pair[1].Value
	}
	return nil
}

// Ref names an object as KIND/NAME or KIND/NAMESPACE/NAME, with the kind in any case.
type Ref string

// Target is a Ref taken apart. Its namespace is filled in where the kind has one.
type Target struct {
	Kind, Namespace, Name string
}

// Parse takes a Ref apart.
func (r Ref) Parse() (Target, error) {
	parts := strings.Split(string(r), "/")
	if len(parts) < 2 || len(parts) > 3 || slices.Contains(parts, "") {
		return Target{}, fmt.Errorf("%q is neither KIND/NAME nor KIND/NAMESPACE/NAME", r)
	}
	known := manifest.Kinds()
	names := slices.Sorted(maps.Keys(known))
	i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, parts[0]) })
	if i < 0 {
		return Target{}, fmt.Errorf("the simulator has no kind %q%s", parts[0], phrase.DidYouMean(parts[0], names))
	}
	target := Target{Kind: names[i], Name: parts[len(parts)-1]}
	switch namespaced := known[target.Kind].Namespaced; {
	case len(parts) == 3 && !namespaced:
		return Target{}, fmt.Errorf("a %s has no namespace", target.Kind)
	case len(parts) == 3:
		target.Namespace = parts[1]
	case namespaced:
		target.Namespace = "default"
	}
	return target, nil
}
