package projection

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
)

const (
	lastAppliedAnnotation = corev1.LastAppliedConfigAnnotation
	maxDroppedKeys        = 20
	maxKeyBytes           = 64
)

// droppedKeys finds the keys that kubectl last applied and the stored object lacks. It gives their
// paths and never their values.
func droppedKeys(stored metav1.Object, apiVersion string) flaws {
	text := stored.GetAnnotations()[lastAppliedAnnotation]
	var applied map[string]any
	// The keys of an older API version were converted, not dropped.
	if text == "" || json.Unmarshal([]byte(text), &applied) != nil || applied["apiVersion"] != apiVersion {
		return nil
	}
	for _, key := range [...]string{"apiVersion", "kind", "metadata", "status"} {
		delete(applied, key)
	}
	var found flaws
	found.compare("", applied, reflect.ValueOf(stored))
	return found[:min(len(found), maxDroppedKeys)]
}

// compare walks applied JSON beside the stored Go value, whose type tells an unknown key from an
// empty value that was left out. It does not enter maps such as labels, from which a server drops nothing.
func (f *flaws) compare(path string, applied any, stored reflect.Value) {
	stored = reflect.Indirect(stored)
	switch applied := applied.(type) {
	case map[string]any:
		if stored.Kind() == reflect.Struct {
			f.compareFields(path, applied, jsonFields(stored))
		}
	case []any:
		// A list that has been edited since cannot be matched up item by item.
		if stored.Kind() == reflect.Slice && stored.Len() == len(applied) {
			for i, item := range applied {
				f.compare(fmt.Sprintf("%s[%d]", path, i), item, stored.Index(i))
			}
		}
	}
}

func (f *flaws) compareFields(path string, applied map[string]any, fields map[string]reflect.Value) {
	for _, key := range slices.Sorted(maps.Keys(applied)) {
		name := keyText(key)
		keyPath := strings.TrimPrefix(path+"."+name, ".")
		switch field, known := fields[key]; {
		case !known:
			f.dropped(keyPath, "this key was applied, but there is no such field, so it has no effect"+phrase.DidYouMean(name, slices.Sorted(maps.Keys(fields))))
		case field.IsZero() && field.Kind() != reflect.Struct && !isEmptyJSON(applied[key]):
			f.dropped(keyPath, "this key was applied, but the stored object lacks it")
		default:
			f.compare(keyPath, applied[key], field)
		}
	}
}

func (f *flaws) dropped(path, message string) {
	const name = model.WarningDroppedKey
	*f = append(*f, &pb.Flaw{Kind: pb.Flaw_KIND_DROPPED_KEY, Name: string(name), Field: path, Message: name.Tag(message)})
}

func jsonFields(value reflect.Value) map[string]reflect.Value {
	fields := map[string]reflect.Value{}
	for field, fieldValue := range value.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name != "" {
			fields[name] = fieldValue
		} else if field.Anonymous && fieldValue.Kind() == reflect.Struct {
			maps.Copy(fields, jsonFields(fieldValue))
		}
	}
	return fields
}

func isEmptyJSON(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return len(value) == 0
	case []any:
		return len(value) == 0
	default:
		return value == nil || reflect.ValueOf(value).IsZero()
	}
}

// keyText keeps a key's first word, because a line of user data that lost its indentation can become a key.
func keyText(key string) string {
	end := strings.IndexFunc(key, func(r rune) bool { return r == '=' || unicode.IsSpace(r) || !unicode.IsPrint(r) })
	if end < 0 {
		end = len(key)
	}
	if end = min(end, maxKeyBytes); end < len(key) {
		return phrase.Clip(key, end) + "..."
	}
	return key
}
