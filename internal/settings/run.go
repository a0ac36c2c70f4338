package settings

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"

	pb "github.com/karp-sh/karp/proto"
)

// Run is everything that configures the controller.
type Run struct {
	Settings *pb.Settings
	// Warnings name the settings that were given and have no effect. Log them at start.
	Warnings []string

	LogLevel slog.Level
	// LogOutput is stdout or stderr.
	LogOutput                        string
	MetricsPort, HealthProbePort     int
	EnableProfiling                  bool
	DisableClusterStateObservability bool
	KubeClientQPS, KubeClientBurst   int
	// MemoryLimitBytes is zero or less if there is no limit.
	MemoryLimitBytes int64

	DisableLeaderElection                       bool
	LeaderElectionName, LeaderElectionNamespace string
	LeaseDuration                               time.Duration

	ClusterName, ClusterEndpoint, ClusterCABundle string
	InterruptionQueue                             string
	IsolatedVPC, EKSControlPlane, DisableDryRun   bool
	ReservedENIs                                  int
	AMIRefreshInterval, SubnetRefreshInterval     time.Duration
	// VMMemoryOverheadPercent is a fraction, in spite of its name.
	VMMemoryOverheadPercent float64

	LogRetentionBytes int64
	LogRetentionAge   time.Duration
	// LogArchive is an s3:// address, or empty.
	LogArchive string
}

func defaultRun() *Run {
	return &Run{
		Settings:                Default(),
		LogOutput:               "stdout",
		MetricsPort:             8080,
		HealthProbePort:         8081,
		KubeClientQPS:           200,
		KubeClientBurst:         300,
		MemoryLimitBytes:        -1,
		LeaderElectionName:      "karpenter-leader-election",
		LeaseDuration:           15 * time.Second,
		VMMemoryOverheadPercent: 0.075,
		AMIRefreshInterval:      time.Minute,
		SubnetRefreshInterval:   time.Minute,
		LogRetentionBytes:       8 << 30,
		LogRetentionAge:         14 * 24 * time.Hour,
	}
}

func (r *Run) warn(message string) { r.Warnings = append(r.Warnings, message) }

// refreshInterval refuses no value, since the first release started with any.
func (r *Run) refreshInterval(name string, at *time.Duration, what string) option {
	o := option{name: name, usage: "how often a node class's " + what + " are looked up; less than 1m is raised to 1m"}
	o.value = field(at, "duration", func(text string) (time.Duration, error) {
		d, err := parseDuration(text, time.Minute)
		if err != nil {
			r.warn(fmt.Sprintf("%s is taken as 1m: %v", o.variable(), err))
		}
		return max(d, time.Minute), nil
	}, time.Duration.String)
	return o
}

// processOptions is the table of the options that do not change decisions, bound to the fields of r.
func processOptions(r *Run) []option {
	streams := []string{"stdout", "stderr"}
	levels := choice(&r.LogLevel, []string{"debug", "info", "warn", "error"},
		[]slog.Level{slog.LevelDebug, slog.LevelInfo, slog.LevelWarn, slog.LevelError})
	return []option{
		{"log-retention-size", byteSize(&r.LogRetentionBytes, 16<<20), "delete the event log's oldest segments beyond this size"},
		{"log-retention-age", duration(&r.LogRetentionAge, time.Hour), "delete the event log's segments once they are this old"},
		{"log-archive", plain(&r.LogArchive), "copy the event log's sealed segments to s3://BUCKET/PREFIX"},
		{"log-level", levels, "which lines to print: debug, info, warn or error"},
		{"log-output-paths", choice(&r.LogOutput, streams, streams), "where to print them: stdout or stderr"},
		{"metrics-port", integer(&r.MetricsPort, 0, math.MaxUint16), "the port of /metrics"},
		{"health-probe-port", integer(&r.HealthProbePort, 0, math.MaxUint16), "the port of /healthz and /readyz"},
		{"enable-profiling", boolean(&r.EnableProfiling), "serve /debug/pprof on the metrics port"},
		{"disable-cluster-state-observability", boolean(&r.DisableClusterStateObservability), "leave out the metrics that have a series for each pod, node or instance type"},
		{"kube-client-qps", integer(&r.KubeClientQPS, 1, math.MaxInt32), "requests a second to the API server"},
		{"kube-client-burst", integer(&r.KubeClientBurst, 1, math.MaxInt32), "the largest burst of requests to the API server"},
		{"memory-limit", byteSize(&r.MemoryLimitBytes, -1), "the container's memory limit, for the garbage collector; -1 means none"},
		{"disable-leader-election", boolean(&r.DisableLeaderElection), "act without holding the lease; safe with one replica only"},
		{"leader-election-name", plain(&r.LeaderElectionName), "the lease; sharing Karpenter's keeps the two from acting together"},
		{"leader-election-namespace", plain(&r.LeaderElectionNamespace), "the lease's namespace, if not karp's own"},
		// A Lease holds whole seconds, and the others must not wait less than the leader thinks. Three leave a renewal one.
		{"leader-election-lease-duration", wholeSeconds(&r.LeaseDuration, 3*time.Second), "how long a standby waits for a leader that has gone silent; whole seconds, 3 or more"},
		{"cluster-name", plain(&r.ClusterName), "the cluster's name; required on AWS"},
		{"cluster-endpoint", endpoint(&r.ClusterEndpoint), "the API server's address for new nodes, if not the one that EKS gives"},
		{"cluster-ca-bundle", plain(&r.ClusterCABundle), "the API server's certificate authority for new nodes, in base64"},
		{"eks-control-plane", boolean(&r.EKSControlPlane), "ask EKS for the cluster's details"},
		{"interruption-queue", plain(&r.InterruptionQueue), "the SQS queue of interruption notices; without one they are not handled"},
		{"isolated-vpc", boolean(&r.IsolatedVPC), "do not call AWS services that have no VPC endpoint, such as pricing"},
		{"disable-dry-run", boolean(&r.DisableDryRun), "do not check node classes with dry runs of a launch"},
		r.refreshInterval("ami-refresh-interval", &r.AMIRefreshInterval, "images"),
		r.refreshInterval("subnet-refresh-interval", &r.SubnetRefreshInterval, "subnets"),
		{"reserved-enis", integer(&r.ReservedENIs, 0, math.MaxInt16), "network interfaces of each node that hold no pods"},
		{"vm-memory-overhead-percent", fraction(&r.VMMemoryOverheadPercent), "the fraction of an instance's listed memory that its node does not get"},
	}
}

// foreignOptions is the table of Karpenter's options that karp does not have. One that would change
// what happens to the cluster is an error, and the others are warnings.
func foreignOptions(r *Run) []option {
	noEffect := func(name, typeName, why string) option {
		o := option{name: name, usage: "no effect: " + why}
		o.value = value{typeName: typeName, get: func() string { return "" }, set: func(string) error {
			r.warn(fmt.Sprintf("%s has no effect: %s", o.variable(), why))
			return nil
		}}
		return o
	}
	const noSchedulerConfig = "karp does not apply kube-scheduler's default spread constraints"
	schedulerConfig := value{typeName: "string", get: func() string { return "" }, set: func(text string) error {
		if text == "" {
			return nil
		}
		return errors.New("not supported: " + noSchedulerConfig)
	}}
	return []option{
		fixed("ignore-dra-requests", true, "karp does not plan for pods with resource claims"),
		{"scheduler-config", schedulerConfig, "must be empty: " + noSchedulerConfig},
		noEffect("karpenter-service", "string", "karp has no webhook"),
		noEffect("cpu-requests", "int", "karp decides on one core"),
		noEffect("log-error-output-paths", "string", "errors are printed with the other lines"),
		noEffect("disable-controller-warmup", "bool", "a standby always watches the cluster"),
	}
}
