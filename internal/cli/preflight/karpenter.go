package preflight

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/karp-sh/karp/internal/settings"
)

const (
	karpenterLabel = "app.kubernetes.io/name=karpenter"
	karpLabel      = "app.kubernetes.io/name=karp"
)

// checkKarpenter compares karp with the Karpenter that runs: the lease, the gates and the settings.
func (in *inspection) checkKarpenter(ctx context.Context) {
	holder := in.checkLease(ctx)
	pod, err := in.findKarpenter(ctx, holder)
	handedOver := in.isKarp(ctx, holder)
	in.checkGatedKinds(ctx, pod != nil || handedOver)
	switch {
	case err != nil:
		in.add(Warning, Karpenter, "", "its gates and settings were not compared with karp's: "+err.Error())
	case pod == nil && handedOver:
		in.ran(Karpenter, "the lease, which karp holds")
		return
	case pod == nil && holder != "":
		in.add(Warning, Karpenter, "", "no pod of Karpenter's was found, so the gates and settings of the lease's holder "+holder+" were not compared with karp's")
	case pod != nil:
		in.compareSettings(pod)
		in.ran(Karpenter, "the lease, and the gates and settings of "+pod.Namespace+"/"+pod.Name)
		return
	}
	in.ran(Karpenter, "the lease; no running Karpenter was found")
}

// checkLease returns who holds a lease with the name of karp's, if anyone does and it can be read.
func (in *inspection) checkLease(ctx context.Context) (holder string) {
	// No lease is in the namespace "", so all are listed. A missing right has its own finding.
	leases, err := in.reader.Rivals(ctx, "", in.LeaderElectionName)
	if err != nil && !apierrors.IsForbidden(err) {
		in.add(Warning, Karpenter, "", "the leases could not be listed: "+err.Error())
	}
	for _, lease := range leases {
		if holder = cmp.Or(holder, lease.Holder); lease.Holder != "" {
			in.checkLeaseNamespace(lease.Namespace)
		}
	}
	return holder
}

func (in *inspection) checkLeaseNamespace(theirs string) {
	switch {
	case in.DisableLeaderElection:
		in.add(Error, Karpenter, "", "karp would take no lease, and so act beside the leader: unset DISABLE_LEADER_ELECTION")
	case theirs != in.leaseNamespace():
		in.add(Error, Karpenter, "", fmt.Sprintf("its lease is in %s and karp's in %s: set --leader-election-namespace (the chart's settings.leaderElectionNamespace) to %[1]s",
			theirs, in.leaseNamespace()))
	}
}

// podOf selects the pod of a lease's holder. Karpenter and karp both hold it as the pod's name and a suffix.
func podOf(holder string) string {
	name, _, _ := strings.Cut(holder, "_")
	return fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()
}

// isKarp reports whether a lease's holder is known to be one of karp's pods.
func (in *inspection) isKarp(ctx context.Context, holder string) bool {
	if holder == "" {
		return false
	}
	pods, err := in.reader.Typed.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: karpLabel, FieldSelector: podOf(holder)})
	return err == nil && len(pods.Items) > 0
}

// findKarpenter prefers the pod that leads. Under another label than its chart's, only that one can be found.
func (in *inspection) findKarpenter(ctx context.Context, holder string) (*corev1.Pod, error) {
	const running = "status.phase=Running"
	searches := []metav1.ListOptions{{LabelSelector: karpenterLabel, FieldSelector: running}}
	if holder != "" {
		searches = slices.Insert(searches, 0, metav1.ListOptions{FieldSelector: running + "," + podOf(holder)})
	}
	for _, search := range searches {
		pods, err := in.reader.Typed.CoreV1().Pods(metav1.NamespaceAll).List(ctx, search)
		if err != nil {
			return nil, err
		}
		for i := range pods.Items {
			if pods.Items[i].DeletionTimestamp == nil && controllerOf(&pods.Items[i]) != nil {
				return &pods.Items[i], nil
			}
		}
	}
	return nil, nil
}

// controllerOf tells Karpenter's container from a sidecar, and from karp's, by its chart's name for it or by a variable that only it has.
func controllerOf(pod *corev1.Pod) *corev1.Container {
	for i, c := range pod.Spec.Containers {
		if c.Name == "controller" || slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == "KARPENTER_SERVICE" }) {
			return &pod.Spec.Containers[i]
		}
	}
	return nil
}

// variablesOf gives a container's flags as variables too. unread names those whose values are kept elsewhere.
func variablesOf(c *corev1.Container) (variables map[string]string, unread []string) {
	variables = map[string]string{}
	for _, v := range c.Env {
		if from := v.ValueFrom; from == nil {
			variables[v.Name] = v.Value
		} else if from.ConfigMapKeyRef != nil || from.SecretKeyRef != nil {
			unread = append(unread, v.Name)
		}
	}
	words := slices.Concat(c.Command, c.Args)
	for i, word := range words {
		name, value, joined := strings.Cut(strings.TrimLeft(word, "-"), "=")
		switch {
		case !strings.HasPrefix(word, "-"):
			continue
		case joined:
		case i+1 < len(words) && !strings.HasPrefix(words[i+1], "-"):
			value = words[i+1]
		default:
			value = "true"
		}
		variables[strings.ToUpper(strings.ReplaceAll(name, "-", "_"))] = value
	}
	return variables, unread
}

func (in *inspection) compareSettings(pod *corev1.Pod) {
	container := controllerOf(pod)
	variables, unread := variablesOf(container)
	if len(container.EnvFrom) > 0 {
		in.add(Warning, Karpenter, "envFrom", "karp cannot read these, so compare them yourself")
	}
	for _, name := range unread {
		in.add(Warning, Karpenter, name, "karp cannot read these, so compare them yourself")
	}
	in.checkLeaseNamespace(cmp.Or(variables["LEADER_ELECTION_NAMESPACE"], pod.Namespace))
	for _, d := range in.Differences(variables) {
		if d.Unsupported != nil {
			in.add(Error, Karpenter, d.Name, "Karpenter has this, and karp lacks it: "+d.Unsupported.Error())
		} else if !slices.Contains(unread, d.Name) && (len(container.EnvFrom) == 0 || variables[d.Name] != "") {
			severity, effect := effectOf(d)
			values := fmt.Sprintf("Karpenter has %q and karp %q", d.Theirs, d.Ours)
			if d.Withheld {
				values = "Karpenter's differs from karp's"
			}
			in.add(severity, Karpenter, d.Name, values+effect)
		}
	}
}

// lossWithout says what comes of handing a cluster that uses a gate to a karp that has it off.
var lossWithout = map[string]string{
	"NodeOverlay":    "karp would plan without the overlays' prices and resources",
	"CapacityBuffer": "karp would remove the nodes that buffers keep",
	"StaticCapacity": "karp would launch nothing for static pools",
}

func effectOf(d settings.Difference) (Result, string) {
	switch d.Name {
	case "CLUSTER_NAME":
		return Error, ", so karp would not own the instances"
	case "LEADER_ELECTION_NAME", "DISABLE_LEADER_ELECTION":
		return Error, ", so the two could act together"
	}
	if loss := lossWithout[d.Name]; loss != "" && d.Theirs == "true" {
		return Error, ", so " + loss
	}
	return Warning, ""
}
