// Package describe words the log's data for people. Every result is one line, safe for a terminal,
// with no capital or full stop of its own, so that it can stand in a table or a longer sentence.
package describe

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
)

// Clean escapes whatever could end a line, move the cursor or reorder text.
func Clean(text string) string {
	hidden := func(r rune) bool { return r == utf8.RuneError || !unicode.IsGraphic(r) }
	if !strings.ContainsFunc(text, hidden) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if hidden(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Dollars gives micro-dollars as "$12.34" or, under ten dollars, with up to four places.
func Dollars(micros int64) string {
	sign, size := "", uint64(micros)
	if micros < 0 {
		sign, size = "-", -size
	}
	if size >= 10_000_000 {
		cents := (size + 5000) / 10_000
		return fmt.Sprintf("%s$%d.%02d", sign, cents/100, cents%100)
	}
	rounded := (size + 50) / 100
	text := fmt.Sprintf("%s$%d.%04d", sign, rounded/10_000, rounded%10_000)
	return strings.TrimSuffix(strings.TrimSuffix(text, "0"), "0")
}

// Price gives micro-dollars an hour, as "$0.0752/h".
func Price(micros int64) string { return Dollars(micros) + "/h" }

// Time gives a moment in UTC, to the second.
func Time(ms int64) string { return time.UnixMilli(ms).UTC().Format(time.RFC3339) }

// Duration gives a length of time in its two largest units, as "250ms", "1m30s" or "2d4h".
func Duration(ms int64) string {
	pair := func(large int64, largeUnit string, small int64, smallUnit string) string {
		if rest := ms % large / small; rest != 0 {
			return fmt.Sprintf("%d%s%d%s", ms/large, largeUnit, max(rest, -rest), smallUnit)
		}
		return fmt.Sprintf("%d%s", ms/large, largeUnit)
	}
	switch size := max(ms, -ms); {
	case size >= model.Day:
		return pair(model.Day, "d", model.Hour, "h")
	case size >= model.Hour:
		return pair(model.Hour, "h", model.Minute, "m")
	case size >= model.Minute:
		return pair(model.Minute, "m", model.Second, "s")
	case size >= model.Second || size == 0:
		return decimal(float64(ms)/1000, 1) + "s"
	}
	return fmt.Sprintf("%dms", ms)
}

func decimal(value float64, places int) string {
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(value, 'f', places, 64), "0"), ".")
}

// Bytes gives a size in binary units, as "512Mi" or "7.25Gi".
func Bytes(n int64) string {
	value, unit := float64(n), ""
	for _, larger := range []string{"Ki", "Mi", "Gi", "Ti", "Pi"} {
		// Limits are written as 1500Gi, which 1.46Ti would hide.
		if size := max(value, -value); size < 1024 || (unit == "Gi" && size < 10_000 && n%(1<<40) != 0) {
			break
		}
		value, unit = value/1024, larger
	}
	return decimal(value, 2) + unit
}

// Quantity gives an amount of a resource without its name, as "1.5" (cpu) or "4Gi".
func Quantity(resource string, value int64) string {
	switch {
	case resource == model.ResourceCPU:
		return decimal(float64(value)/1000, 3)
	case resource == model.ResourceMemory, resource == model.ResourceStorage, strings.HasPrefix(resource, "hugepages-"):
		return Bytes(value)
	}
	return strconv.FormatInt(value, 10)
}

// Resources lists the amounts that are not zero, as "cpu 2, memory 4Gi, pods 1".
func Resources(r *pb.Resources) string {
	return amounts(model.ResourcesOf(r).Amounts())
}

func amounts(all []model.Amount) string {
	if len(all) == 0 {
		return "nothing"
	}
	return Clean(strings.Join(phrase.Each(all, func(a model.Amount) string { return a.Name + " " + Quantity(a.Name, a.Value) }), ", "))
}

// Count gives a number with a noun whose plural takes an s, as "1 pod" or "3 pods".
func Count[N int | int32 | int64 | uint64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// List names the first few items and counts the rest.
func List(items []string) string {
	const shown = 5
	if len(items) > shown+1 {
		return Clean(fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown))
	}
	return Clean(strings.Join(items, ", "))
}

// Offering gives "m5.large spot in us-east-1a at $0.035/h", leaving out what is not set.
func Offering(o *pb.Offering) string {
	text := o.GetInstanceType() + phrase.With(" ", model.CapacityTypeLabel(o.GetCapacityType())) + phrase.With(" in ", o.GetZone()) +
		phrase.When(o.GetPartition() > 0, fmt.Sprint(", partition ", o.GetPartition())) + phrase.With(" under ", o.GetReservation())
	if o.GetPriceMicros() != 0 && o.GetReservation() == "" {
		text += " at " + Price(o.GetPriceMicros())
	}
	return Clean(strings.TrimSpace(text))
}

// Word gives an enum's value in lower case without its prefix, as "never registered" or "leader".
func Word(value protoreflect.Enum) string {
	values := value.Descriptor().Values()
	known := values.ByNumber(value.Number())
	if known == nil {
		return fmt.Sprintf("unknown (%d)", value.Number())
	}
	zero := string(values.ByNumber(0).Name())
	name := strings.TrimPrefix(string(known.Name()), zero[:strings.LastIndex(zero, "_")+1])
	return strings.ToLower(strings.ReplaceAll(name, "_", " "))
}

func until(ms int64) string { return phrase.When(ms != 0, " until "+Time(ms)) }

// clauses joins the parts that are not empty.
func clauses(parts ...string) string {
	var text string
	for _, part := range parts {
		if part != "" {
			text += phrase.When(text != "", "; ") + part
		}
	}
	return text
}
