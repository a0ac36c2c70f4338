package model

import pb "github.com/karp-sh/karp/proto"

// IsDaemonOrMirror reports whether a template's pods belong to one node: a DaemonSet's, or mirrors of static pods.
func IsDaemonOrMirror(t *pb.PodTemplate) bool {
	kind := t.GetOwner().GetKind()
	return kind == KindDaemonSet || kind == KindNode
}
