//go:build e2e

package harness

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/test/livetest"
)

// chartLogDir is where the chart mounts a replica's log.
const chartLogDir = "/var/lib/karp"

// GivePod makes the chart's pod for a replica, on a node of its own. That node's kubelet is a stand-in on
// loopback which serves only exec, and runs the replica's real program for it. unplug takes the kubelet away.
func (k *Karp) GivePod() (unplug func()) {
	c, ctx := k.cluster, context.Background()
	c.t.Helper()
	routes := http.NewServeMux()
	routes.HandleFunc("/exec/"+KarpNamespace+"/"+k.Name+"/karp", func(w http.ResponseWriter, r *http.Request) { livetest.Exec(w, r, k.runInPod) })
	kubelet := httptest.NewTLSServer(routes)
	c.t.Cleanup(kubelet.Close)

	address := kubelet.Listener.Addr().(*net.TCPAddr)
	node, err := c.Client.CoreV1().Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "host-of-" + k.Name},
		Spec:       corev1.NodeSpec{Unschedulable: true},
		Status: corev1.NodeStatus{
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.IP.String()}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(address.Port)}},
		},
	}, metav1.CreateOptions{})
	c.Must(err)

	spec := c.chartPod(k.Args)
	spec.NodeName, spec.Volumes = node.Name, []corev1.Volume{{Name: "log"}}
	labels := spec.TopologySpreadConstraints[0].LabelSelector.MatchLabels // These select the chart's own pods.
	_, err = c.Client.CoreV1().Pods(KarpNamespace).Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: k.Name, Labels: labels}, Spec: spec}, metav1.CreateOptions{})
	c.Must(err)
	return kubelet.Close
}

// runInPod knows the one program that the image has, and the one volume.
func (k *Karp) runInPod(ctx context.Context, command []string, stdout, stderr io.Writer) int {
	const notFound = 127
	if len(command) == 0 || command[0] != "karp" {
		fmt.Fprintf(stderr, "%q: executable file not found\n", command)
		return notFound
	}
	args := slices.Clone(command[1:])
	if i := slices.Index(args, chartLogDir); i >= 0 {
		args[i] = k.LogDir
	}
	cmd := exec.CommandContext(ctx, cmp.Or(k.Program, built("karp")), args...)
	cmd.Stdout, cmd.Stderr, cmd.Env, cmd.SysProcAttr = stdout, stderr, sealedEnv(), dieWithParent()
	if err := cmd.Run(); cmd.ProcessState == nil {
		fmt.Fprintln(stderr, err)
		return notFound
	}
	return cmd.ProcessState.ExitCode()
}
