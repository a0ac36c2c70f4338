package binder

import (
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	volumehelper "k8s.io/component-helpers/storage/volume"

	"github.com/karp-sh/karp/internal/sim/apiserver"
)

// A mount is one volume claim of the pod being placed.
type mount struct {
	claim  apiserver.Key
	driver string
	// reach is nil where any node will do.
	reach *nodeaffinity.LazyErrorNodeSelector
	// selected is the node that the claim is being provisioned for.
	selected string
}

func volumeLimitsOf(csiNode *storagev1.CSINode) map[string]int {
	if csiNode == nil {
		return nil
	}
	limits := map[string]int{}
	for _, driver := range csiNode.Spec.Drivers {
		if driver.Allocatable != nil && driver.Allocatable.Count != nil {
			limits[driver.Name] = int(*driver.Allocatable.Count)
		}
	}
	return limits
}

// readMounts returns what keeps the pod off every node, or "".
func (a *attempt) readMounts(pod *apiserver.Pod) (obstacle string) {
	for _, name := range pod.ClaimNames() {
		m := mount{claim: apiserver.Key{Namespace: pod.Namespace, Name: name}}
		claim := a.server.VolumeClaims.Get(m.claim)
		if claim == nil {
			return fmt.Sprintf("persistentvolumeclaim %q not found", name)
		}
		var reach *corev1.NodeSelector
		if volume := a.server.Volumes.Named(claim.Spec.VolumeName); volume != nil {
			if volume.Spec.NodeAffinity != nil {
				reach = volume.Spec.NodeAffinity.Required
			}
		} else {
			class := a.server.ClassOf(claim)
			if claim.Spec.VolumeName != "" || !apiserver.WaitsForConsumer(class) {
				return "pod has unbound immediate PersistentVolumeClaims"
			}
			reach, m.selected = allowedNodes(class), claim.Annotations[volumehelper.AnnSelectedNode]
		}
		if reach != nil {
			m.reach = nodeaffinity.NewLazyErrorNodeSelector(reach)
		}
		m.driver = a.server.DriverOf(m.claim)
		a.mounts = append(a.mounts, m)
	}
	return ""
}

func allowedNodes(class *storagev1.StorageClass) *corev1.NodeSelector {
	if len(class.AllowedTopologies) == 0 {
		return nil
	}
	selector := &corev1.NodeSelector{}
	for _, allowed := range class.AllowedTopologies {
		var t corev1.NodeSelectorTerm
		for _, e := range allowed.MatchLabelExpressions {
			t.MatchExpressions = append(t.MatchExpressions, corev1.NodeSelectorRequirement{Key: e.Key, Operator: corev1.NodeSelectorOpIn, Values: e.Values})
		}
		selector.NodeSelectorTerms = append(selector.NodeSelectorTerms, t)
	}
	return selector
}

func (a *attempt) filterVolumes(n *node) refusal {
	for _, m := range a.mounts {
		if m.selected != "" && m.selected != n.name {
			return volumeElsewhere
		}
		if m.reach != nil {
			if reached, _ := m.reach.Match(n.object); !reached { // A term that does not parse matches no node.
				return volumeElsewhere
			}
		}
	}
	for _, m := range a.mounts {
		if limit, limited := n.volumeLimits[m.driver]; limited && n.claims[m.claim] == 0 && a.attachedWith(n, m.driver) > limit {
			return tooManyVolumes
		}
	}
	return fits
}

// attachedWith counts the volumes of one driver that a node would have with the pod on it.
func (a *attempt) attachedWith(n *node, driver string) int {
	count := 0
	for claim := range n.claims {
		if a.server.DriverOf(claim) == driver {
			count++
		}
	}
	for _, m := range a.mounts {
		if m.driver == driver && n.claims[m.claim] == 0 {
			count++
		}
	}
	return count
}

// selectNodeForVolumes tells the provisioner where to make the pod's volumes.
func (b *Binder) selectNodeForVolumes(pod *apiserver.Pod, n *node) {
	for _, name := range pod.ClaimNames() {
		key := apiserver.Key{Namespace: pod.Namespace, Name: name}
		if b.server.VolumeClaims.Get(key).Spec.VolumeName == "" {
			b.server.VolumeClaims.Edit(key, func(claim *corev1.PersistentVolumeClaim) {
				annotations := map[string]string{}
				maps.Copy(annotations, claim.Annotations)
				annotations[volumehelper.AnnSelectedNode] = n.name
				claim.Annotations = annotations
			})
		}
	}
}
