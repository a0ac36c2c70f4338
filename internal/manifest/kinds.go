package manifest

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/manifest/internal/legacy"
	"github.com/karp-sh/karp/internal/manifest/internal/tree"
	"github.com/karp-sh/karp/internal/text/phrase"
)

// kind is a kind that matters to karp.
type kind struct {
	name string
	// The first is the one to suggest.
	versions   []string
	namespaced bool
	// Nil for the kinds that only old APIs have.
	empty func() metav1.Object
}

func empty[T any, P interface {
	*T
	metav1.Object
}]() metav1.Object {
	return P(new(T))
}

// kinds holds the watched kinds that people write or dump, and those that only lead to them.
var kinds = append(watchedKinds(), []kind{
	{"Deployment", []string{"apps/v1"}, true, empty[appsv1.Deployment]},
	{"ReplicaSet", []string{"apps/v1"}, true, empty[appsv1.ReplicaSet]},
	{"StatefulSet", []string{"apps/v1"}, true, empty[appsv1.StatefulSet]},
	{"Job", []string{"batch/v1"}, true, empty[batchv1.Job]},
	{"CronJob", []string{"batch/v1", "batch/v1beta1"}, true, empty[batchv1.CronJob]},
	{"PodTemplate", []string{"v1"}, true, empty[corev1.PodTemplate]},
	{"PriorityClass", []string{"scheduling.k8s.io/v1"}, false, empty[schedulingv1.PriorityClass]},
	{"RuntimeClass", []string{"node.k8s.io/v1"}, false, empty[nodev1.RuntimeClass]},
	{legacy.KindProvisioner, []string{legacy.ProvisionerVersion}, false, nil},
	{legacy.KindTemplate, []string{legacy.TemplateVersion}, false, nil},
}...)

func watchedKinds() (watched []kind) {
	olderVersions := map[string][]string{
		"PodDisruptionBudget": {"policy/v1beta1"},
		api.KindNodePool:      {legacy.BetaVersion}, api.KindNodeClaim: {legacy.BetaVersion}, api.KindEC2NodeClass: {legacy.BetaAWSVersion},
	}
	for _, k := range projection.Kinds {
		if k.Origin != projection.Transient {
			versions := append([]string{k.APIVersion()}, olderVersions[k.Name]...)
			watched = append(watched, kind{k.Name, versions, k.Namespaced, func() metav1.Object { return k.New() }})
		}
	}
	return watched
}

// Kind is a kind that a manifest can hold, in the version that a cluster serves today.
type Kind struct {
	APIVersion string
	Namespaced bool
}

// Kinds returns them all, by name.
func Kinds() map[string]Kind {
	current := map[string]Kind{}
	for _, k := range kinds {
		if k.empty != nil {
			current[k.name] = Kind{k.versions[0], k.namespaced}
		}
	}
	return current
}

func kindNamed(name string) *kind {
	for i := range kinds {
		if kinds[i].name == name {
			return &kinds[i]
		}
	}
	return nil
}

func groupOf(apiVersion string) string {
	group, _, versioned := strings.Cut(apiVersion, "/")
	if !versioned {
		return ""
	}
	return group
}

// identify gives the kind of a document, or nil if it is to be passed over, with any doubt about that.
func identify(root tree.Field, name, apiVersion string) (*kind, []tree.Problem) {
	k := kindNamed(name)
	switch {
	case k != nil && apiVersion == k.versions[0]:
		return k, nil
	case k != nil && slices.Contains(k.versions, apiVersion):
		if strings.HasPrefix(apiVersion, "karpenter.") {
			return k, nil
		}
		return k, []tree.Problem{root.Get("apiVersion").Warning(model.WarningOldAPI, "Kubernetes no longer serves "+apiVersion+"; write "+k.versions[0])}
	case k != nil && apiVersion == "":
		return k, []tree.Problem{root.Get("apiVersion").Problem("is required; write " + k.versions[0])}
	case k != nil && !foreign(groupOf(apiVersion), groupOf(k.versions[0])):
		return k, []tree.Problem{root.Get("apiVersion").Problem(
			fmt.Sprintf("%q has no kind %s; write %s", tree.Shorten(apiVersion), name, k.versions[0]))}
	case k != nil:
		return nil, nil
	default:
		return nil, doubtAbout(root.Get("kind"), name, apiVersion)
	}
}

// foreign reports whether a group is another project's, which may use the same name for a kind.
func foreign(group, own string) bool {
	_, mistyped := phrase.Nearest(group, []string{own})
	valid := strings.Contains(group, ".") && len(content.IsDNS1123Subdomain(group)) == 0
	return valid && !mistyped && !strings.HasPrefix(group, "karpenter.")
}

func doubtAbout(field tree.Field, name, apiVersion string) []tree.Problem {
	switch name {
	case "ReplicationController":
		return []tree.Problem{field.Warning(model.WarningUnsupportedKind, "karp makes no pods from a ReplicationController; use a Deployment")}
	case "CSIDriver", "Machine":
		return nil
	}
	if tree.Placeholder(name) != "" {
		return []tree.Problem{field.Problem(tree.Unrendered(tree.Placeholder(name)))}
	}
	var siblings []string
	for _, k := range kinds {
		if group := groupOf(apiVersion); groupOf(k.versions[0]) == group || apiVersion == "" {
			siblings = append(siblings, k.name)
		}
	}
	hint := phrase.DidYouMean(name, siblings)
	switch group := groupOf(apiVersion); {
	case hint != "":
	case len(content.IsDNS1123Label(strings.ToLower(name))) > 0:
		hint = "; a kind is written in plain ASCII letters and digits"
	case group == api.Group || group == api.AWSGroup:
		hint = "; the group " + group + " has " + strings.Join(siblings, ", ")
	default:
		return nil
	}
	return []tree.Problem{field.Problem(fmt.Sprintf("there is no kind %q%s", tree.Shorten(name), hint))}
}
