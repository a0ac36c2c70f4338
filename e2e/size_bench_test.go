//go:build e2e

package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/karp-sh/karp/e2e/internal/feeder"
	"github.com/karp-sh/karp/e2e/internal/harness"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/test/awstest"
)

const changesPerSecond = 2000

// BenchmarkSize runs the real program as a leader on one core, with the chart's memory limit, through
// a start, a minute of churn with scrapes, and a restart. Its figures are CPU time and peak memory.
func BenchmarkSize(b *testing.B) {
	for _, pods := range []int{150_000, 15_000} {
		b.Run(fmt.Sprint("pods=", pods), func(b *testing.B) {
			for b.Loop() {
				measureSize(newLargeCluster(b, pods/feeder.PodsPerNode), pods)
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

func measureSize(c *largeCluster, pods int) {
	const changes, scrapes, mebibyte = 60 * changesPerSecond, 2, 1 << 20
	b := c.b
	c.start()
	c.settle()
	before := c.scrape()
	if before["karpenter_pods_state"] != float64(pods) || before["karpenter_cluster_state_node_count"] != float64(pods/feeder.PodsPerNode) {
		b.Fatalf("karp sees %v pods and %v nodes", before["karpenter_pods_state"], before["karpenter_cluster_state_node_count"])
	}
	started, began := c.usage(), time.Now()
	b.Logf("after the start and a scrape: %+v", started)
	var after map[string]float64
	var scraping time.Duration
	for range scrapes {
		c.must(c.server.Pods.Churn(b.Context(), changes/scrapes, changesPerSecond))
		time.Sleep(time.Second) // For what is on the wire.
		paused := time.Now()
		after = c.scrape()
		scraping += time.Second + time.Since(paused)
	}
	churned, took := c.usage(), time.Since(began)-scraping
	b.Logf("after the churn: %+v", churned)
	if logged := after["karp_log_events_total"] - before["karp_log_events_total"]; logged < 0.95*changes {
		b.Fatalf("%v events were logged for %d changes", logged, changes)
	}

	c.karp.Kill()
	c.start()
	restarted := c.usage()
	c.settle()
	c.scrape()
	peak := max(churned.PeakResidentBytes, c.usage().PeakResidentBytes)
	if unserved := c.server.Unserved(); len(unserved) > 0 || after["karp_engine_faults_total"] > 0 {
		b.Errorf("on a full cluster karp failed %v times, and tried %.300v", after["karp_engine_faults_total"], fmt.Sprint(unserved))
	}
	if peak >= 1<<30 {
		b.Errorf("karp took %d MiB", peak/mebibyte)
	}
	sample, err := json.Marshal(c.server.Pods.Sample())
	c.must(err)
	b.ReportMetric(float64(len(sample)), "JSON-B/pod")
	b.ReportMetric(float64(started.PeakResidentBytes/mebibyte), "start-MiB")
	b.ReportMetric(float64(churned.PeakResidentBytes/mebibyte), "churn-MiB")
	b.ReportMetric(float64(peak/mebibyte), "peak-MiB")
	b.ReportMetric(c.untilReady.Seconds(), "start-cpu-s")
	b.ReportMetric(restarted.CPU.Seconds(), "restart-cpu-s")
	b.ReportMetric((churned.CPU-started.CPU).Seconds()/changes*changesPerSecond, "cores-at-2000/s")
	b.ReportMetric(changes/took.Seconds(), "changes/s")
}

type largeCluster struct {
	b               *testing.B
	server          *feeder.Server
	account         *awstest.Account
	dir             string
	metrics, health string
	karp            *harness.Process
	// untilReady is the CPU time of the first start.
	untilReady time.Duration
}

func (c *largeCluster) must(err error) {
	c.b.Helper()
	if err != nil {
		c.b.Fatal(err)
	}
}

func newLargeCluster(b *testing.B, nodes int) *largeCluster {
	c := &largeCluster{b: b, account: awstest.NewAccount(b), dir: b.TempDir()}
	c.account.Change(func(w *awstest.World) { w.Types = []string{"m5.large", "m5.xlarge", "m5.2xlarge", "m5.4xlarge"} })
	var class api.EC2NodeClass
	var pool api.NodePool
	c.must(yaml.Unmarshal([]byte(strings.NewReplacer("role: node", "instanceProfile: node", ": e2e", ": "+c.account.Cluster).Replace(nodeClass)), &class))
	c.must(yaml.Unmarshal([]byte(strings.Replace(oneTypePool, "WhenEmpty,", "WhenEmptyOrUnderutilized,", 1)), &pool))
	class.UID, class.Generation, pool.UID, pool.Generation = "class", 1, "pool", 1

	names := make([]string, nodes)
	for i := range names {
		names[i] = karpenterInstance(c.account, i).ID
	}
	pods, err := feeder.NewPods(names)
	c.must(err)
	c.server = feeder.Start(pods)
	b.Cleanup(c.server.Close)
	c.must(c.server.WriteKubeconfig(filepath.Join(c.dir, "kubeconfig")))
	c.must(c.server.Add("ec2nodeclasses", &class))
	c.must(c.server.Add("nodepools", &pool))
	for i := range nodes {
		instance := karpenterInstance(c.account, i)
		c.account.Add(instance)
		claim := karpenterClaim(&instance, &pool)
		claim.UID, claim.CreationTimestamp = types.UID("claim-"+instance.ID), metav1.NewTime(time.Now().Add(-time.Hour))
		projection.SetClaimDriftHashes(claim, projection.Pool(&pool).Object.GetPool().GetHashes(), projection.NodeClass(&class).Object.GetNodeClass().GetHashes())
		c.must(c.server.Add("nodeclaims", claim))
		c.must(c.server.Add("nodes", runningNode(claim)))
	}
	return c
}

func runningNode(claim *api.NodeClaim) *corev1.Node {
	node := &corev1.Node{
		ObjectMeta: karpenterNodeMeta(claim), Spec: corev1.NodeSpec{ProviderID: claim.Status.ProviderID},
		Status: corev1.NodeStatus{Capacity: claim.Status.Capacity, Allocatable: claim.Status.Allocatable},
	}
	node.UID, node.CreationTimestamp = types.UID("node-"+node.Name), claim.CreationTimestamp
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: node.CreationTimestamp}}
	for _, pressure := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: pressure, Status: corev1.ConditionFalse})
	}
	for i := range feeder.PodsPerNode {
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{
			Names: []string{fmt.Sprintf("example.com/service-%d@sha256:%064d", i, i), fmt.Sprintf("example.com/service-%d:2.41.7", i)}, SizeBytes: 1 << 27,
		})
	}
	return node
}

func (c *largeCluster) start() {
	ports, err := harness.FreePorts(2)
	c.must(err)
	c.metrics, c.health = "http://127.0.0.1:"+ports[0]+"/metrics", "http://127.0.0.1:"+ports[1]+"/readyz"
	c.karp = harness.StartAlone(c.b, append(c.account.Env(awstest.ControllerKey), "GOMAXPROCS=1", "MEMORY_LIMIT=1Gi"),
		"run", "--log", filepath.Join(c.dir, "log"), "--kubeconfig", filepath.Join(c.dir, "kubeconfig"), "--disable-leader-election",
		"--cluster-name", c.account.Cluster, "--cluster-endpoint", c.server.URL,
		"--bind-address", "127.0.0.1", "--metrics-port", ports[0], "--health-probe-port", ports[1], "--enable-profiling")
	c.b.Logf("profiles are at http://127.0.0.1:%s/debug/pprof/", ports[0])
	c.await("ready", func() bool { return c.get(c.health, func(io.Reader) {}) })
	if c.untilReady == 0 {
		c.untilReady = c.usage().CPU
	}
}

// settle waits for the first search for consolidations to end.
func (c *largeCluster) settle() {
	c.await("idle", func() bool {
		before := c.usage().CPU
		time.Sleep(3 * time.Second)
		return c.usage().CPU-before < 60*time.Millisecond
	})
}

func (c *largeCluster) await(what string, condition func() bool) {
	for deadline := time.Now().Add(10 * time.Minute); !condition(); time.Sleep(250 * time.Millisecond) {
		if code, exited := c.karp.ExitCode(); exited || time.Now().After(deadline) {
			c.b.Fatalf("karp is not %s (exited: %t, status %d)", what, exited, code)
		}
	}
}

func (c *largeCluster) usage() harness.Usage {
	usage, err := c.karp.Usage()
	c.must(err)
	return usage
}

func (c *largeCluster) get(url string, read func(io.Reader)) bool {
	request, err := http.NewRequestWithContext(c.b.Context(), http.MethodGet, url, http.NoBody)
	c.must(err)
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer reply.Body.Close()
	read(reply.Body)
	return reply.StatusCode == http.StatusOK
}

// scrape sums the series of each counter and gauge.
func (c *largeCluster) scrape() (sums map[string]float64) {
	c.await("answering scrapes", func() bool {
		sums = map[string]float64{}
		return c.get(c.metrics, func(text io.Reader) {
			for lines := bufio.NewScanner(text); lines.Scan(); {
				line := lines.Text()
				if value, err := strconv.ParseFloat(line[strings.LastIndexByte(line, ' ')+1:], 64); err == nil {
					sums[line[:strings.IndexAny(line, "{ ")]] += value
				}
			}
		}) && sums["karp_engine_responsive"] == 1
	})
	return sums
}
