package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/text/phrase"
)

const (
	instanceLabel = "app.kubernetes.io/instance"
	chartLogDir   = "/var/lib/karp"
	// listTimeout leaves time for a credential plugin that asks the user to sign in.
	listTimeout = 2 * time.Minute
)

// usualNamespaces are tried for a user who may not look in all.
var usualNamespaces = []string{"kube-system", "karp", "karpenter"}

// replica is one of karp's pods.
type replica struct {
	namespace, name, container, logDir string
	shadow                             bool
	// down says why there is no process to ask, if the pod's status shows that.
	down error
}

func replicaOf(pod *corev1.Pod) replica {
	// A mesh may have put its proxy first.
	container := pod.Spec.Containers[max(0, slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == "karp" }))]
	r := replica{namespace: pod.Namespace, name: pod.Name, container: container.Name, logDir: chartLogDir}
	words := slices.Concat(container.Command, container.Args)
	for i, word := range words {
		if dir, joined := strings.CutPrefix(word, "--log="); joined {
			r.logDir = dir
		} else if word == "--log" && i+1 < len(words) {
			r.logDir = words[i+1]
		}
		r.shadow = r.shadow || word == "--shadow" || word == "--shadow=true"
	}
	if phase := pod.Status.Phase; phase == corev1.PodFailed || phase == corev1.PodSucceeded || pod.Spec.NodeName == "" {
		r.down = fmt.Errorf("its pod is %s", cmp.Or(phase, corev1.PodPending))
	}
	for _, status := range pod.Status.ContainerStatuses {
		if waiting := status.State.Waiting; status.Name == r.container && waiting != nil {
			r.down = fmt.Errorf("its container is not running%s", phrase.With(": ", waiting.Reason))
		}
	}
	return r
}

// replicas finds the pods of one karp, by name. If it passed over another karp, it says so in a note.
func (c *Cluster) replicas(ctx context.Context) (replicas []replica, note string, err error) {
	pods, err := c.karpPods(ctx)
	if err != nil {
		return nil, "", err
	}
	c.keepLookingIn(pods)
	// Each installation goes by the flags that pick it.
	installations := map[string][]replica{}
	var names []string
	for i := range pods {
		pod := &pods[i]
		if names = append(names, pod.Name); c.options.Replica == "" || pod.Name == c.options.Replica {
			flags := "--karp-namespace " + pod.Namespace + phrase.With(" --karp-selector "+instanceLabel+"=", pod.Labels[instanceLabel])
			installations[flags] = append(installations[flags], replicaOf(pod))
		}
	}
	all := slices.Sorted(maps.Keys(installations))
	acting := slices.DeleteFunc(slices.Clone(all), func(flags string) bool { return installations[flags][0].shadow })
	switch {
	case len(all) == 0:
		return nil, "", fmt.Errorf("karp has no replica %q, but has %s", c.options.Replica, strings.Join(names, ", "))
	case len(all) == 1:
		return installations[all[0]], "", nil
	case len(acting) != 1:
		return nil, "", fmt.Errorf("the cluster has %d karps: pick one with %s", len(all), strings.Join(all, ", or "))
	}
	shadows := slices.DeleteFunc(all, func(flags string) bool { return flags == acting[0] })
	replicas = installations[acting[0]]
	return replicas, fmt.Sprintf("this asks the karp in namespace %s that acts; for one in shadow mode, add %s", replicas[0].namespace, strings.Join(shadows, ", or ")), nil
}

// keepLookingIn spares the API server a search of the whole cluster at each refresh.
func (c *Cluster) keepLookingIn(pods []corev1.Pod) {
	if !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.Namespace != pods[0].Namespace }) {
		c.options.KarpNamespace = pods[0].Namespace
	}
}

// karpPods returns at least one pod, or an error.
func (c *Cluster) karpPods(ctx context.Context) ([]corev1.Pod, error) {
	namespace := c.options.KarpNamespace
	pods, err := c.list(ctx, namespace)
	switch {
	case namespace == "" && apierrors.IsForbidden(err):
		return c.inUsualNamespaces(ctx)
	case err != nil:
		return nil, fmt.Errorf("looking for karp: %w", asRight(err, "list", "pods", namespace))
	case len(pods) == 0:
		return nil, fmt.Errorf("karp is not running %s: no pod there matches %s; --karp-selector takes other labels",
			cmp.Or(phrase.With("in namespace ", namespace), "at "+c.config.Host), c.options.Selector)
	}
	return pods, nil
}

func (c *Cluster) inUsualNamespaces(ctx context.Context) ([]corev1.Pod, error) {
	namespaces := slices.Clone(usualNamespaces)
	if !slices.Contains(namespaces, c.Namespace) {
		namespaces = append(namespaces, c.Namespace)
	}
	var pods []corev1.Pod
	var closed, empty []string
	for _, namespace := range namespaces {
		found, err := c.list(ctx, namespace)
		switch {
		case apierrors.IsForbidden(err):
			closed = append(closed, namespace)
		case err != nil:
			return nil, fmt.Errorf("looking for karp: %w", err)
		case len(found) == 0:
			empty = append(empty, namespace)
		}
		pods = append(pods, found...)
	}
	if len(pods) == 0 {
		return nil, errors.New("to find karp you need the right to list pods in its namespace, which --karp-namespace names; you may not list them in all namespaces" +
			phrase.With(", nor in ", strings.Join(closed, ", ")) + phrase.With("; karp is not in ", strings.Join(empty, ", ")))
	}
	return pods, nil
}

func (c *Cluster) list(ctx context.Context, namespace string) ([]corev1.Pod, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	// Version 0 is served from the API server's cache. Before Kubernetes 1.31, any other reads every pod from etcd.
	list, err := c.core.Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: c.options.Selector, ResourceVersion: "0"})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(list.Items, func(a, b corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
	return list.Items, nil
}
