// Package metrics exports karp's metrics to Prometheus. Counters follow the events, at a fixed cost
// for each; gauges are read from the state when they are scraped.
package metrics

import (
	"errors"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/karp-sh/karp/cloud"
	pb "github.com/karp-sh/karp/proto"
)

// Config says what to export.
type Config struct {
	Version string
	// PerObject adds the metrics that have a series for each pod or node.
	PerObject bool
}

// Metrics is an engine.Monitor. Its other methods are safe for concurrent use.
type Metrics struct {
	// UserDataBytes gives the size of a node class's user data, or 0. A cloud that knows it sets this before the first scrape.
	UserDataBytes func(class string) int64

	config   Config
	registry *prometheus.Registry
	now      func() time.Time

	claimsCreated, claimsDisrupted, claimsTerminated, nodesCreated, nodesTerminated   *prometheus.CounterVec
	moves, movesFailed, interruptions, findings, cloudErrors, measures, actionsFailed *prometheus.CounterVec
	claimTermination, instanceTermination, scheduling, evaluation, cloudCalls         *prometheus.HistogramVec
	nodeTermination                                                                   *prometheus.SummaryVec
	noticeDelay, logLag                                                               prometheus.Histogram
	acknowledged, events, gaps, lostEvents, faults, archiveFailures                   prometheus.Counter
	logBytes, archiveWaiting                                                          prometheus.Gauge

	removals *removalCounters
	failures instanceFailures

	// These belong to the engine's goroutine.
	pods            *podTimer
	statuses        *statusWatch
	unsyncedSinceMs int64
}

// New returns metrics with a registry of their own.
func New(config Config) *Metrics {
	m := &Metrics{config: config, registry: prometheus.NewRegistry(), now: time.Now}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	define := definer{promauto.With(m.registry)}
	m.defineKarpenters(define)
	m.defineOwn(define)
	m.removals, m.failures, m.pods, m.statuses = newRemovalCounters(define), newInstanceFailures(define), newPodTimer(define), newStatusWatch(define)
	return m
}

func (m *Metrics) defineKarpenters(define definer) {
	define.NewGauge(prometheus.GaugeOpts{Name: "karpenter_build_info", Help: "The build, as labels.", ConstLabels: prometheus.Labels{
		"version": m.config.Version, "goversion": runtime.Version(), "goarch": runtime.GOARCH, "commit": commit(),
	}}).Set(1)
	m.claimsCreated = define.counter("karpenter_nodeclaims_created_total", "Claims created.", "reason", "nodepool", "min_values_relaxed")
	m.claimsDisrupted = define.counter("karpenter_nodeclaims_disrupted_total", "Claims that karp deleted.", "reason", "nodepool", "capacity_type")
	m.claimsTerminated = define.counter("karpenter_nodeclaims_terminated_total", "Claims that went away.", "nodepool", "capacity_type", "zone")
	m.nodesCreated = define.counter("karpenter_nodes_created_total", "Nodes registered.", "nodepool", "zone")
	m.nodesTerminated = define.counter("karpenter_nodes_terminated_total", "Nodes of pools that went away.", "nodepool", "zone")
	m.claimTermination = define.histogram("karpenter_nodeclaims_termination_duration_seconds", "From a claim's deletion until it is gone.", "nodepool")
	m.instanceTermination = define.histogram("karpenter_nodeclaims_instance_termination_duration_seconds", "From the call to terminate until the claim is gone.", "nodepool")
	m.nodeTermination = define.NewSummaryVec(prometheus.SummaryOpts{
		Name: "karpenter_nodes_termination_duration_seconds", Help: "From a node's or its claim's deletion until the node is gone.", Objectives: quantiles(),
	}, []string{"nodepool"})
	m.scheduling = define.histogram("karpenter_scheduler_scheduling_duration_seconds", "The time of a pass.", "controller")
	m.evaluation = define.histogram("karpenter_voluntary_disruption_decision_evaluation_duration_seconds", "The time of one slice of the search for nodes to disrupt.", "reason", "consolidation_type")
	m.moves = define.counter("karpenter_voluntary_disruption_decisions_total", "Voluntary disruptions started.", "decision", "reason", "consolidation_type")
	m.movesFailed = define.counter("karpenter_voluntary_disruption_queue_failures_total", "Voluntary disruptions called off.", "decision", "reason", "consolidation_type")
	m.interruptions = define.counter("karpenter_interruption_received_messages_total", "Interruption notices received.", "message_type")
	m.findings = define.counter("karpenter_interruption_instance_status_unhealthy_total", "Instances found to fail a status check, or to have a scheduled event.", "category")
	m.acknowledged = define.counter("karpenter_interruption_deleted_messages_total", "Messages deleted from the interruption queue.").WithLabelValues()
	m.noticeDelay = define.NewHistogram(histogramOptions("karpenter_interruption_message_queue_duration_seconds", "How long a notice was under way."))
	m.cloudCalls = define.histogram("karpenter_cloudprovider_duration_seconds", "The time of a call to the cloud.", "controller", "method", "provider")
	m.cloudErrors = define.counter("karpenter_cloudprovider_errors_total", "Calls to the cloud that failed.", "controller", "method", "provider", "error")
}

func (m *Metrics) defineOwn(define definer) {
	m.events = define.counter("karp_log_events_total", "Events applied.").WithLabelValues()
	m.logBytes = define.NewGauge(prometheus.GaugeOpts{Name: "karp_log_size_bytes", Help: "The size of the log's segments."})
	m.logLag = define.NewHistogram(histogramOptions("karp_log_lag_seconds", "How long the oldest event of a commit waited for it."))
	m.gaps = define.counter("karp_log_gaps_total", "Times that the log could not be written.").WithLabelValues()
	m.lostEvents = define.counter("karp_log_lost_events_total", "Events in gaps that have ended.").WithLabelValues()
	m.archiveWaiting = define.NewGauge(prometheus.GaugeOpts{Name: "karp_archive_waiting_segments", Help: "Sealed segments that are not in the archive."})
	m.archiveFailures = define.counter("karp_archive_failures_total", "Rounds of archiving that failed.").WithLabelValues()
	m.faults = define.counter("karp_engine_faults_total", "Failures of the reducer or the scheduler.").WithLabelValues()
	m.measures = define.counter("karp_guard_measures_total", "Actions that the churn guard took.", "nodepool", "kind", "cause")
	m.actionsFailed = define.counter("karp_actions_failed_total", "Actions that ended in an error.", "action")
}

type definer struct{ promauto.Factory }

func (d definer) counter(name, help string, labels ...string) *prometheus.CounterVec {
	return d.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
}

func (d definer) histogram(name, help string, labels ...string) *prometheus.HistogramVec {
	return d.NewHistogramVec(histogramOptions(name, help), labels)
}

func histogramOptions(name, help string) prometheus.HistogramOpts {
	return prometheus.HistogramOpts{Name: name, Help: help, Buckets: []float64{0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800}}
}

func quantiles() map[float64]float64 {
	return map[float64]float64{0: 0.01, 0.5: 0.01, 0.9: 0.01, 0.99: 0.01, 1: 0.01}
}

func commit() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return setting.Value
			}
		}
	}
	return "unknown"
}

// CloudCall records a call to the cloud.
func (m *Metrics) CloudCall(method, provider string, took time.Duration, err error) {
	const controller = "karp"
	m.cloudCalls.WithLabelValues(controller, method, provider).Observe(took.Seconds())
	if errors.Is(err, cloud.ErrUnknown) {
		m.cloudErrors.WithLabelValues(controller, method, provider, "ResultUnknown").Inc()
	} else if err != nil {
		m.cloudErrors.WithLabelValues(controller, method, provider, "").Inc()
	}
}

// NoticesAcknowledged records messages deleted from the interruption queue.
func (m *Metrics) NoticesAcknowledged(n int) { m.acknowledged.Add(float64(n)) }

// Committed records a commit to the log.
func (m *Metrics) Committed(logBytes int64, waited time.Duration) {
	m.logBytes.Set(float64(logBytes))
	m.logLag.Observe(waited.Seconds())
}

// Archived records a round of archiving.
func (m *Metrics) Archived(waiting int, err error) {
	m.archiveWaiting.Set(float64(waiting))
	m.archiveFailures.Add(oneIf(err != nil))
}

// Fault records a failure of the reducer or the scheduler.
func (m *Metrics) Fault() { m.faults.Inc() }

// TimePass starts the clock on a pass.
func (m *Metrics) TimePass() func(*pb.Pass) {
	began := time.Now()
	return func(pass *pb.Pass) {
		seconds, controller := time.Since(began).Seconds(), word(pass.Stage)
		if pass.Stage == pb.Pass_STAGE_PROVISION {
			controller = provisioner
		}
		m.scheduling.WithLabelValues(controller).Observe(seconds)
		switch pass.Sweep.GetPhase() {
		case pb.Sweep_PHASE_DRIFTED:
			m.evaluation.WithLabelValues("drifted", "").Observe(seconds)
		case pb.Sweep_PHASE_GROUPS:
			m.evaluation.WithLabelValues("underutilized", "multi").Observe(seconds)
		default:
			if pass.Stage == pb.Pass_STAGE_DISRUPTION {
				m.evaluation.WithLabelValues("underutilized", "single").Observe(seconds)
			}
		}
	}
}
