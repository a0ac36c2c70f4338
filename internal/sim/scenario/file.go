package scenario

import (
	"errors"
	"io"

	"go.yaml.in/yaml/v3"

	"github.com/karp-sh/karp/internal/manifest"
)

// Load reads and checks a scenario file, and the files that it names. The error has a line for each mistake.
func Load(path string) (*Scenario, error) {
	s := New()
	s.file = path
	if err := manifest.DecodeFile(path, s); err != nil {
		return nil, err
	}
	var failures []error
	read := func(m *Manifests) {
		if m != nil {
			warnings, err := m.read(path)
			s.Warnings, failures = append(s.Warnings, warnings...), append(failures, err)
		}
	}
	if s.Catalog != nil {
		failures = append(failures, s.Catalog.read(path))
	}
	read(s.Manifests)
	for i := range s.Timeline {
		step := &s.Timeline[i]
		if step.Apply != nil && step.Validate != nil && !*step.Validate {
			if err := step.Apply.prune(path); err != nil {
				failures = append(failures, err)
				continue
			}
			step.Validate = nil
		}
		read(step.Apply)
	}
	if err := errors.Join(failures...); err != nil {
		return nil, err
	}
	if err := s.Check(); err != nil {
		return nil, err
	}
	return s, nil
}

// Write gives the scenario as one file that needs no other.
func (s *Scenario) Write(w io.Writer) error {
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	return errors.Join(encoder.Encode(s), encoder.Close())
}

func problemAt(file string, line int, field, message string) error {
	return manifest.Findings{{Severity: manifest.Error, File: file, Line: line, Field: field, Message: message}}.Err()
}
