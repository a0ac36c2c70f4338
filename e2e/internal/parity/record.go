package parity

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Record is all that one autoscaler made of one row, as it was sent or stored.
type Record struct {
	// Names maps those that each run makes up, such as a subnet's ID, to the placeholders that facts have.
	Names                    map[string]string
	Class, Pool, Claim, Node Object
	// Instances has one member, unless the row launches nothing or something is wrong.
	Instances []Instance
	// Profile is the instance profile that the autoscaler made for the class, if it made one.
	Profile *Profile
	// Fleet is the last CreateFleet request, and Templates are the requests that made its launch templates.
	Fleet     url.Values
	Templates map[string]url.Values
}

// Object is a Kubernetes object. It is empty if there is none.
type Object struct {
	Metadata json.RawMessage `json:"metadata,omitempty"`
	Spec     json.RawMessage `json:"spec,omitempty"`
	Status   json.RawMessage `json:"status,omitempty"`
}

// Instance is what EC2 says of a machine.
type Instance struct {
	Type, Zone, ZoneID string
	Tags               map[string]string
	// Reservation and PlacementGroup are IDs.
	Reservation, PlacementGroup string
	Partition                   int
}

// Profile is what IAM says of an instance profile.
type Profile struct {
	Path  string
	Roles []string
	Tags  map[string]string
}

// Facts leaves out what the test itself wrote: the specs of the class and the pool, and the node's status.
func (r *Record) Facts() (Facts, error) {
	f := Facts{"instances": strconv.Itoa(len(r.Instances))}
	for name, object := range map[string]Object{"class": r.Class, "pool": r.Pool, "claim": r.Claim, "node": r.Node} {
		f.addObject(name, object.Metadata)
		if name != "node" {
			f.addObject(name+".status", object.Status)
		}
	}
	f.addObject("claim.spec", r.Claim.Spec)
	f.addObject("node.spec", r.Node.Spec)
	if r.Profile != nil {
		f["profile.path"], f["profile.roles"] = r.Profile.Path, set(r.Profile.Roles)
		f.addAll("profile.tags.", r.Profile.Tags)
	}
	if len(r.Instances) > 0 {
		instance := r.Instances[len(r.Instances)-1]
		f.addAll("instance.tags.", instance.Tags)
		if instance.Reservation != "" {
			f["instance.reservation"] = instance.Reservation
		}
		if instance.PlacementGroup != "" {
			f["instance.placementGroup"], f["instance.partition"] = instance.PlacementGroup, strconv.Itoa(instance.Partition)
		}
		if err := f.addLaunch(r.Fleet, r.Templates, instance.Type+"."+instance.Zone); err != nil {
			return nil, err
		}
		f.maskZone(instance)
	}
	return f.renamed(r.Names), nil
}

// maskZone hides which of several zones with one price EC2 took. A label that names another zone still shows.
func (f Facts) maskZone(instance Instance) {
	mask := strings.NewReplacer(instance.Zone, "$ZONE", cmp.Or(instance.ZoneID, instance.Zone), "$ZONE_ID")
	for path, value := range f {
		if strings.HasPrefix(path, "claim.labels.") || strings.HasPrefix(path, "node.labels.") || strings.HasSuffix(path, ".providerID") {
			f[path] = mask.Replace(value)
		}
	}
}

func (f Facts) renamed(names map[string]string) Facts {
	var pairs []string
	// The longest first, since one name can be part of another.
	for _, name := range slices.SortedFunc(maps.Keys(names), func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) }) {
		if name != "" {
			pairs = append(pairs, name, names[name])
		}
	}
	replacer, renamed := strings.NewReplacer(pairs...), Facts{}
	for path, value := range f {
		renamed[replacer.Replace(path)] = replacer.Replace(value)
	}
	return renamed
}

// Save writes ROW.json, and ROW.facts for people to read.
func (r *Record) Save(dir, row string) error {
	text, err := json.MarshalIndent(r, "", "  ")
	if err := errors.Join(err, os.WriteFile(filepath.Join(dir, row+".json"), text, 0o600)); err != nil {
		return err
	}
	facts, err := r.Facts()
	return errors.Join(err, os.WriteFile(filepath.Join(dir, row+".facts"), []byte(facts.String()), 0o600))
}

// LoadFacts reads a saved record.
func LoadFacts(dir, row string) (Facts, error) {
	path := filepath.Join(dir, row+".json")
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var r Record
	if err := json.Unmarshal(text, &r); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return r.Facts()
}
