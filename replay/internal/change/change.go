// Package change reads the manifests and settings that diff and whatif put in place of the recorded ones.
package change

import (
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/manifest"
	"github.com/karp-sh/karp/internal/settings"
	pb "github.com/karp-sh/karp/proto"
)

// Change is checked input. Its zero value changes nothing.
type Change struct {
	Objects  []metav1.Object
	Settings map[string]string
	Warnings []string
	// Revise, if set, edits each recorded version of an object in a fork, where Objects would replace them all.
	// It may change what it is given.
	Revise func(metav1.Object) metav1.Object
}

// Revised returns a rebuilt object as a fork is to have it.
func (c *Change) Revised(object metav1.Object) metav1.Object {
	if c.Revise == nil {
		return object
	}
	return c.Revise(object)
}

// Read refuses manifests whose meaning is in doubt, and settings that karp would not start with.
func Read(paths []string, stdin io.Reader, values map[string]string) (*Change, error) {
	if _, err := settings.With(settings.Default(), values); err != nil {
		return nil, err
	}
	c := &Change{Settings: values}
	if len(paths) == 0 {
		return c, nil
	}
	set, err := manifest.ReadSound(paths, stdin)
	if err != nil {
		return nil, err
	}
	if c.Objects = manifest.All[metav1.Object](set); len(c.Objects) == 0 {
		return nil, manifest.ErrEmpty
	}
	for _, warning := range set.Findings.Warnings() {
		c.Warnings = append(c.Warnings, warning.String())
	}
	return c, nil
}

// Empty reports whether nothing is changed.
func (c *Change) Empty() bool { return len(c.Objects)+len(c.Settings) == 0 }

// Over returns recorded settings with the changed ones applied.
func (c *Change) Over(recorded *pb.Settings) (*pb.Settings, error) {
	if recorded == nil || len(c.Settings) == 0 {
		return recorded, nil
	}
	return settings.With(recorded, c.Settings)
}
