package metrics

import (
	"strings"

	dto "github.com/prometheus/client_model/go"

	"github.com/karp-sh/karp/internal/model"
)

// A gauge is a metric that is read from the state.
type gauge struct{ name, help string }

// families collects gauges' series. It shares equal labels between them, which a Collector cannot:
// with a series for each of 150,000 pods, that is most of a scrape's memory.
type families struct {
	list    []*dto.MetricFamily
	byGauge map[gauge]*dto.MetricFamily
	pairs   map[[2]string]*dto.LabelPair
}

func newFamilies() *families {
	return &families{byGauge: map[gauge]*dto.MetricFamily{}, pairs: map[[2]string]*dto.LabelPair{}}
}

// add adds a series. Labels are names and values in turn; to Prometheus, an empty one is absent.
func (f *families) add(g gauge, value float64, labels ...string) {
	family := f.byGauge[g]
	if family == nil {
		family = &dto.MetricFamily{Name: new(g.name), Help: new(g.help), Type: dto.MetricType_GAUGE.Enum()}
		f.byGauge[g], f.list = family, append(f.list, family)
	}
	series := &dto.Metric{Gauge: &dto.Gauge{Value: &value}, Label: make([]*dto.LabelPair, 0, len(labels)/2)}
	for i := 0; i < len(labels); i += 2 {
		if labels[i+1] != "" {
			series.Label = append(series.Label, f.pair(labels[i], labels[i+1]))
		}
	}
	family.Metric = append(family.Metric, series)
}

func (f *families) pair(name, value string) *dto.LabelPair {
	pair := f.pairs[[2]string{name, value}]
	if pair == nil {
		pair = &dto.LabelPair{Name: new(name), Value: new(value)}
		f.pairs[[2]string{name, value}] = pair
	}
	return pair
}

// addAmount adds a series for a resource, with CPU in cores.
func (f *families) addAmount(g gauge, resource string, amount int64, labels ...string) {
	value := float64(amount)
	if resource == model.ResourceCPU {
		value /= 1000
	}
	f.add(g, value, append(labels[:len(labels):len(labels)], "resource_type", snakeCase(resource))...)
}

func snakeCase(name string) string { return strings.ReplaceAll(strings.ToLower(name), "-", "_") }

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
