// Package api holds the Go types of the NodePool, NodeClaim and EC2NodeClass resources. They are
// field-compatible with Karpenter's, and the files in deploy/crds are generated from them.
//
// +kubebuilder:object:generate=true
// +groupName=karpenter.sh
// +versionName=v1
package api

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// API groups, versions and kinds.
const (
	Group         = "karpenter.sh"
	AWSGroup      = "karpenter.k8s.aws"
	Version       = "v1"
	APIVersion    = Group + "/" + Version
	AWSAPIVersion = AWSGroup + "/" + Version

	KindNodePool     = "NodePool"
	KindNodeClaim    = "NodeClaim"
	KindEC2NodeClass = "EC2NodeClass"
)

// The group versions of NodePool and NodeClaim, and of EC2NodeClass.
var (
	GroupVersion    = schema.GroupVersion{Group: Group, Version: Version}
	AWSGroupVersion = schema.GroupVersion{Group: AWSGroup, Version: Version}
)

// AddToScheme registers the three kinds and their lists.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &NodePool{}, &NodePoolList{}, &NodeClaim{}, &NodeClaimList{})
	scheme.AddKnownTypes(AWSGroupVersion, &EC2NodeClass{}, &EC2NodeClassList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	metav1.AddToGroupVersion(scheme, AWSGroupVersion)
	return nil
}
