package advise

import (
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/sim/scenario"
	"github.com/karp-sh/karp/internal/text/phrase"
)

// Patch is a JSON merge patch of one object, or a value of karp's chart. The simulation applies the very same.
type Patch struct {
	Kind       string          `json:"kind,omitempty"`
	Namespace  string          `json:"namespace,omitempty"`
	Name       string          `json:"name,omitempty"`
	MergePatch json.RawMessage `json:"mergePatch,omitempty"`
	// HelmKey is a path such as settings.evictionPrice.
	HelmKey   string `json:"helmKey,omitempty"`
	HelmValue string `json:"helmValue,omitempty"`
	// Command applies it, from a POSIX shell.
	Command string `json:"command"`

	// setting is karp's own name for HelmKey.
	setting string
}

// poolFields are the fields of a NodePool that advice changes.
type poolFields struct {
	Metadata struct {
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata,omitzero"`
	Spec struct {
		Disruption api.Disruption      `json:"disruption,omitzero"`
		Limits     corev1.ResourceList `json:"limits,omitempty"`
		Template   struct {
			Spec struct {
				Requirements []api.Requirement `json:"requirements"`
			} `json:"spec"`
		} `json:"template,omitzero"`
	} `json:"spec,omitzero"`
}

func (f poolFields) patch(pool string) Patch {
	body, err := json.Marshal(f)
	if err != nil {
		panic(err) // They are all strings and numbers.
	}
	return objectPatch(api.KindNodePool, "nodepool", pool, body)
}

func podBudgetPatch(qualifiedName string) Patch {
	return objectPatch("PodDisruptionBudget", "pdb", qualifiedName, []byte(`{"spec":{"minAvailable":null,"maxUnavailable":1}}`))
}

// objectPatch joins each name to what comes before it, so that none can pass for a flag.
func objectPatch(kind, resource, name string, body []byte) Patch {
	p := Patch{Kind: kind, Name: name, MergePatch: body}
	if kind != api.KindNodePool {
		p.Namespace, p.Name = state.SplitName(name)
	}
	p.Command = "kubectl patch " + shellWord(resource+"/"+p.Name) + phrase.When(p.Namespace != "", " "+shellWord("--namespace="+p.Namespace)) +
		" --type merge --patch " + shellWord(string(body))
	return p
}

// helmPatch names the release as the manual installs it. To Helm, a bare comma begins the next value.
func helmPatch(setting, key, value string) Patch {
	return Patch{
		HelmKey: key, HelmValue: value, setting: setting,
		Command: "helm upgrade karp deploy/chart --namespace kube-system --reset-then-reuse-values --set " + shellWord(key+"="+strings.ReplaceAll(value, ",", `\,`)),
	}
}

var plainWord = regexp.MustCompile(`^[\w./=-]+$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// applyTo returns an object as it is if the patch is for another.
func (p Patch) applyTo(object metav1.Object) (metav1.Object, error) {
	if p.Name != object.GetName() || p.Namespace != object.GetNamespace() || p.Kind != scenario.KindOf(object) {
		return object, nil
	}
	document, err := json.Marshal(object)
	if err == nil {
		document, err = jsonpatch.MergePatch(document, p.MergePatch)
	}
	patched := reflect.New(reflect.TypeOf(object).Elem()).Interface().(metav1.Object)
	if err == nil {
		err = json.Unmarshal(document, patched)
	}
	if err != nil {
		return object, fmt.Errorf("patching %s %s: %w", p.Kind, p.Name, err)
	}
	return patched, nil
}

func (p Patch) forPool() bool { return p.Kind == api.KindNodePool }
