package kubeevents

import (
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// These return the objects that exist, of those that a decision names.

func podObject(pod *pb.PodRef) Object {
	return Object{Kind: pb.ObjectKind_OBJECT_KIND_POD, Namespace: pod.Namespace, Name: pod.Name, UID: pod.Uid}
}

func claimAndNode(h *state.Host) []Object {
	var objects []Object
	if h != nil && h.Claim != nil {
		objects = append(objects, Object{Kind: pb.ObjectKind_OBJECT_KIND_CLAIM, Name: h.Claim.Name, UID: h.Claim.Uid})
	}
	if h != nil && h.Node != nil {
		objects = append(objects, Object{Kind: pb.ObjectKind_OBJECT_KIND_NODE, Name: h.Node.Name, UID: h.Node.Uid})
	}
	return objects
}

func (a author) hosts(claims ...string) []Object {
	var objects []Object
	for _, claim := range claims {
		objects = append(objects, claimAndNode(a.HostOfClaim(claim))...)
	}
	return objects
}

func (a author) pool(name string) []Object {
	if pool := a.Pools.Get(name); pool != nil {
		return []Object{{Kind: pb.ObjectKind_OBJECT_KIND_POOL, Name: name, UID: pool.Uid}}
	}
	return nil
}

func (a author) pools() []Object {
	var objects []Object
	for name := range a.Pools.All() {
		objects = append(objects, a.pool(name)...)
	}
	return objects
}

func (a author) nodeClass(name string) []Object {
	if class := a.NodeClasses.Get(name); class != nil {
		return []Object{{Kind: pb.ObjectKind_OBJECT_KIND_NODE_CLASS, Name: name, UID: class.Uid}}
	}
	return nil
}

func (a author) nodeClasses() []Object {
	var objects []Object
	for name := range a.NodeClasses.All() {
		objects = append(objects, a.nodeClass(name)...)
	}
	return objects
}
