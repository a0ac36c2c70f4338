//go:build e2e

package harness

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const helmVariable = "KARP_E2E_HELM"

func helmProgram() (string, error) {
	path := os.Getenv(helmVariable)
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("helm is missing: run `make e2e`, which installs it, or set %s to the program", helmVariable)
	}
	return filepath.Abs(path)
}

// Helm runs helm as the administrator.
func (c *Cluster) Helm(args ...string) Result {
	c.t.Helper()
	helm, err := helmProgram()
	c.Must(err)
	return c.RunProgram(helm, append(args, "--kubeconfig", c.Kubeconfig)...)
}

// Install installs or upgrades the chart with values of the form name=value, and returns its pod.
func (c *Cluster) Install(namespace, release string, values ...string) corev1.PodSpec {
	c.t.Helper()
	args := []string{"upgrade", "--install", release, RepoPath("deploy/chart"), "--namespace", namespace}
	for _, value := range append([]string{"image.repository=example.com/karp", "aws.region=us-east-1", "settings.clusterName=e2e"}, values...) {
		args = append(args, "--set", value)
	}
	if result := c.Helm(args...); result.Code != 0 {
		c.t.Fatalf("helm %v: %s", args, result.Stderr)
	}
	set, err := c.Client.AppsV1().StatefulSets(namespace).Get(context.Background(), release, metav1.GetOptions{})
	c.Must(err)
	return set.Spec.Template.Spec
}

// chartPod returns the pod of the release that has the rights for karp's flags, and no more. No
// container can run here, so the release has no replicas and the harness plays their kubelet.
func (c *Cluster) chartPod(flags []string) corev1.PodSpec {
	c.t.Helper()
	release, values := "karp", []string{"replicas=0", "log.storageClassName=unused"}
	line := strings.Join(flags, " ") + " "
	for _, choice := range []struct {
		chosen        bool
		suffix, value string
	}{
		{!strings.Contains(line, "--cloud aws "), "-simulated", "cloud=simulated"},
		{strings.Contains(line, "--shadow "), "-shadow", "shadow=true"},
		{strings.Contains(line, "--reservation-taint "), "-reserving", "settings.reservationTaint=true"},
		{strings.Contains(line, "--start-before-evict "), "-detaching", "settings.startBeforeEvict=true"},
		{strings.Contains(line, "NodeOverlay=true"), "-overlays", "settings.featureGates.nodeOverlay=true"},
		{strings.Contains(line, "CapacityBuffer=true"), "-buffers", "settings.featureGates.capacityBuffer=true"},
		{strings.Contains(line, "--leader-election-namespace kube-system "), "-beside", "settings.leaderElectionNamespace=kube-system"},
	} {
		if choice.chosen {
			release, values = release+choice.suffix, append(values, choice.value)
		}
	}
	if _, installed := c.plane.releases[release]; !installed {
		c.plane.releases[release] = c.Install(KarpNamespace, release, values...)
	}
	return c.plane.releases[release]
}

// ChartConfig signs in as the ServiceAccount that the chart gives a karp with these flags.
func (c *Cluster) ChartConfig(flags ...string) *rest.Config {
	c.t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", c.AccountKubeconfig(KarpNamespace, c.chartPod(flags).ServiceAccountName))
	c.Must(err)
	return config
}

// RunInPod runs karp as kubectl exec would in a pod of the chart: with its account and its variables, and then env.
func (c *Cluster) RunInPod(pod corev1.PodSpec, env []string, args ...string) Result {
	c.t.Helper()
	defer func(own []string) { c.Env = own }(c.Env)
	c.Env = slices.Concat(environment(pod.Containers[0]), c.Env, env)
	return c.Run("karp", append(args, "--kubeconfig", c.AccountKubeconfig(KarpNamespace, pod.ServiceAccountName))...)
}

// environment gives a container's variables as its kubelet would.
func environment(container corev1.Container) []string {
	var env []string
	for _, variable := range container.Env {
		if from := variable.ValueFrom; from != nil && from.ResourceFieldRef != nil && from.ResourceFieldRef.Resource == "limits.memory" {
			variable.Value = strconv.FormatInt(container.Resources.Limits.Memory().Value()/from.ResourceFieldRef.Divisor.Value(), 10)
		}
		env = append(env, variable.Name+"="+variable.Value)
	}
	return env
}

// refusals finds the lines in which karp says that its role lacks a right. It would otherwise carry on without.
func refusals(output string) []string {
	return slices.DeleteFunc(strings.Split(output, "\n"), func(line string) bool { return !strings.Contains(line, "is forbidden: ") })
}
