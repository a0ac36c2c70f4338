package catalog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	goyaml "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"sigs.k8s.io/yaml"

	"github.com/karp-sh/karp/cloud/internal/machine"
)

const (
	maxFileBytes = 32 << 20
	maxTypes     = 10_000
	maxZones     = 64
)

// document is the long form of a catalog file. The short form is the list of types alone.
type document struct {
	ZoneIDs       map[string]string `json:"zoneIDs,omitempty"`
	BuiltinPrices bool              `json:"builtinPrices,omitempty"`
	Types         []json.RawMessage `json:"types"`
}

// Load reads a catalog file. An empty path gives the built-in catalog.
func Load(path string) (*Catalog, error) {
	if path == "" {
		return Builtin(), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	c, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

// Parse reads the text of a catalog file, in YAML or JSON.
func Parse(data []byte) (*Catalog, error) {
	doc, err := parseDocument(data)
	if err != nil {
		return nil, err
	}
	if len(doc.Types) == 0 || len(doc.Types) > maxTypes {
		return nil, fmt.Errorf("a catalog lists 1 to %d instance types, not %d", maxTypes, len(doc.Types))
	}
	entries := make([]entry, len(doc.Types))
	for i, raw := range doc.Types {
		if err := decodeStrictly(raw, &entries[i]); err != nil {
			return nil, fmt.Errorf("%s: %w", entries[i].title(i), err)
		}
	}
	return fromEntries(entries, doc.ZoneIDs, doc.BuiltinPrices)
}

// fromEntries checks each type. zoneIDs is nil if none were given.
func fromEntries(entries []entry, zoneIDs map[string]string, builtinPrices bool) (*Catalog, error) {
	listing := machine.Listing{ZoneIDs: map[string]string{}, BuiltinPrices: builtinPrices, Overheads: machine.DefaultOverheads()}
	for i := range entries {
		for _, zone := range slices.Concat(entries[i].Zones, entries[i].UnavailableZones) {
			listing.ZoneIDs[string(zone)] = ""
		}
	}
	maps.Copy(listing.ZoneIDs, zoneIDs)
	if err := settleZones(listing.ZoneIDs, zoneIDs); err != nil {
		return nil, err
	}
	zones := slices.Sorted(maps.Keys(listing.ZoneIDs))
	for i := range entries {
		t, err := entries[i].toType(zones)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", entries[i].title(i), err)
		}
		listing.Types = append(listing.Types, t)
		listing.ModelledSpot = listing.ModelledSpot || entries[i].SpotModelled
	}
	slices.SortFunc(listing.Types, func(a, b machine.Type) int { return strings.Compare(a.Name, b.Name) })
	for i, t := range listing.Types[1:] {
		if t.Name == listing.Types[i].Name {
			return nil, fmt.Errorf("type %q is listed twice", t.Name)
		}
	}
	return New(listing), nil
}

// settleZones checks the zones that a file names. One that names only built-in zones, or none, gets
// their IDs.
func settleZones(zoneIDs, given map[string]string) error {
	if len(zoneIDs) > maxZones {
		return fmt.Errorf("a catalog has at most %d zones, not %d", maxZones, len(zoneIDs))
	}
	if len(zoneIDs) == 0 {
		maps.Copy(zoneIDs, builtinZoneIDs())
	}
	for _, zone := range slices.Sorted(maps.Keys(zoneIDs)) {
		if given == nil {
			zoneIDs[zone] = builtinZoneIDs()[zone]
		}
		if zone == "" || !isLabelValue(zone) || !isLabelValue(zoneIDs[zone]) {
			return fmt.Errorf("zone %q: its name and ID must be label values", zone)
		}
	}
	return nil
}

func parseDocument(data []byte) (doc document, err error) {
	if len(data) > maxFileBytes {
		return doc, fmt.Errorf("a catalog file has at most %d MiB", maxFileBytes>>20)
	}
	if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil {
		return doc, err
	}
	if !json.Valid(data) {
		if data, err = yamlToJSON(data); err != nil {
			return doc, errors.New(strings.Join(strings.Fields(err.Error()), " "))
		}
	}
	switch data = bytes.TrimSpace(data); data[0] {
	case '[':
		err = decodeStrictly(data, &doc.Types)
	case '{':
		err = decodeStrictly(data, &doc)
	default:
		err = errors.New("a catalog is a list of instance types, or a map with such a list under `types`")
	}
	return doc, err
}

func yamlToJSON(data []byte) ([]byte, error) {
	// The conversion would take the first document and drop the rest unread.
	documents := goyaml.NewDecoder(bytes.NewReader(data))
	for first := true; ; first = false {
		var node goyaml.Node
		if err := documents.Decode(&node); errors.Is(err, io.EOF) {
			return yaml.YAMLToJSONStrict(data)
		} else if err != nil {
			return nil, err
		}
		if !first && node.Content[0].Tag != "!!null" {
			return nil, fmt.Errorf("line %d: a catalog file holds one document", node.Line)
		}
	}
}

func decodeStrictly[T any](data []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if mismatch := (*json.UnmarshalTypeError)(nil); errors.As(err, &mismatch) {
		return errors.New(strings.TrimSpace(mismatch.Field + " cannot be a value of type " + mismatch.Value))
	} else if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

// Export writes the catalog as a file that Load reads. Raw specifications are kept, so that the
// sizes still follow each class.
func (c *Catalog) Export(w io.Writer) error {
	doc := document{ZoneIDs: c.listing().ZoneIDs, BuiltinPrices: c.listing().BuiltinPrices}
	for i := range c.listing().Types {
		t := &c.listing().Types[i]
		if !t.Priced() {
			continue
		}
		e := c.entryOf(t, t.Labels, t.VolumeLimits)
		if e.Spec = t.Spec; t.Spec == nil {
			e.Capacity, e.Allocatable = amountsOf(t.Capacity), amountsOf(t.Allocatable)
		}
		raw, err := json.Marshal(e)
		if err != nil {
			return err
		}
		doc.Types = append(doc.Types, raw)
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", " ")
	return encoder.Encode(doc)
}
