package apiserver

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/controller/actuator"
)

// Call is one request that karp makes.
type Call struct {
	// Method is the name of a method of actuator.Cluster or cloud.Provider.
	Method string
	// Ref is the object, or has the provider ID as its name. It is empty for a call about no one object.
	Ref actuator.Ref
}

// Client is the server as karp's actuator uses it.
type Client struct {
	Server *Server
	// Send stands for the network. It calls deliver if the request is to arrive.
	Send func(call Call, deliver func() error) error
}

var _ actuator.Cluster = Client{}

const karpManager = "karp"

func keyOfRef(ref actuator.Ref) Key { return Key{Namespace: ref.Namespace, Name: ref.Name} }

// request finds the object that a call names, and lets act work on it.
func request[T any, P Object[T]](c Client, t *Table[T, P], call Call, act func(P) (P, error)) (P, error) {
	var result P
	err := c.Send(call, func() error {
		found, err := t.find(keyOfRef(call.Ref), call.Ref.UID)
		if err == nil {
			result, err = act(found)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return result, nil
}

func get[T any, P Object[T]](c Client, t *Table[T, P], call Call) (P, error) {
	return request(c, t, call, func(found P) (P, error) { return found, nil })
}

func remove[T any, P Object[T]](c Client, t *Table[T, P], call Call) (P, error) {
	return request(c, t, call, func(P) (P, error) {
		t.Delete(keyOfRef(call.Ref))
		return t.Get(keyOfRef(call.Ref)), nil
	})
}

type copyable[T any] interface {
	Object[T]
	DeepCopy() *T
}

// edit applies a change, after which settle undoes what the server would not have stored.
func edit[T any, P copyable[T]](c Client, t *Table[T, P], call Call, change func(P) error, settle func(before, after P)) (P, error) {
	return request(c, t, call, func(before P) (P, error) {
		after := P(before.DeepCopy())
		if err := change(after); err != nil {
			return nil, err
		}
		settle(before, after)
		if unchanged(before, after) {
			return before, nil
		}
		return t.replace(before, after), nil
	})
}

func truncateTimes(conditions []metav1.Condition) {
	for i := range conditions {
		conditions[i].LastTransitionTime = conditions[i].LastTransitionTime.Rfc3339Copy()
	}
}

// GetPool implements actuator.Cluster.
func (c Client) GetPool(_ context.Context, ref actuator.Ref) (*api.NodePool, error) {
	return get(c, c.Server.Pools, Call{"GetPool", ref})
}

// EditPool implements actuator.Cluster.
func (c Client) EditPool(_ context.Context, ref actuator.Ref, change func(*api.NodePool) error) (*api.NodePool, error) {
	return edit(c, c.Server.Pools, Call{"EditPool", ref}, change, func(before, after *api.NodePool) {
		after.Spec = before.Spec
		truncateTimes(after.Status.Conditions)
	})
}

// GetNodeClass implements actuator.Cluster.
func (c Client) GetNodeClass(_ context.Context, ref actuator.Ref) (*api.EC2NodeClass, error) {
	return get(c, c.Server.NodeClasses, Call{"GetNodeClass", ref})
}

// EditNodeClass implements actuator.Cluster.
func (c Client) EditNodeClass(_ context.Context, ref actuator.Ref, change func(*api.EC2NodeClass) error) (*api.EC2NodeClass, error) {
	return edit(c, c.Server.NodeClasses, Call{"EditNodeClass", ref}, change, func(before, after *api.EC2NodeClass) {
		after.Spec = before.Spec
		truncateTimes(after.Status.Conditions)
	})
}

// GetClaim implements actuator.Cluster.
func (c Client) GetClaim(_ context.Context, ref actuator.Ref) (*api.NodeClaim, error) {
	return get(c, c.Server.Claims, Call{"GetClaim", ref})
}

// CreateClaim implements actuator.Cluster.
func (c Client) CreateClaim(_ context.Context, claim *api.NodeClaim) (*api.NodeClaim, error) {
	stored := claim.DeepCopy()
	stored.Status = api.NodeClaimStatus{}
	if err := c.Send(Call{"CreateClaim", actuator.Ref{Name: claim.Name}}, func() error { return c.Server.Claims.Create(stored) }); err != nil {
		return nil, err
	}
	return stored, nil
}

// EditClaim implements actuator.Cluster.
func (c Client) EditClaim(_ context.Context, ref actuator.Ref, change func(*api.NodeClaim) error) (*api.NodeClaim, error) {
	return edit(c, c.Server.Claims, Call{"EditClaim", ref}, change, func(before, after *api.NodeClaim) {
		after.Spec = before.Spec
		truncateTimes(after.Status.Conditions)
	})
}

// DeleteClaim implements actuator.Cluster.
func (c Client) DeleteClaim(_ context.Context, ref actuator.Ref) (*api.NodeClaim, error) {
	return remove(c, c.Server.Claims, Call{"DeleteClaim", ref})
}

// EditNode implements actuator.Cluster.
func (c Client) EditNode(_ context.Context, ref actuator.Ref, change func(*corev1.Node) error) (*corev1.Node, error) {
	return edit(c, c.Server.Nodes, Call{"EditNode", ref}, change, func(before, after *corev1.Node) {
		after.Status = before.Status
		c.Server.recordManager(karpManager, before, after)
	})
}

// DeleteNode implements actuator.Cluster.
func (c Client) DeleteNode(_ context.Context, ref actuator.Ref) error {
	_, err := remove(c, c.Server.Nodes, Call{"DeleteNode", ref})
	return err
}

// PodsOn implements actuator.Cluster.
func (c Client) PodsOn(_ context.Context, node string) ([]*corev1.Pod, error) {
	var pods []*corev1.Pod
	err := c.Send(Call{"PodsOn", actuator.Ref{Name: node}}, func() error {
		for _, pod := range c.Server.PodsOn(node) {
			pods = append(pods, &pod.Pod)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return pods, nil
}

// EvictPod implements actuator.Cluster.
func (c Client) EvictPod(_ context.Context, ref actuator.Ref) error {
	return c.Send(Call{"EvictPod", ref}, func() error { return c.Server.Evict(keyOfRef(ref), ref.UID) })
}

// DeletePod implements actuator.Cluster.
func (c Client) DeletePod(_ context.Context, ref actuator.Ref, graceSeconds int64) error {
	_, err := request(c, c.Server.Pods, Call{"DeletePod", ref}, func(*Pod) (*Pod, error) {
		c.Server.DeletePodWithin(keyOfRef(ref), graceSeconds)
		return nil, nil
	})
	return err
}

// tolerantFamilies holds the families that a family's pods join when they gain a toleration.
type tolerantFamilies map[corev1.Toleration]*Family

// AddToleration implements actuator.Cluster.
func (c Client) AddToleration(_ context.Context, ref actuator.Ref, toleration corev1.Toleration) error {
	_, err := request(c, c.Server.Pods, Call{"AddToleration", ref}, func(pod *Pod) (*Pod, error) {
		if slices.Contains(pod.Spec.Tolerations, toleration) {
			return pod, nil
		}
		families := *Memo(pod.Family, func() *tolerantFamilies { return &tolerantFamilies{} })
		if families[toleration] == nil {
			families[toleration] = &Family{}
		}
		return c.Server.Pods.Edit(KeyOf(pod), func(p *Pod) {
			p.Spec.Tolerations = append(slices.Clip(p.Spec.Tolerations), toleration)
			p.Family = families[toleration]
		}), nil
	})
	return err
}

// EditPodMetadata implements actuator.Cluster.
func (c Client) EditPodMetadata(_ context.Context, ref actuator.Ref, change func(*metav1.ObjectMeta)) (*corev1.Pod, error) {
	pod, err := request(c, c.Server.Pods, Call{"EditPodMetadata", ref}, func(pod *Pod) (*Pod, error) {
		changed := pod.ObjectMeta.DeepCopy()
		change(changed)
		return c.Server.Pods.Edit(KeyOf(pod), func(p *Pod) { p.Labels, p.Annotations, p.Family = changed.Labels, changed.Annotations, &Family{} }), nil
	})
	if err != nil {
		return nil, err
	}
	return &pod.Pod, nil
}

// GetDeployment implements actuator.Cluster.
func (c Client) GetDeployment(_ context.Context, ref actuator.Ref) (*appsv1.Deployment, error) {
	return get(c, c.Server.Deployments, Call{"GetDeployment", ref})
}

// GetReplicaSet reads what a buffer refers to.
func (c Client) GetReplicaSet(_ context.Context, ref actuator.Ref) (*appsv1.ReplicaSet, error) {
	return get(c, c.Server.ReplicaSets, Call{"GetReplicaSet", ref})
}

// GetStatefulSet reads what a buffer refers to.
func (c Client) GetStatefulSet(_ context.Context, ref actuator.Ref) (*appsv1.StatefulSet, error) {
	return get(c, c.Server.StatefulSets, Call{"GetStatefulSet", ref})
}

// GetPodTemplate reads what a buffer refers to.
func (c Client) GetPodTemplate(_ context.Context, ref actuator.Ref) (*corev1.PodTemplate, error) {
	return get(c, c.Server.PodTemplates, Call{"GetPodTemplate", ref})
}

// EditOverlay implements actuator.Cluster.
func (c Client) EditOverlay(_ context.Context, ref actuator.Ref, change func(*api.NodeOverlay) error) (*api.NodeOverlay, error) {
	return edit(c, c.Server.Overlays, Call{"EditOverlay", ref}, change, func(before, after *api.NodeOverlay) {
		after.Spec = before.Spec
		truncateTimes(after.Status.Conditions)
	})
}

// EditBuffer implements actuator.Cluster.
func (c Client) EditBuffer(_ context.Context, ref actuator.Ref, change func(*api.CapacityBuffer) error) (*api.CapacityBuffer, error) {
	return edit(c, c.Server.Buffers, Call{"EditBuffer", ref}, change, func(before, after *api.CapacityBuffer) {
		after.Spec = before.Spec
		truncateTimes(after.Status.Conditions)
	})
}
