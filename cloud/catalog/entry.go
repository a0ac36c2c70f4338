package catalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/karp-sh/karp/cloud/internal/machine"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/units"
	pb "github.com/karp-sh/karp/proto"
)

const (
	defaultPods    = 110
	defaultStorage = 17 * machine.GiB // what a default node has left of its 20 GiB disk
	// A bare CPU figure is in millicores from here up, and in cores below.
	leastMillicores = 500
	// This keeps sums over a large cluster far from overflow.
	maxUSD = 100_000
)

// entry is one instance type in a catalog file.
type entry struct {
	Name             text              `json:"name"`
	OnDemandUSD      *dollars          `json:"onDemandUSD,omitempty"`
	SpotUSD          spotPrices        `json:"spotUSD,omitempty"`
	SpotModelled     bool              `json:"spotModelled,omitempty"`
	LicenceUSD       *dollars          `json:"licenceUSD,omitempty"`
	LinuxOnly        bool              `json:"linuxOnly,omitempty"`
	Zones            []text            `json:"zones"`
	UnavailableZones []text            `json:"unavailableZones,omitempty"`
	Labels           map[string]text   `json:"labels,omitempty"`
	Allocatable      map[string]figure `json:"allocatable,omitempty"`
	Capacity         map[string]figure `json:"capacity,omitempty"`
	VolumeLimits     map[string]uint16 `json:"volumeLimits,omitempty"`
	Spec             *machine.Spec     `json:"spec,omitempty"`
}

// text is a string that YAML may have read as a number or a truth value.
type text string

func (t *text) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '"':
		return json.Unmarshal(data, (*string)(t))
	case '[', '{':
		return fmt.Errorf("%.40s stands where text should", data)
	case 'n':
		return nil
	}
	*t = text(data)
	return nil
}

// dollars is an hourly price in micro-dollars, written in dollars.
type dollars int64

func (d *dollars) UnmarshalJSON(data []byte) error {
	var t text
	err := t.UnmarshalJSON(data)
	usd, parseErr := strconv.ParseFloat(string(t), 64)
	if err != nil || parseErr != nil || !(usd >= 1e-6 && usd <= maxUSD) {
		return fmt.Errorf("price %.40s is not a number of dollars from 0.000001 to %d", data, maxUSD)
	}
	*d = dollars(units.Micros(usd))
	return nil
}

func (d dollars) MarshalJSON() ([]byte, error) {
	return strconv.AppendFloat(nil, units.Dollars(int64(d)), 'f', -1, 64), nil
}

// spotPrices is keyed by zone. A single price for all zones has the key "".
type spotPrices map[string]dollars

func (s *spotPrices) UnmarshalJSON(data []byte) error {
	if data[0] == '{' || data[0] == 'n' {
		return json.Unmarshal(data, (*map[string]dollars)(s))
	}
	var all dollars
	err := all.UnmarshalJSON(data)
	*s = spotPrices{"": all}
	return err
}

// figure is an amount of a resource, as written.
type figure = json.RawMessage

func amountOf(name string, f figure) (int64, error) {
	var t text
	if err := t.UnmarshalJSON(f); err != nil {
		return 0, fmt.Errorf("%q: %w", name, err)
	}
	quantity, err := machine.ParseQuantity(string(t))
	if err != nil {
		return 0, fmt.Errorf("%q: %w", name, err)
	}
	if name == model.ResourceCPU && (f[0] == '"' || quantity.Value() < leastMillicores) {
		return quantity.MilliValue(), nil
	}
	return quantity.Value(), nil
}

func resourcesOf(field string, figures map[string]figure, defaults model.Resources) (model.Resources, error) {
	r := defaults
	for _, name := range slices.Sorted(maps.Keys(figures)) {
		value, err := amountOf(name, figures[name])
		if err != nil {
			return r, fmt.Errorf("%s %w", field, err)
		}
		if r = r.With(name, value); !isResourceName(name) {
			return r, fmt.Errorf("%s %q is not cpu, memory, pods, ephemeral-storage, hugepages or a name with a domain", field, name)
		}
	}
	return r, nil
}

func (e *entry) title(index int) string {
	if e.Name == "" {
		return fmt.Sprintf("type number %d", index+1)
	}
	return fmt.Sprintf("type %.70q", e.Name)
}

func (e *entry) toType(allZones []string) (machine.Type, error) {
	t := machine.Type{Name: string(e.Name), Spec: e.Spec, LinuxOnly: e.LinuxOnly}
	if t.Name == "" || !isLabelValue(t.Name) {
		return t, errors.New("name must be a label value, such as m5.large")
	}
	if e.OnDemandUSD != nil {
		t.OnDemandMicros = int64(*e.OnDemandUSD)
	} else if len(e.SpotUSD) == 0 {
		return t, errors.New("onDemandUSD is missing")
	}
	if e.LicenceUSD != nil {
		t.LicenceMicros = int64(*e.LicenceUSD)
	}
	for _, key := range slices.Sorted(maps.Keys(e.Labels)) {
		if value := string(e.Labels[key]); !isLabelKey(key) || !isLabelValue(value) {
			return t, fmt.Errorf("%.100q: %.70q is not a valid label", key, value)
		}
		t.Labels = append(t.Labels, &pb.Label{Key: key, Value: string(e.Labels[key])})
	}
	if named, ok := t.Labels.Get(model.LabelInstanceType); ok && named != t.Name {
		return t, fmt.Errorf("its label %s is %q", model.LabelInstanceType, named)
	}
	for _, driver := range slices.Sorted(maps.Keys(e.VolumeLimits)) {
		t.VolumeLimits = append(t.VolumeLimits, &pb.Amount{Name: driver, Value: int64(e.VolumeLimits[driver])})
	}
	if err := e.readOfferings(&t, allZones); err != nil {
		return t, err
	}
	if e.Spec != nil {
		return t, e.checkSpec()
	}
	return t, e.readSizes(&t)
}

func (e *entry) readOfferings(t *machine.Type, allZones []string) error {
	for _, zone := range allZones {
		if (e.Zones == nil || slices.Contains(e.Zones, text(zone))) && !slices.Contains(e.UnavailableZones, text(zone)) {
			t.Zones = append(t.Zones, zone)
		}
	}
	for _, zone := range slices.Sorted(maps.Keys(e.SpotUSD)) {
		if zone != "" && !slices.Contains(t.Zones, zone) && !slices.Contains(e.UnavailableZones, text(zone)) {
			return fmt.Errorf("spotUSD names %q, which is not among its zones", zone)
		}
	}
	if len(e.SpotUSD) > 0 {
		for _, zone := range t.Zones {
			t.SpotMicros = append(t.SpotMicros, int64(max(e.SpotUSD[zone], e.SpotUSD[""])))
		}
	}
	return nil
}

func (e *entry) checkSpec() error {
	s := e.Spec
	switch {
	case e.Allocatable != nil || e.Capacity != nil:
		return errors.New("give either spec or allocatable: the sizes follow from spec")
	case s.Arch != "amd64" && s.Arch != "arm64":
		return errors.New("spec.arch must be amd64 or arm64")
	case min(s.CPUs, s.ENIs, s.AddressesPerENI) < 1 || s.MemoryMiB < 128:
		return errors.New("spec needs cpus, enis, addressesPerENI and a memoryMiB of at least 128")
	case max(s.CPUs, s.ENIs, s.AddressesPerENI, s.GPUs, s.EFAs, s.BranchENIs, s.NeuronCores) > 100_000 || s.MemoryMiB > 1e9 || s.LocalGB > 1e6:
		return errors.New("spec has a figure beyond any machine's")
	}
	for _, strategy := range s.NoPlacement {
		if !slices.Contains(machine.Strategies(), strategy) {
			return fmt.Errorf("spec.noPlacement: %.70q is not cluster, partition or spread", strategy)
		}
	}
	for _, value := range []string{s.CPUMaker, s.Hypervisor, s.GPUName, s.GPUMaker, s.AcceleratorName, s.AcceleratorMaker} {
		if !isLabelValue(value) {
			return fmt.Errorf("spec: %.70q is not a label value", value)
		}
	}
	return nil
}

func (e *entry) readSizes(t *machine.Type) (err error) {
	// Each of the two defaults to the other, key by key.
	capacity, err := resourcesOf("capacity", e.Capacity, model.Resources{Pods: defaultPods, Storage: defaultStorage})
	if err != nil {
		return err
	}
	if t.Allocatable, err = resourcesOf("allocatable", e.Allocatable, capacity); err != nil {
		return err
	}
	if t.Capacity, err = resourcesOf("capacity", e.Capacity, t.Allocatable); err != nil {
		return err
	}
	if t.Allocatable.CPU == 0 || t.Allocatable.Memory < 1<<20 {
		return errors.New("allocatable needs cpu and at least 1Mi of memory (a bare number is bytes)")
	}
	if name := t.Capacity.Lacks(t.Allocatable); name != "" {
		return fmt.Errorf("allocatable %s is more than its capacity", name)
	}
	return nil
}

// entryOf fills in everything but the sizes.
func (c *Catalog) entryOf(t *machine.Type, labels model.Labels, volumeLimits []*pb.Amount) entry {
	e := newEntry(t.Name, labels, volumeLimits)
	if t.OnDemandMicros > 0 {
		e.OnDemandUSD = new(dollars(t.OnDemandMicros))
	}
	if e.LinuxOnly = t.LinuxOnly; t.LicenceMicros > 0 {
		e.LicenceUSD = new(dollars(t.LicenceMicros))
	}
	for z, zone := range t.Zones {
		e.Zones = append(e.Zones, text(zone))
		if len(t.SpotMicros) > 0 && t.SpotMicros[z] > 0 {
			e.SpotUSD[zone], e.SpotModelled = dollars(t.SpotMicros[z]), c.listing().ModelledSpot
		}
	}
	return e
}

func newEntry(name string, labels model.Labels, volumeLimits []*pb.Amount) entry {
	e := entry{Name: text(name), Zones: []text{}, SpotUSD: spotPrices{}, Labels: map[string]text{}, VolumeLimits: map[string]uint16{}}
	for _, label := range labels {
		e.Labels[label.Key] = text(label.Value)
	}
	for _, limit := range volumeLimits {
		e.VolumeLimits[limit.Name] = uint16(min(limit.Value, math.MaxUint16)) //nolint:gosec // Limits are positive.
	}
	return e
}

func amountsOf(r model.Resources) map[string]figure {
	figures := map[string]figure{model.ResourcePods: figure("0"), model.ResourceStorage: figure("0")}
	for _, amount := range r.Amounts() {
		figures[amount.Name] = strconv.AppendInt(nil, amount.Value, 10)
	}
	if r.CPU < leastMillicores {
		figures[model.ResourceCPU] = fmt.Appendf(nil, `"%dm"`, r.CPU)
	}
	return figures
}

func isLabelKey(key string) bool     { return len(content.IsLabelKey(key)) == 0 }
func isLabelValue(value string) bool { return len(content.IsLabelValue(value)) == 0 }

func isResourceName(name string) bool {
	switch name {
	case model.ResourceCPU, model.ResourceMemory, model.ResourcePods, model.ResourceStorage:
		return true
	}
	return isLabelKey(name) && (strings.Contains(name, "/") || strings.HasPrefix(name, "hugepages-"))
}
