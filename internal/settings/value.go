package settings

import (
	"fmt"
	"maps"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	pb "github.com/karp-sh/karp/proto"
)

// A value reads and writes one field as text.
type value struct {
	typeName string
	get      func() string
	set      func(text string) error
}

// field makes a value from a parser and a formatter. A field is left alone if its text is bad.
func field[T any](at *T, typeName string, parse func(string) (T, error), format func(T) string) value {
	return value{
		typeName: typeName,
		get:      func() string { return format(*at) },
		set: func(text string) error {
			parsed, err := parse(strings.TrimSpace(text))
			if err == nil {
				*at = parsed
			}
			return err
		},
	}
}

func itself(text string) string { return text }

func plain(at *string) value {
	return field(at, "string", func(text string) (string, error) { return text, nil }, itself)
}

func boolean(at *bool) value {
	return field(at, "bool", func(text string) (bool, error) {
		on, err := strconv.ParseBool(text)
		if err != nil {
			return false, fmt.Errorf("%q is not true or false", text)
		}
		return on, nil
	}, strconv.FormatBool)
}

func integer[T int | int32](at *T, least, most T) value {
	return field(at, "int", func(text string) (T, error) {
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil || n < int64(least) || n > int64(most) {
			return 0, fmt.Errorf("%q is not a whole number from %d to %d", text, least, most)
		}
		return T(n), nil
	}, func(n T) string { return strconv.Itoa(int(n)) })
}

func fraction(at *float64) value {
	return field(at, "float", func(text string) (float64, error) {
		share, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(share) || share < 0 || share >= 1 {
			return 0, fmt.Errorf("%q is not a fraction from 0 to below 1, such as 0.075", text)
		}
		return share, nil
	}, func(share float64) string { return strconv.FormatFloat(share, 'g', -1, 64) })
}

func parseDuration(text string, least time.Duration) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil {
		return 0, fmt.Errorf("%q is not a duration such as 30s, 15m or 72h", text)
	}
	if d < least {
		return 0, fmt.Errorf("%s is less than %s", text, least)
	}
	return d, nil
}

func duration(at *time.Duration, least time.Duration) value {
	return field(at, "duration", func(text string) (time.Duration, error) { return parseDuration(text, least) }, time.Duration.String)
}

func wholeSeconds(at *time.Duration, least time.Duration) value {
	return field(at, "duration", func(text string) (time.Duration, error) {
		d, err := parseDuration(text, least)
		if d%time.Second != 0 {
			return 0, fmt.Errorf("%s is not a whole number of seconds", text)
		}
		return d, err
	}, time.Duration.String)
}

func millis(at *int64, least time.Duration) value {
	return field(at, "duration", func(text string) (int64, error) {
		d, err := parseDuration(text, least)
		return d.Milliseconds(), err
	}, func(ms int64) string { return (time.Duration(ms) * time.Millisecond).String() })
}

// choice reads one of some names as the item at the same index.
func choice[T comparable](at *T, names []string, items []T) value {
	return field(at, "string", func(text string) (item T, err error) {
		i := slices.Index(names, text)
		if i < 0 {
			return item, fmt.Errorf("unknown value %q%s", text, hintOrList(text, names))
		}
		return items[i], nil
	}, func(item T) string { return names[slices.Index(items, item)] })
}

func either(at *bool, off, on string) value {
	return choice(at, []string{off, on}, []bool{false, true})
}

func endpoint(at *string) value {
	return field(at, "url", func(text string) (string, error) {
		if parsed, err := url.Parse(text); text != "" && (err != nil || !parsed.IsAbs() || parsed.Hostname() == "") {
			return "", fmt.Errorf("%q is not a URL such as https://host", text)
		}
		return text, nil
	}, itself)
}

// largestQuantity keeps thousandths of a quantity within an int64.
const largestQuantity = math.MaxInt64 / 1000

func parseQuantity(text string, least int64) (resource.Quantity, error) {
	quantity, err := resource.ParseQuantity(text)
	switch {
	case err != nil:
		return quantity, fmt.Errorf("%q is not a quantity such as 500m, 16 or 4Gi", text)
	case quantity.CmpInt64(least) < 0:
		return quantity, fmt.Errorf("%s is less than %s", text, formatBytes(least))
	case quantity.CmpInt64(largestQuantity) > 0:
		return quantity, fmt.Errorf("%s is too large", text)
	}
	return quantity, nil
}

func formatBytes(n int64) string { return resource.NewQuantity(n, resource.BinarySI).String() }

func byteSize(at *int64, least int64) value {
	return field(at, "size", func(text string) (int64, error) {
		quantity, err := parseQuantity(text, least)
		return quantity.Value(), err
	}, formatBytes)
}

func amounts(at *[]*pb.Amount) value {
	return field(at, "amounts", ParseAmounts, FormatAmounts)
}

// ParseAmounts reads a list such as "cpu=16,memory=64Gi,nodes=2", and sorts it by name.
func ParseAmounts(text string) ([]*pb.Amount, error) {
	standard := []string{"cpu", "memory", "pods", "ephemeral-storage", "nodes"}
	byName := map[string]*pb.Amount{}
	err := eachPair(text, func(name, amount string) error {
		extended := strings.Contains(name, "/") || strings.HasPrefix(name, "hugepages-")
		if !extended && !slices.Contains(standard, name) {
			return fmt.Errorf("unknown resource %q%s", name, hintOrList(name, standard))
		}
		quantity, err := parseQuantity(amount, 0)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		byName[name] = &pb.Amount{Name: name, Value: quantity.Value()}
		if name == "cpu" {
			byName[name].Value = quantity.MilliValue()
		}
		return nil
	})
	return slices.SortedFunc(maps.Values(byName), func(a, b *pb.Amount) int { return strings.Compare(a.Name, b.Name) }), err
}

// FormatAmounts writes what ParseAmounts reads.
func FormatAmounts(list []*pb.Amount) string {
	pairs := make([]string, len(list))
	for i, amount := range list {
		text := strconv.FormatInt(amount.Value, 10)
		switch amount.Name {
		case "cpu":
			text = resource.NewMilliQuantity(amount.Value, resource.DecimalSI).String()
		case "memory", "ephemeral-storage":
			text = formatBytes(amount.Value)
		}
		pairs[i] = amount.Name + "=" + text
	}
	return strings.Join(pairs, ",")
}

// eachPair visits the items of a list such as "a=1, b=2".
func eachPair(list string, visit func(name, text string) error) error {
	seen := map[string]bool{}
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		name, text, ok := strings.Cut(item, "=")
		if !ok {
			return fmt.Errorf("%q is not of the form name=value", item)
		}
		if name = strings.TrimSpace(name); seen[name] {
			return fmt.Errorf("%q is given twice", name)
		}
		seen[name] = true
		if err := visit(name, strings.TrimSpace(text)); err != nil {
			return err
		}
	}
	return nil
}

// fixed is a switch of Karpenter's of which karp supports one position.
func fixed(name string, supported bool, why string) option {
	set := func(text string) error {
		on := supported
		if err := boolean(&on).set(text); err != nil {
			return err
		}
		if on != supported {
			return fmt.Errorf("%t is not supported: %s", on, why)
		}
		return nil
	}
	get := func() string { return strconv.FormatBool(supported) }
	return option{name, value{"bool", get, set}, fmt.Sprintf("must be %t: %s", supported, why)}
}
