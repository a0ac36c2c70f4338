// Package change reads the manifests and settings that preview, whatif and diff put in place of the recorded ones.
package change

import (
	"io"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/manifest"
	"github.com/karp-sh/karp/internal/settings"
	pb "github.com/karp-sh/karp/proto"
)

// Change is checked input. Its zero value changes nothing.
type Change struct {
	Objects  []metav1.Object
	Settings map[string]string
	// NewImages names the node classes that will give other images.
	NewImages []string
	// Base has objects as they are applied now, and shows what a log does not record.
	Base     []metav1.Object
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
	for _, object := range set.Objects {
		if object.OmitsReplicas {
			leaveReplicas(object.Value)
		}
	}
	for _, warning := range set.Findings.Warnings() {
		c.Warnings = append(c.Warnings, warning.String())
	}
	return c, nil
}

// leaveReplicas takes the default back, since kubectl apply leaves a running workload as large as it is.
func leaveReplicas(object metav1.Object) {
	switch o := object.(type) {
	case *appsv1.Deployment:
		o.Spec.Replicas = nil
	case *appsv1.StatefulSet:
		o.Spec.Replicas = nil
	}
}

// ReadBase reads Base. A class that selects its images otherwise than it did there gets a new image.
func (c *Change) ReadBase(paths []string, stdin io.Reader) error {
	if len(paths) == 0 {
		return nil
	}
	set, err := manifest.ReadSound(paths, stdin)
	if err != nil {
		return err
	}
	c.Base = manifest.All[metav1.Object](set)
	for _, before := range manifest.All[*api.EC2NodeClass](set) {
		if class := Find(c.Objects, before); class != nil && !equality.Semantic.DeepEqual(before.Spec.AMISelectorTerms, class.Spec.AMISelectorTerms) {
			c.NewImages = append(c.NewImages, class.Name)
		}
	}
	return nil
}

// Find returns the object that has the kind and the name of another, or nil.
func Find[T metav1.Object](objects []metav1.Object, like T) (found T) {
	for _, object := range objects {
		if typed, ok := object.(T); ok && typed.GetName() == like.GetName() && typed.GetNamespace() == like.GetNamespace() {
			return typed
		}
	}
	return found
}

// Empty reports whether nothing is changed.
func (c *Change) Empty() bool { return len(c.Objects)+len(c.Settings)+len(c.NewImages) == 0 }

// Over returns recorded settings with the changed ones applied.
func (c *Change) Over(recorded *pb.Settings) (*pb.Settings, error) {
	if recorded == nil || len(c.Settings) == 0 {
		return recorded, nil
	}
	return settings.With(recorded, c.Settings)
}
