package metrics

import (
	"strings"

	dto "github.com/prometheus/client_model/go"

	"github.com/karp-sh/karp/internal/core/model"
)

// A gauge is a metric that is read from the state.
type gauge struct{ name, help string }

func (g gauge) family() *dto.MetricFamily {
	return &dto.MetricFamily{Name: new(g.name), Help: new(g.help), Type: dto.MetricType_GAUGE.Enum()}
}

// families collects gauges' series in any order.
type families struct {
	list    []*dto.MetricFamily
	byGauge map[gauge]*dto.MetricFamily
}

func newFamilies() *families { return &families{byGauge: map[gauge]*dto.MetricFamily{}} }

// add adds a series. Labels are names and values in turn; to Prometheus, an empty one is absent.
func (f *families) add(g gauge, value float64, labels ...string) {
	family := f.byGauge[g]
	if family == nil {
		family = g.family()
		f.byGauge[g], f.list = family, append(f.list, family)
	}
	series := &dto.Metric{Gauge: &dto.Gauge{Value: &value}}
	for i := 0; i < len(labels); i += 2 {
		if labels[i+1] != "" {
			series.Label = append(series.Label, &dto.LabelPair{Name: new(labels[i]), Value: new(labels[i+1])})
		}
	}
	family.Metric = append(family.Metric, series)
}

func (f *families) addAmount(g gauge, resource string, amount int64, labels ...string) {
	f.add(g, inUnits(resource, amount), append(labels[:len(labels):len(labels)], "resource_type", snakeCase(resource))...)
}

// inUnits gives CPU in cores.
func inUnits(resource string, amount int64) float64 {
	if resource == model.ResourceCPU {
		return float64(amount) / 1000
	}
	return float64(amount)
}

func snakeCase(name string) string { return strings.ReplaceAll(strings.ToLower(name), "-", "_") }

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
