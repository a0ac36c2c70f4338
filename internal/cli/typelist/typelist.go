// Package typelist selects, sorts and tabulates a catalog's instance types for `karp catalog`.
package typelist

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/cli"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/manifest"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
)

// Query holds the command's flags. Its zero value selects every type, by name.
type Query struct {
	// Patterns are shell patterns of names. Any one may match.
	Patterns []string
	Selector string
	Zone     string
	// Fits is a list of requests, such as cpu=4,memory=16Gi.
	Fits string
	Sort string
}

// List is the result of a query.
type List struct {
	catalog *catalog.Catalog
	rows    []row
}

type row struct {
	size           *pb.Size
	labels         model.Labels
	allocatable    model.Resources
	zones          []string
	onDemand, spot int64
}

// ReadClass returns the one EC2NodeClass in some manifests, or nil if no path is given.
func ReadClass(paths []string, stdin io.Reader) (*api.EC2NodeClass, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	set, err := manifest.ReadSound(paths, stdin)
	if err != nil {
		return nil, err
	}
	classes := manifest.All[*api.EC2NodeClass](set)
	if len(classes) != 1 {
		return nil, fmt.Errorf("-f must give one EC2NodeClass, and gives %d", len(classes))
	}
	return classes[0], nil
}

// Select lists the types that a query matches, as large as a class makes them. The class may be nil.
func Select(c *catalog.Catalog, class *api.EC2NodeClass, q Query) (*List, error) {
	matches, err := q.filter(c.Proto())
	order, orderErr := q.order()
	sizes, sizesErr := c.Sizes(class)
	if err := cmp.Or(err, orderErr, sizesErr); err != nil {
		return nil, err
	}
	types := map[string]*pb.InstanceType{}
	for _, t := range c.Proto().Types {
		types[t.Name] = t
	}
	list := &List{catalog: c}
	for _, size := range sizes.Sizes {
		r := rowOf(types[size.InstanceType], size, q.Zone)
		if r.labels = r.labels.Merge(sizes.Labels); matches(&r) {
			list.rows = append(list.rows, r)
		}
	}
	slices.SortStableFunc(list.rows, func(a, b row) int { return cmp.Compare(order(&a), order(&b)) })
	return list, nil
}

func rowOf(t *pb.InstanceType, size *pb.Size, zone string) row {
	r := row{size: size, labels: t.Labels, allocatable: model.ResourcesOf(size.Allocatable)}
	for _, o := range t.Offerings {
		switch price := o.PriceMicros + size.LicenceMicros; {
		case zone != "" && o.Zone != zone:
		case o.CapacityType == pb.CapacityType_CAPACITY_TYPE_ON_DEMAND:
			r.zones, r.onDemand = append(r.zones, o.Zone), price
		case r.spot == 0 || price < r.spot:
			r.spot = price
		}
	}
	return r
}

func (q Query) filter(c *pb.Catalog) (func(*row) bool, error) {
	selector, err := parseSelector(q.Selector, c)
	if err != nil {
		return nil, fmt.Errorf("--selector: %w", err)
	}
	request, err := parseRequests(q.Fits)
	if err != nil {
		return nil, fmt.Errorf("--fits: %w", err)
	}
	for _, pattern := range q.Patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			return nil, fmt.Errorf("%q: %w", pattern, err)
		}
	}
	var zones []string
	for _, zone := range c.Zones {
		zones = append(zones, zone.Name)
	}
	if q.Zone != "" && !slices.Contains(zones, q.Zone) {
		return nil, fmt.Errorf("--zone: the catalog has %s, and not %q", strings.Join(zones, ", "), q.Zone)
	}
	return func(r *row) bool {
		named := len(q.Patterns) == 0 || slices.ContainsFunc(q.Patterns, func(pattern string) bool {
			matched, _ := path.Match(pattern, r.size.InstanceType)
			return matched
		})
		return named && (q.Zone == "" || len(r.zones) > 0) && r.allocatable.Holds(request) && selector.Matches(labelSet(r.labels))
	}, nil
}

type labelSet model.Labels

func (l labelSet) Lookup(key string) (string, bool) { return model.Labels(l).Get(key) }
func (l labelSet) Get(key string) string            { return model.Labels(l).Value(key) }

func (l labelSet) Has(key string) bool {
	_, present := l.Lookup(key)
	return present
}

// parseSelector lets the end of a key, such as cpu or arch, stand for the whole of it.
func parseSelector(text string, c *pb.Catalog) (labels.Selector, error) {
	requirements, err := labels.ParseToRequirements(text)
	if err != nil || len(requirements) == 0 {
		return labels.Everything(), err
	}
	keys := map[string]string{}
	learn := func(key string) {
		keys[key], keys[path.Base(key)], keys[strings.TrimPrefix(path.Base(key), "instance-")] = key, key, key
	}
	for _, key := range append(catalog.LabelKeys(), model.LabelWindowsBuild) {
		learn(key)
	}
	for _, t := range c.Types {
		for _, label := range t.Labels {
			learn(label.Key)
		}
	}
	selector := labels.NewSelector()
	for _, r := range requirements {
		if keys[r.Key()] == "" {
			return nil, fmt.Errorf("no type has the label %q%s", r.Key(), phrase.DidYouMean(r.Key(), slices.Sorted(maps.Keys(keys))))
		}
		full, err := labels.NewRequirement(keys[r.Key()], r.Operator(), r.ValuesUnsorted())
		if err != nil {
			return nil, err
		}
		selector = selector.Add(*full)
	}
	return selector, nil
}

func parseRequests(text string) (model.Resources, error) {
	var request model.Resources
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		name, amount, _ := strings.Cut(strings.TrimSpace(item), "=")
		quantity, err := resource.ParseQuantity(amount)
		if err != nil || quantity.Sign() < 0 || quantity.AsApproximateFloat64() > 1e15 {
			return request, fmt.Errorf("%q is not a request such as cpu=4 or memory=16Gi", item)
		}
		value := quantity.Value()
		if name == model.ResourceCPU {
			value = quantity.MilliValue()
		}
		if len(model.Resources{}.With(name, 1).Extended) > 0 && !strings.Contains(name, "/") && !strings.HasPrefix(name, "hugepages-") {
			return request, fmt.Errorf("%q is not cpu, memory, pods, ephemeral-storage or a name such as nvidia.com/gpu", name)
		}
		request = request.With(name, value)
	}
	return request, nil
}

func (q Query) order() (func(*row) int64, error) {
	switch q.Sort {
	case "", "name":
		return func(*row) int64 { return 0 }, nil
	case "price":
		return func(r *row) int64 { return cmp.Or(r.onDemand, math.MaxInt64) }, nil
	case "spot":
		return func(r *row) int64 { return cmp.Or(r.spot, math.MaxInt64) }, nil
	case model.ResourcePods:
		return func(r *row) int64 { return pods(r.allocatable) }, nil
	case model.ResourceCPU, model.ResourceMemory:
		return func(r *row) int64 { return r.allocatable.Get(q.Sort) }, nil
	default:
		return nil, errors.New("--sort: use name, price, spot, cpu, memory or pods")
	}
}

// WriteJSON writes the list as a catalog file.
func (l *List) WriteJSON(w io.Writer) error {
	sizes := make([]*pb.Size, len(l.rows))
	for i := range l.rows {
		sizes[i] = l.rows[i].size
	}
	return l.catalog.WriteSized(w, sizes)
}

// WriteTable writes the list for people.
func (l *List) WriteTable(w io.Writer) error {
	whole := l.catalog.Proto()
	if len(l.rows) == 0 {
		_, err := fmt.Fprintf(w, "None of the %d types matches.\n", len(whole.Types))
		return err
	}
	price := func(micros int64) string {
		if micros == 0 {
			return "-"
		}
		return describe.Dollars(micros)
	}
	table := cli.NewTable(w, "NAME", "ARCH", "CPU", "MEMORY", "PODS", "DEVICES", "ON-DEMAND", "SPOT", "ZONES")
	for i := range l.rows {
		r := &l.rows[i]
		table.Row(r.size.InstanceType, r.labels.Value(model.LabelArch), describe.Quantity(model.ResourceCPU, r.allocatable.CPU),
			describe.Bytes(r.allocatable.Memory), strconv.FormatInt(pods(r.allocatable), 10), devices(r.allocatable),
			price(r.onDemand), price(r.spot), cmp.Or(strings.Join(r.zones, ","), "-"))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	note := "Sizes are allocatable. Prices are for an hour, and spot is the lowest zone's."
	if slices.ContainsFunc(l.rows, func(r row) bool { return r.size.LicenceMicros > 0 }) {
		note += "\nPrices include the Windows licence. PODS counts those that can get an address."
	}
	if whole.BuiltinPrices {
		note += "\nOn-demand prices are the built-in us-east-1 list prices."
	}
	if whole.ModelledSpot {
		note += "\nSpot prices are modelled, not quotes."
	}
	_, err := fmt.Fprintf(w, "\n%d of %d types. %s\n", len(l.rows), len(whole.Types), note)
	return err
}

// pods is lower on Windows than the kubelet's own limit, since each pod takes an address.
func pods(r model.Resources) int64 {
	return min(r.Pods, cmp.Or(r.Get("vpc.amazonaws.com/PrivateIPv4Address"), r.Pods))
}

// devices leaves out network interfaces, which nearly every type has, but not EFAs.
func devices(r model.Resources) string {
	var items []string
	for _, amount := range r.Extended {
		if amount.Name == model.ResourceEFA || !strings.HasPrefix(amount.Name, "vpc.amazonaws.com/") && amount.Name != "aws.amazon.com/neuroncore" {
			items = append(items, amount.Name+"="+describe.Quantity(amount.Name, amount.Value))
		}
	}
	return cmp.Or(strings.Join(items, ","), "-")
}
