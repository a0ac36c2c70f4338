package poolcheck

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
)

// Vocabulary holds the labels that the cloud gives a node, with the values that each can have.
type Vocabulary map[string]map[string]bool

// VocabularyOf collects the labels of a catalog's types and zones, and those that a class can add.
func VocabularyOf(from *pb.Catalog) Vocabulary {
	v := Vocabulary{
		model.LabelCapacityType:             {"spot": true, "on-demand": true, "reserved": true},
		model.LabelReservationType:          {model.ReservationDefault: true, model.ReservationBlock: true},
		model.LabelReservationInterruptible: {"true": true, "false": true},
	}
	add := func(labels []*pb.Label) {
		for _, label := range labels {
			if v[label.Key] == nil {
				v[label.Key] = map[string]bool{}
			}
			v[label.Key][label.Value] = true
		}
	}
	for _, t := range from.Types {
		add(t.Labels)
	}
	for _, zone := range from.Zones {
		add(zone.Labels)
	}
	if systems := v[model.LabelOS]; systems != nil {
		systems["windows"] = true
	}
	return v
}

// KeyMeant gives the well-known label that a key is a near miss of, or "".
func KeyMeant(key string) string {
	known := slices.Concat([]string{
		model.LabelArch, model.LabelHostname, model.LabelInstanceType, model.LabelZone, model.LabelRegion,
		model.LabelCapacityType, model.LabelPool, model.LabelNodeClass, model.LabelZoneID, model.LabelTenancy,
	}, classKeys, catalog.LabelKeys())
	domain, name, qualified := strings.Cut(model.StableKey(key), "/")
	if !qualified || slices.Contains(known, model.StableKey(key)) {
		return ""
	}
	var domains []string
	for _, candidate := range known {
		theirs, _, _ := strings.Cut(candidate, "/")
		domains = append(domains, theirs)
	}
	// In someone's own domain, any name is theirs to choose.
	if !slices.ContainsFunc(domains, func(theirs string) bool { return slip(domain, theirs) }) {
		return ""
	}
	for _, candidate := range known {
		_, theirs, _ := strings.Cut(candidate, "/")
		if slip(name, theirs) || name == "architecture" && candidate == model.LabelArch {
			return candidate
		}
	}
	return ""
}

// slip reports whether text is known, or known but for a slip of the hand.
func slip(text, known string) bool {
	const mostEdits = 2
	_, near := phrase.Nearest(text, []string{known})
	if !near {
		return false
	}
	// Long names have long common parts, so the edits must fall close together.
	for text != "" && known != "" && text[0] == known[0] {
		text, known = text[1:], known[1:]
	}
	for text != "" && known != "" && text[len(text)-1] == known[len(known)-1] {
		text, known = text[:len(text)-1], known[:len(known)-1]
	}
	return max(len(text), len(known)) <= mostEdits || strings.EqualFold(text, known)
}

// ValueMeant gives the value of a well-known label that a value which no node can have is a near
// miss of, or "".
func (v Vocabulary) ValueMeant(key, value string) string {
	values := v[model.StableKey(key)]
	if _, err := strconv.Atoi(value); err == nil || values == nil || values[value] {
		return ""
	}
	synonym := map[string]string{"x86_64": "amd64", "x86-64": "amd64", "x86": "amd64", "x64": "amd64", "aarch64": "arm64", "arm": "arm64"}[value]
	if values[synonym] {
		return synonym
	}
	meant, _ := phrase.Nearest(value, slices.Sorted(maps.Keys(values)))
	if meant == "" && values[strings.ToLower(value)] {
		return strings.ToLower(value)
	}
	return meant
}

// nearMiss takes what follows from a key that is not well known.
func (p *problems) nearMiss(d demand, vocabulary Vocabulary, effect string) {
	if meant := KeyMeant(d.Key); meant != "" {
		p.warnf(model.WarningUnknownLabel, d.field, "%s is not a well-known label, %s; did you mean %q?", d.Key, effect, meant)
	}
	if d.Operator != pb.Operator_OPERATOR_IN && d.Operator != pb.Operator_OPERATOR_NOT_IN {
		return
	}
	for _, value := range d.Values {
		if meant := vocabulary.ValueMeant(d.Key, value); meant != "" {
			p.warnf(model.WarningUnknownValue, d.field, "nothing in the catalog has %s=%s; did you mean %q?", d.Key, value, meant)
		}
	}
}
