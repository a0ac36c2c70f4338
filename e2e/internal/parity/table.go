package parity

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/karp-sh/karp/internal/test/awstest"
)

// Table is the rows of all files.
type Table []Row

// Row is one launch. Class, Pool, Pod and Requirements are merge patches on the defaults in manifests.go.
type Row struct {
	Name string `json:"name"`
	// Setup is its file's.
	Setup Setup `json:"-"`

	Class json.RawMessage `json:"class"`
	Pool  json.RawMessage `json:"pool"`
	Pod   json.RawMessage `json:"pod"`
	// Types is short for the requirement on the instance type. The account sells every type that any row names here.
	Types        []string        `json:"types"`
	Requirements json.RawMessage `json:"requirements"`
	// Claim is the spec of a NodeClaim that takes the place of the pool and the pod.
	Claim json.RawMessage `json:"claim"`
	// Objects are applied as they are, before the pod.
	Objects []json.RawMessage `json:"objects"`
	// Demand, if it is there, holds the objects that take the place of the pod. A static pool needs none.
	Demand []json.RawMessage `json:"demand"`
	// Reservations and PlacementGroup are made in the account.
	Reservations   []awstest.Reservation   `json:"reservations"`
	PlacementGroup *awstest.PlacementGroup `json:"placementGroup"`
	// NoSpot names types whose spot capacity is sold out, for every row.
	NoSpot []string `json:"noSpot"`

	// Expect holds patterns for facts, which must hold of karp, and of Karpenter too.
	Expect map[string]string `json:"expect"`
}

// Setup is what an autoscaler reads only as it starts. It is started again for each.
type Setup struct {
	// Flags have spaces between them.
	Flags string `json:"flags"`
	// DNS is another address for the kube-dns Service, or None.
	DNS string `json:"dns"`
	// ServiceIPv6CIDR has EKS say that the cluster is on IPv6.
	ServiceIPv6CIDR string `json:"serviceIPv6CIDR"`
	// ShiftedZoneID is a zone that the cluster is shifted away from.
	ShiftedZoneID string `json:"shiftedZoneID"`
}

// ReadTable reads the YAML files of a folder.
func ReadTable(folder fs.FS) (Table, error) {
	names, err := fs.Glob(folder, "*.yaml")
	if err != nil {
		return nil, err
	}
	var table Table
	for _, name := range names {
		var file struct {
			Setup Setup `json:"setup"`
			Rows  []Row `json:"rows"`
		}
		text, err := fs.ReadFile(folder, name)
		if err := errors.Join(err, yaml.UnmarshalStrict(text, &file)); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		for _, row := range file.Rows {
			if row.Name == "" || len(row.Expect) == 0 || slices.ContainsFunc(table, func(other Row) bool { return other.Name == row.Name }) {
				return nil, fmt.Errorf("%s: row %q needs a name of its own, and something to expect", name, row.Name)
			}
			row.Setup = file.Setup
			table = append(table, row)
		}
	}
	return table, nil
}

// Pick returns the rows whose names match a regular expression.
func (t Table) Pick(expression string) (Table, error) {
	wanted, err := regexp.Compile(expression)
	if err != nil {
		return nil, err
	}
	picked := slices.DeleteFunc(slices.Clone(t), func(row Row) bool { return !wanted.MatchString(row.Name) })
	if len(picked) == 0 {
		return nil, fmt.Errorf("no row's name matches %q", expression)
	}
	return picked, nil
}

// BySetup groups the rows. The largest group is last, since each start reads the earlier groups' classes again.
func (t Table) BySetup() (groups []Table) {
	for _, row := range t {
		if at := slices.IndexFunc(groups, func(group Table) bool { return group[0].Setup == row.Setup }); at >= 0 {
			groups[at] = append(groups[at], row)
		} else {
			groups = append(groups, Table{row})
		}
	}
	slices.SortStableFunc(groups, func(a, b Table) int { return cmp.Compare(len(a), len(b)) })
	return groups
}

// Types returns the instance types that the account must sell.
func (t Table) Types() []string {
	types := []string{defaultType}
	for _, row := range t {
		types = append(types, row.Types...)
	}
	slices.Sort(types)
	return slices.Compact(types)
}

// Launches reports whether the row expects an instance.
func (r *Row) Launches() bool { return r.Expect["instances"] != "0" }

// HasPod reports whether a pod is what asks for the node.
func (r *Row) HasPod() bool { return r.Claim == nil && r.Demand == nil }

// Unmet tells which of a row's expectations the facts do not meet. One instance is expected, unless the row says otherwise.
func (r *Row) Unmet(facts Facts) (complaints []string) {
	expected := Facts{"instances": "1"}
	expected.addAll("", r.Expect)
	for _, path := range expected.Paths() {
		if want := strings.ReplaceAll(expected[path], "$ROW", r.Name); !matches(want, facts.Get(path)) {
			complaints = append(complaints, fmt.Sprintf("%s is %q, want %q", path, facts.Get(path), want))
		}
	}
	return complaints
}
