// Package api holds the Go types of the NodePool, NodeClaim, EC2NodeClass, NodeOverlay and CapacityBuffer
// resources. They are field-compatible with Karpenter's, and the files in deploy/crds are generated from them.
//
// +kubebuilder:object:generate=true
// +groupName=karpenter.sh
// +versionName=v1
package api

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// API groups, versions and kinds.
const (
	Group         = "karpenter.sh"
	AWSGroup      = "karpenter.k8s.aws"
	Version       = "v1"
	APIVersion    = Group + "/" + Version
	AWSAPIVersion = AWSGroup + "/" + Version

	OverlayAPIVersion = Group + "/v1alpha1"
	BufferGroup       = "autoscaling.x-k8s.io"
	BufferAPIVersion  = BufferGroup + "/v1beta1"

	KindNodePool       = "NodePool"
	KindNodeClaim      = "NodeClaim"
	KindEC2NodeClass   = "EC2NodeClass"
	KindNodeOverlay    = "NodeOverlay"
	KindCapacityBuffer = "CapacityBuffer"
)

// GroupVersion is that of NodePool and NodeClaim.
var GroupVersion = schema.GroupVersion{Group: Group, Version: Version}
