package metrics

import (
	"bufio"
	"bytes"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
)

// stream writes series as they are made, through one message that it reuses. Gathering a series for
// each of 150,000 pods first would take more memory than the state does.
type stream struct {
	out    *bufio.Writer
	family *dto.MetricFamily
	pairs  []*dto.LabelPair
	text   bytes.Buffer
	// headerBytes is the length of the lines that the encoder puts before every series of the family.
	headerBytes int
}

func (s *stream) begin(g gauge) {
	s.family, s.headerBytes = g.family(), 0
	s.family.Metric = []*dto.Metric{{Gauge: &dto.Gauge{Value: new(0.0)}}}
}

// add takes labels as families.add does.
func (s *stream) add(value float64, labels ...string) {
	used := 0
	for i := 0; i < len(labels); i += 2 {
		if labels[i+1] == "" {
			continue
		}
		if used == len(s.pairs) {
			s.pairs = append(s.pairs, &dto.LabelPair{Name: new(string), Value: new(string)})
		}
		*s.pairs[used].Name, *s.pairs[used].Value = labels[i], labels[i+1]
		used++
	}
	series := s.family.Metric[0]
	series.Label, *series.Gauge.Value = s.pairs[:used], value
	s.text.Reset()
	_, _ = expfmt.MetricFamilyToText(&s.text, s.family) // It fails only for a family with no name or no series.
	text := s.text.Bytes()
	_, _ = s.out.Write(text[s.headerBytes:]) // The writer keeps its first error.
	if s.headerBytes == 0 {
		s.headerBytes = bytes.LastIndexByte(text[:len(text)-1], '\n') + 1
	}
}
