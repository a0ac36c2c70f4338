package nodeclass

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// selection is what some terms of one version of a class last selected.
type selection[T any] struct {
	items      []T
	uid        types.UID
	generation int64
	at         time.Time
}

// refresh fills a list of the status: from the last selection while that is young, or else by resolve.
func (s *selection[T]) refresh(v *verdict, life time.Duration, list *[]T, resolve func() error) error {
	if s.uid == v.class.UID && s.generation == v.class.Generation && v.now.Before(s.at.Add(life)) {
		*list = slices.Clone(s.items)
		return nil
	}
	err := resolve()
	if err == nil {
		*s = selection[T]{slices.Clone(*list), v.class.UID, v.class.Generation, v.now}
	}
	return err
}
