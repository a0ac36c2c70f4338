package apiserver

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ObjectID names an object of any kind. Owners are matched by it and not by UID, so that
// manifests can refer to each other without knowing UIDs.
type ObjectID struct {
	Kind string
	Key
}

// ControllerOf returns the owner that manages an object, or the zero value.
func ControllerOf(object metav1.Object) ObjectID {
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		return ownerID(object, *owner)
	}
	return ObjectID{}
}

// OwnedBy returns the references of an object that a controller makes.
func OwnedBy(apiVersion, kind string, owner metav1.Object) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: owner.GetName(), UID: owner.GetUID(), Controller: new(true)}}
}

func ownerID(object metav1.Object, owner metav1.OwnerReference) ObjectID {
	if owner.Kind == "Node" {
		return ObjectID{owner.Kind, Key{Name: owner.Name}}
	}
	return ObjectID{owner.Kind, Key{Namespace: object.GetNamespace(), Name: owner.Name}}
}

func (s *Server) own(kind string, object metav1.Object, collect func()) {
	for _, reference := range object.GetOwnerReferences() {
		owner := ownerID(object, reference)
		if s.dependents[owner] == nil {
			s.dependents[owner] = map[ObjectID]func(){}
		}
		s.dependents[owner][ObjectID{kind, KeyOf(object)}] = collect
	}
}

func (s *Server) disown(kind string, object metav1.Object) {
	for _, reference := range object.GetOwnerReferences() {
		owner := ownerID(object, reference)
		delete(s.dependents[owner], ObjectID{kind, KeyOf(object)})
		if len(s.dependents[owner]) == 0 {
			delete(s.dependents, owner)
		}
	}
}

// Dependents returns the keys of an owner's objects of one kind, by name.
func (s *Server) Dependents(owner ObjectID, kind string) []Key {
	var keys []Key
	for _, id := range s.dependentIDs(owner) {
		if id.Kind == kind {
			keys = append(keys, id.Key)
		}
	}
	return keys
}

func (s *Server) dependentIDs(owner ObjectID) []ObjectID {
	return slices.SortedFunc(maps.Keys(s.dependents[owner]), func(a, b ObjectID) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind))
	})
}

// collectDependents deletes in the background, as kubectl asks by default.
func (s *Server) collectDependents(kind string, gone metav1.Object) {
	owner := ObjectID{kind, KeyOf(gone)}
	for _, id := range s.dependentIDs(owner) {
		s.Clock.After(Latency, s.dependents[owner][id])
	}
}
