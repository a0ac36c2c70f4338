package parity

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

// listKeys names the fields that tell apart the members of each list whose order means nothing.
var listKeys = map[string][]string{
	"conditions": {"type"}, "ownerReferences": {"kind"}, "requirements": {"key", "operator"},
	"taints": {"key", "effect"}, "startupTaints": {"key", "effect"},
	"subnets": {"id"}, "securityGroups": {"id"}, "capacityReservations": {"id"}, "amis": {"id"},
}

// unread are fields that the API server keeps, and the wording and timing of conditions.
var unread = []string{
	"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "observedGeneration", "lastTransitionTime", "message",
}

// addObject adds the fields of a part of a Kubernetes object.
func (f Facts) addObject(path string, value json.RawMessage) {
	var fields map[string]json.RawMessage
	var members []map[string]json.RawMessage
	var items []string
	keys := listKeys[path[strings.LastIndexByte(path, '.')+1:]]
	switch {
	case len(value) == 0:
	case json.Unmarshal(value, &fields) == nil:
		f.addFields(path, fields)
	case json.Unmarshal(value, &items) == nil:
		f[path] = set(items)
	case keys != nil && json.Unmarshal(value, &members) == nil:
		f.addMembers(path, keys, members)
	default:
		f[path] = scalar(path, unquote(value))
		// The two count a disk's overhead differently. This shows whether they mean the same disk.
		if size, err := resource.ParseQuantity(f[path]); err == nil && strings.HasSuffix(path, ".ephemeral-storage") {
			f[path+".GiB"] = strconv.FormatInt((size.Value()+1<<29)>>30, 10)
		}
	}
}

func (f Facts) addFields(path string, fields map[string]json.RawMessage) {
	for key, field := range fields {
		if !slices.Contains(unread, key) {
			f.addObject(path+"."+key, field)
		}
	}
}

// addMembers gives each member one fact, so that one which a side lacks is one difference.
func (f Facts) addMembers(path string, keys []string, members []map[string]json.RawMessage) {
	alike := map[string][]string{}
	for _, member := range members {
		var name, fields []string
		for _, key := range keys {
			name = append(name, unquote(member[key]))
			delete(member, key)
		}
		rest := Facts{}
		rest.addFields("", member)
		for _, field := range rest.Paths() {
			fields = append(fields, field[1:]+"="+rest[field])
		}
		at := path + "." + strings.Join(name, ":")
		alike[at] = append(alike[at], strings.Join(fields, " "))
		f[at] = strings.Join(slices.Sorted(slices.Values(alike[at])), "; ")
	}
}

func unquote(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}

// scalar writes equal quantities and periods alike, and any time as $TIME.
func scalar(path, text string) string {
	if _, err := time.Parse(time.RFC3339, text); err == nil {
		return "$TIME"
	}
	if period, err := time.ParseDuration(text); err == nil && strings.HasSuffix(path, ".spec.terminationGracePeriod") {
		return period.String()
	}
	holdsAmounts := func(field string) bool { return strings.Contains(path, field) }
	if !slices.ContainsFunc([]string{".capacity.", ".allocatable.", ".resources."}, holdsAmounts) {
		return text
	}
	switch quantity, err := resource.ParseQuantity(text); {
	case err != nil:
		return text
	case quantity.MilliValue()%1000 != 0 && quantity.Value() < 1<<20:
		return fmt.Sprintf("%dm", quantity.MilliValue())
	case quantity.Value() > 0 && quantity.Value()%(1<<20) == 0:
		return fmt.Sprintf("%dMi", quantity.Value()>>20)
	default:
		return strconv.FormatInt(quantity.Value(), 10)
	}
}
