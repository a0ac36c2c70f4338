package model

import (
	"strings"

	pb "github.com/karp-sh/karp/proto"
)

// IsDaemonOrMirror reports whether a template's pods belong to one node: a DaemonSet's, or mirrors of static pods.
func IsDaemonOrMirror(t *pb.PodTemplate) bool {
	kind := t.GetOwner().GetKind()
	return kind == KindDaemonSet || kind == KindNode
}

// DeploymentOf returns the name of a template's Deployment, or "". That names its ReplicaSets after itself and their revisions.
func DeploymentOf(t *pb.PodTemplate) string {
	if t.GetOwner().GetKind() != KindReplicaSet {
		return ""
	}
	if name, found := strings.CutSuffix(t.Owner.Name, "-"+Labels(t.Labels).Value(LabelRevision)); found {
		return name
	}
	return ""
}

// ControllerOf names what keeps a number of a template's pods running, as `Kind namespace/name`. It returns "" for
// bare pods, daemons, mirrors and the pods of Jobs.
func ControllerOf(t *pb.PodTemplate) string {
	if name := DeploymentOf(t); name != "" {
		return KindDeployment + " " + t.Namespace + "/" + name
	}
	if t.Owner == nil || t.Owner.Kind == KindJob || IsDaemonOrMirror(t) {
		return ""
	}
	return t.Owner.Kind + " " + t.Namespace + "/" + t.Owner.Name
}

// IsOperatorTool reports whether a field manager is a program that people run by hand.
func IsOperatorTool(manager string) bool {
	switch manager {
	case "kubectl", "kubectl-cordon", "kubectl-drain", "kubectl-taint", "kubectl-edit", "kubectl-patch", "k9s":
		return true
	default:
		return false
	}
}
