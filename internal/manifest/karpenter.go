package manifest

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/manifest/internal/legacy"
	"github.com/karp-sh/karp/internal/manifest/internal/rules"
	"github.com/karp-sh/karp/internal/manifest/internal/strict"
	"github.com/karp-sh/karp/internal/manifest/internal/tree"
)

// poolOrClass reads a NodePool, an EC2NodeClass or one of their forebears.
func (s source) poolOrClass(root tree.Field, kind, apiVersion string) {
	options := strict.Options{Object: true, Advice: adviceFor(kind, apiVersion)}
	upgrade := upgraderOf(kind, apiVersion)
	var hoisted []tree.Problem
	if kind == api.KindNodePool {
		hoisted = hoistLimits(root)
	}
	if upgrade == nil {
		object := &Object{Kind: kind, Value: kindNamed(kind).empty(), File: s.file, Line: root.Line, root: root}
		decoded := strict.Decode(root.Node, object.Value, options)
		s.reportOn(object, decoded, append(hoisted, brokenRules(object)...))
		if role := root.Get("spec", "role"); role.Text() == legacy.RolePlaceholder {
			s.reportUnlessSilenced(root, role.Warning(model.WarningPlaceholder, "is the placeholder that karp convert wrote; put your nodes' IAM role here"))
		}
		s.add(object)
		return
	}
	decoded := strict.Decode(root.Node, legacy.Shape(kind), options)
	decoded.Problems = slices.Concat(decoded.Problems, hoisted, droppedKeys(root, kind, options))
	upgraded := upgrade(root)
	s.addUpgraded(upgraded, apiVersion, decoded)
	if upgraded.InlineClass != nil {
		// Its mistakes of form have been reported with the pool's.
		for _, problem := range decoded.Problems {
			decoded.Meant = append(decoded.Meant, problem.Field)
		}
		s.addUpgraded(upgraded.InlineClass, apiVersion, strict.Result{Meant: decoded.Meant})
	}
}

func upgraderOf(kind, apiVersion string) func(tree.Field) *legacy.Upgrade {
	switch {
	case kind == legacy.KindProvisioner:
		return legacy.Provisioner
	case kind == legacy.KindTemplate:
		return legacy.Template
	case !strings.HasSuffix(apiVersion, "/v1beta1"):
		return nil
	case kind == api.KindNodePool:
		return legacy.BetaPool
	default:
		return legacy.BetaClass
	}
}

// hoistLimits reports and mends v1alpha5's form of limits, which as a map's entry is no unknown key.
func hoistLimits(pool tree.Field) []tree.Problem {
	old := pool.Get("spec", "limits", "resources")
	if !old.Present() || old.Node.Kind != yaml.MappingNode {
		return nil
	}
	pool.Set(old.Node, "spec", "limits")
	return []tree.Problem{old.Problem("is v1alpha5's form; in a NodePool its entries belong directly under spec.limits")}
}

// droppedKeys finds what an old API server dropped. For v1 that is the projection's job.
func droppedKeys(root tree.Field, kind string, options strict.Options) []tree.Problem {
	annotation := root.Get("metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	applied, err := parseOne("", strings.NewReader(annotation.Text()))
	if err != nil {
		return nil
	}
	problems := strict.Decode(applied, legacy.Shape(kind), options).Problems
	for i, problem := range problems {
		problems[i] = tree.Problem{
			Line: annotation.Line, Field: problem.Field, Warning: true, Name: model.WarningDroppedKey,
			Message: "the last-applied annotation shows a key that the API server dropped: " + problem.Message,
		}
	}
	return problems
}

func brokenRules(object *Object) []tree.Problem {
	if object.Kind == api.KindNodePool {
		return rules.Pool(object.root)
	}
	return rules.Class(object.root)
}

func (s source) addUpgraded(upgrade *legacy.Upgrade, apiVersion string, decoded strict.Result) {
	kind := upgrade.Root.Get("kind").Text()
	object := &Object{
		Kind: kind, Value: kindNamed(kind).empty(), File: s.file, Line: upgrade.Root.Line,
		OldAPI: apiVersion, root: upgrade.Root, upgrade: upgrade,
	}
	// What is wrong in form has been found in the old document, under the paths that the user wrote.
	strict.Decode(upgrade.Root.Node, object.Value, strict.Options{Object: true})
	broken := brokenRules(object)
	for i := range broken {
		broken[i].Field = upgrade.Origin(broken[i].Field)
	}
	if upgrade.Kubelet.Present() {
		broken = append(broken, rules.Kubelet(upgrade.Kubelet)...)
	}
	s.reportOn(object, decoded, append(broken, upgrade.Problems...))
	if s.add(object) {
		for _, change := range upgrade.Changes {
			s.set.Changes = append(s.set.Changes, findingOf(s.file, change))
		}
	}
}

func (r *Reader) add(object *Object) bool {
	applyDefaults(object.Value, false)
	isNew := r.register(object)
	if isNew {
		r.keep(object)
	}
	return isNew
}

// moveKubelets gives the kubelet settings of old pools to their classes. Where the pools of a class
// disagree, each that has settings gets a copy of the class.
func (r *Reader) moveKubelets() {
	users := map[string][]*Object{}
	for _, object := range r.set.Objects {
		if object.Kind == api.KindNodePool {
			name := legacy.ClassName(object.root).Text()
			users[name] = append(users[name], object)
		}
	}
	for _, pool := range r.set.Objects {
		kubelet := kubeletOf(pool)
		if kubelet == nil {
			continue
		}
		at, name := pool.upgrade.Kubelet, legacy.ClassName(pool.root).Text()
		class := r.seen[identity{api.KindEC2NodeClass, "", name}].object
		if class == nil {
			r.report(pool.File, at.Warning("", fmt.Sprintf(
				"v1 keeps kubelet settings in the node class, and %q is not in the input, so they are lost; pass its file too", tree.Shorten(name))))
			continue
		}
		own := class.Value.(*api.EC2NodeClass).Spec.Kubelet
		disagree := slices.ContainsFunc(users[name], func(other *Object) bool { return !reflect.DeepEqual(kubeletOf(other), kubelet) })
		note := "moves to the EC2NodeClass " + name
		if disagree || own != nil && !reflect.DeepEqual(own, kubelet) {
			class = r.copyClass(class, pool)
			note = fmt.Sprintf("moves to a new EC2NodeClass, %s, since %s has other kubelet settings or serves pools that do", class.Name(), name)
		}
		class.root.Set(at.Node, "spec", "kubelet")
		class.Value.(*api.EC2NodeClass).Spec.Kubelet = kubelet
		r.set.Changes = append(r.set.Changes, findingOf(pool.File, at.Warning("", note)))
	}
}

func kubeletOf(pool *Object) *api.KubeletConfiguration {
	if pool.upgrade == nil || pool.upgrade.Kubelet.Len() == 0 {
		return nil
	}
	kubelet := new(api.KubeletConfiguration)
	strict.Decode(pool.upgrade.Kubelet.Node, kubelet, strict.Options{})
	return kubelet
}

// copyClass gives a pool a class of its own.
func (r *Reader) copyClass(class, pool *Object) *Object {
	name := class.Name() + "-" + pool.Name()
	for r.seen[identity{api.KindEC2NodeClass, "", name}].object != nil {
		name += "-kubelet"
	}
	own := *class
	own.root = tree.Root(tree.Clone(class.root.Node))
	own.root.Set(tree.Map("name", name), "metadata")
	own.root.Delete("status")
	value := &api.EC2NodeClass{Spec: class.Value.(*api.EC2NodeClass).Spec}
	value.Name = name
	own.Value = value
	r.keep(&own)

	pool.root.Set(tree.String(name), "spec", "template", "spec", "nodeClassRef", "name")
	pool.Value.(*api.NodePool).Spec.Template.Spec.NodeClassRef.Name = name
	return &own
}
