package metrics

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	prommodel "github.com/prometheus/common/model"
	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/core/step"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
)

type world struct {
	t       testing.TB
	metrics *Metrics
	step    *step.Step
	nowMs   int64
}

func newWorld(t testing.TB, role pb.Epoch_Role, config Config) *world {
	w := &world{t: t, metrics: New(config), nowMs: 1000}
	w.metrics.now = func() time.Time { return time.UnixMilli(w.nowMs) }
	w.step = step.New(reducer.New(), nil, func(event *pb.Event) { w.metrics.Event(w.step.State(), event) })
	offering := &pb.Offering{Zone: "a", CapacityType: pb.CapacityType_CAPACITY_TYPE_SPOT, PriceMicros: 250_000}
	w.apply(
		&pb.Event{Kind: &pb.Event_Epoch{Epoch: &pb.Epoch{Role: role}}},
		&pb.Event{Kind: &pb.Event_Catalog{Catalog: &pb.Catalog{Types: []*pb.InstanceType{{Name: "m", Offerings: []*pb.Offering{offering}}}}}},
		&pb.Event{Kind: &pb.Event_Pool{Pool: &pb.Pool{Name: "pool", Budgets: []*pb.Budget{{Nodes: 3}}, Limits: []*pb.Amount{{Name: "cpu", Value: 100_000}}}}},
		&pb.Event{Kind: &pb.Event_Template{Template: &pb.PodTemplate{Id: 1, Namespace: "ns", Owner: &pb.Owner{Kind: "Job", Name: "j"}, Requests: &pb.Resources{CpuMillis: 500}, Limits: &pb.Resources{CpuMillis: 1000}}}},
		&pb.Event{Kind: &pb.Event_Template{Template: &pb.PodTemplate{Id: 2, Namespace: "ns", Owner: &pb.Owner{Kind: "DaemonSet"}, Requests: &pb.Resources{CpuMillis: 100}, Limits: &pb.Resources{CpuMillis: 200}}}},
	)
	return w
}

func (w *world) apply(events ...*pb.Event) {
	w.t.Helper()
	if err := w.step.Apply(w.nowMs, events...); err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) decide(d *pb.Decision) uint64 {
	w.apply(&pb.Event{Kind: &pb.Event_Decision{Decision: d}})
	return state.Open(w.step.State()).Seq
}

func (w *world) act(d *pb.Decision, failure string) {
	w.apply(&pb.Event{Kind: &pb.Event_Outcome{Outcome: &pb.Outcome{Intent: w.decide(d), Error: failure}}})
}

func (w *world) pod(id, class uint64, phase pb.PodPhase, node string) {
	w.apply(&pb.Event{Kind: &pb.Event_Pod{Pod: &pb.Pod{Id: id, Name: fmt.Sprint("p", id), CreatedMs: 1000, Template: class, Phase: phase, Node: node}}})
}

func (w *world) host(name string, deletedMs int64) {
	labels := model.Labels{}.With(model.LabelPool, "pool").With(model.LabelInstanceType, "m").With(model.LabelZone, "a").With(model.LabelCapacityType, "spot")
	capacity, room := &pb.Resources{CpuMillis: 4000}, &pb.Resources{CpuMillis: 3500}
	w.apply(
		&pb.Event{Kind: &pb.Event_Claim{Claim: &pb.Claim{Name: name, Pool: "pool", ProviderId: name, Labels: labels, Capacity: capacity, Allocatable: room, DeletedMs: deletedMs}}},
		&pb.Event{Kind: &pb.Event_Node{Node: &pb.Node{Name: name, CreatedMs: 1000, ProviderId: name, Labels: labels, Capacity: capacity, Allocatable: room}}},
	)
}

// story makes every metric appear.
func (w *world) story() {
	w.act(&pb.Decision{Kind: &pb.Decision_CreateClaim{CreateClaim: &pb.CreateClaim{Claim: &pb.Claim{Name: "stays", Pool: "pool"}}}}, "")
	w.host("stays", 0)
	w.host("goes", 1000)
	w.act(&pb.Decision{Kind: &pb.Decision_UpdateNode{UpdateNode: &pb.UpdateNode{Purpose: pb.UpdateNode_PURPOSE_REGISTER, Claim: "stays"}}}, "")
	for id := uint64(1); id <= 4; id++ {
		w.pod(id, 1, pb.PodPhase_POD_PHASE_UNSCHEDULABLE, "")
	}
	w.pod(5, 2, pb.PodPhase_POD_PHASE_READY, "stays")
	w.apply(&pb.Event{Kind: &pb.Event_Template{Template: &pb.PodTemplate{Id: 3, Namespace: "ns"}}})
	w.pod(6, 3, pb.PodPhase_POD_PHASE_UNSCHEDULABLE, "")
	w.nowMs += 30_000
	for _, phase := range []pb.PodPhase{pb.PodPhase_POD_PHASE_READY, pb.PodPhase_POD_PHASE_RUNNING, pb.PodPhase_POD_PHASE_READY} {
		w.pod(1, 1, phase, "stays")
	}
	limit := []*pb.Reason{{Code: pb.Reason_CODE_POOL_REQUIREMENT, Pool: "pool"}, {Code: pb.Reason_CODE_POOL_LIMIT, Pool: "pool"}, {Code: pb.Reason_CODE_TAINT, Pool: "other"}}
	// The third pod came later. It is refused for the same reasons, so no decision says so.
	w.decide(&pb.Decision{Reasons: limit, Kind: &pb.Decision_Refuse{Refuse: &pb.Refuse{Template: 1, Count: 2}}})
	w.decide(&pb.Decision{Kind: &pb.Decision_TakeMeasure{TakeMeasure: &pb.Measure{Pool: "pool", Kind: pb.Measure_KIND_BAR_TYPE, UntilMs: math.MaxInt64 / 2}}})
	move := w.decide(&pb.Decision{Kind: &pb.Decision_StartMove{StartMove: &pb.StartMove{Reason: pb.RemovalReason_REMOVAL_REASON_EMPTY, Claims: []string{"goes"}}}})
	w.decide(&pb.Decision{Kind: &pb.Decision_EndMove{EndMove: &pb.EndMove{Move: move}}})
	w.apply(&pb.Event{Kind: &pb.Event_Interruption{Interruption: &pb.Interruption{Kind: pb.Interruption_KIND_SPOT_WARNING, InstanceId: "goes", SentMs: 1}}})
	for _, failure := range []string{"refused", ""} {
		w.act(&pb.Decision{Kind: &pb.Decision_DeleteClaim{DeleteClaim: &pb.DeleteClaim{Claim: "goes", Reason: pb.RemovalReason_REMOVAL_REASON_INTERRUPTED}}}, failure)
	}
	w.act(&pb.Decision{Kind: &pb.Decision_Terminate{Terminate: &pb.Terminate{Claim: "goes"}}}, "")
	w.apply(
		&pb.Event{Kind: &pb.Event_Removed{Removed: &pb.ObjectRef{Kind: pb.ObjectKind_OBJECT_KIND_NODE, Name: "goes"}}},
		&pb.Event{Kind: &pb.Event_Removed{Removed: &pb.ObjectRef{Kind: pb.ObjectKind_OBJECT_KIND_CLAIM, Name: "goes"}}},
		&pb.Event{Kind: &pb.Event_CloudHealth{CloudHealth: &pb.CloudHealth{Operation: "prices", Error: "denied"}}},
		&pb.Event{Kind: &pb.Event_LogHealth{LogHealth: &pb.LogHealth{}}},
		&pb.Event{Kind: &pb.Event_LogHealth{LogHealth: &pb.LogHealth{Recovered: true, FirstLost: 5, LastLost: 7}}},
	)
	w.metrics.TimePass()(&pb.Pass{Stage: pb.Pass_STAGE_DISRUPTION})
	w.metrics.CloudCall("Launch", "aws", time.Second, errors.New("denied"))
}

func (w *world) scrape(stuck error) string {
	response := httptest.NewRecorder()
	w.metrics.Handler(func(_ context.Context, read func(reducer.State)) error {
		if stuck == nil {
			read(w.step.State())
		}
		return stuck
	}).ServeHTTP(response, httptest.NewRequestWithContext(w.t.Context(), http.MethodGet, "/metrics", nil))
	return response.Body.String()
}

func TestValues(t *testing.T) {
	w := newWorld(t, pb.Epoch_ROLE_LEADER, Config{PerObject: true})
	w.story()
	const node = `{node_name="stays",managed="true",capacity_type="spot",nodepool="pool",instance_type="m",zone="a",resource_type="cpu"}`
	w.expect(
		`karpenter_nodeclaims_created_total{min_values_relaxed="false",nodepool="pool",reason="provisioned"} 1`,
		`karpenter_nodeclaims_disrupted_total{capacity_type="spot",nodepool="pool",reason="spot_interrupted"} 1`,
		`karpenter_nodes_terminated_total{nodepool="pool",zone="a"} 1`,
		`karpenter_nodeclaims_termination_duration_seconds_sum{nodepool="pool"} 30`,
		`karpenter_voluntary_disruption_decisions_total{consolidation_type="empty",decision="delete",reason="empty"} 1`,
		`karpenter_pods_startup_duration_seconds_sum 30`,
		`karpenter_scheduler_unschedulable_pods_count{controller="provisioner"} 3`,
		`karpenter_nodepools_limit{nodepool="pool",resource_type="cpu"} 100`,
		`karpenter_nodepools_allowed_disruptions{nodepool="pool",reason="Drifted"} 3`,
		`karpenter_nodepools_usage{nodepool="pool",resource_type="cpu"} 4`,
		`karpenter_nodes_system_overhead`+node+` 0.5`,
		`karpenter_nodes_total_pod_requests`+node+` 0.6`,
		`karpenter_nodes_total_daemon_requests`+node+` 0.1`,
		`karpenter_nodes_total_pod_limits`+node+` 1.2`,
		`karpenter_nodes_total_daemon_limits`+node+` 0.2`,
		`karpenter_pods_state{name="p2",namespace="ns",owner="/apis/batch/v1/namespaces/ns/jobs/j",phase="Pending",ready="false",scheduled="false",managed="false"} 1`,
		`karp_pending_pods{reason="pool_limit"} 3`,
		`karp_pending_pods{reason="next_pass"} 1`,
		`karp_cost_dollars_per_hour{nodepool="pool",capacity_type="spot"} 0.25`,
		// 500m and 100m of 3,500m.
		`karp_namespace_cost_dollars_per_hour{namespace="ns"} 0.042856`,
		`karp_idle_cost_dollars_per_hour{nodepool="pool"} 0.207144`,
		`karp_guard_active_measures{nodepool="pool",kind="bar_type"} 1`,
		`karp_actions_failed_total{action="delete-claim"} 1`,
		`karp_log_lost_events_total 3`,
		`karpenter_nodepools_cost_total{nodepool="pool"} 0.25`,
		`karpenter_nodes_current_lifetime_seconds{node_name="stays",managed="true",capacity_type="spot",nodepool="pool",instance_type="m",zone="a"} 30`,
		`karpenter_nodes_lifetime_duration_seconds_sum{nodepool="pool"} 30`,
		`karpenter_cluster_utilization_percent{resource_type="cpu"} 17.142857142857142`,
	)
}

// expect wants each of some lines in a scrape. One that begins with ! must begin no line.
func (w *world) expect(lines ...string) {
	w.t.Helper()
	got := w.scrape(nil)
	for _, want := range lines {
		unwanted, negated := strings.CutPrefix(want, "!")
		if negated && strings.Contains(got, "\n"+unwanted) || !negated && !strings.Contains(got, "\n"+want+"\n") {
			name := regexp.MustCompile(`^\w+`).FindString(unwanted)
			w.t.Errorf("want %s\n got %s", want, regexp.MustCompile(`(?m)^`+name+`.*`).FindAllString(got, -1))
		}
	}
}

func TestSteeredNodesAreCountedByPool(t *testing.T) {
	w := newWorld(t, pb.Epoch_ROLE_LEADER, Config{})
	w.host("plain", 0)
	w.host("surplus", 0)
	node := proto.CloneOf(state.Open(w.step.State()).HostOfNode("surplus").Node)
	node.Taints = append(node.Taints, model.SurplusTaint())
	w.apply(&pb.Event{Kind: &pb.Event_Node{Node: node}})
	if got, want := w.scrape(nil), `karp_steered_nodes{nodepool="pool"} 1`; !strings.Contains(got, want) {
		t.Errorf("want %s in:\n%s", want, got)
	}
}

func TestAHaltedRollShowsUntilItResumes(t *testing.T) {
	w := newWorld(t, pb.Epoch_ROLE_LEADER, Config{})
	state.Open(w.step.State()).PoolMemory("pool").Roll = &pb.Roll{}
	for _, c := range []struct {
		verdict *pb.JudgeRoll
		want    string
	}{
		{&pb.JudgeRoll{Pool: "pool", Verdict: pb.JudgeRoll_VERDICT_HALTED, Halt: &pb.RollHalt{}}, `karp_roll_halted{nodepool="pool"} 1`},
		{&pb.JudgeRoll{Pool: "pool", Verdict: pb.JudgeRoll_VERDICT_RESUMED}, `karp_roll_halted{nodepool="pool"} 0`},
	} {
		w.apply(&pb.Event{Kind: &pb.Event_Decision{Decision: &pb.Decision{Kind: &pb.Decision_JudgeRoll{JudgeRoll: c.verdict}}}})
		if got := w.scrape(nil); !strings.Contains(got, c.want) {
			t.Errorf("want %s in:\n%s", c.want, got)
		}
	}
}

func TestWhatIsLeftOut(t *testing.T) {
	for _, c := range []struct {
		role          pb.Epoch_Role
		stuck         error
		has, hasNoSet string
	}{
		{pb.Epoch_ROLE_LEADER, nil, "karpenter_nodepools_usage", "karpenter_pods_state"},
		{pb.Epoch_ROLE_LEADER, context.DeadlineExceeded, "karp_engine_responsive 0", "karpenter_nodepools_usage"},
		{pb.Epoch_ROLE_STANDBY, nil, `karp_role{role="standby"} 1`, "karp_cost"},
		{pb.Epoch_ROLE_SHADOW, nil, "karp_cost", "karpenter_node"},
	} {
		w := newWorld(t, c.role, Config{})
		w.story()
		if got := w.scrape(c.stuck); !strings.Contains(got, c.has) || strings.Contains(got, c.hasNoSet) {
			t.Errorf("%+v: got\n%s", c, got)
		}
	}
}

func TestEveryRoleSaysWhetherItIsInSync(t *testing.T) {
	for _, role := range []pb.Epoch_Role{pb.Epoch_ROLE_LEADER, pb.Epoch_ROLE_STANDBY, pb.Epoch_ROLE_SHADOW} {
		w := newWorld(t, role, Config{})
		before := w.scrape(nil)
		w.apply(&pb.Event{Kind: &pb.Event_Settings{Settings: &pb.Settings{}}})
		for kind := pb.ObjectKind_OBJECT_KIND_POD; kind <= pb.ObjectKind_OBJECT_KIND_CATALOG; kind++ {
			w.apply(&pb.Event{Kind: &pb.Event_Sync{Sync: &pb.Sync{Kind: kind}}})
		}
		series := fmt.Sprintf("karp_synced{role=%q} ", word(role))
		if after := w.scrape(nil); !strings.Contains(before, series+"0") || !strings.Contains(after, series+"1") {
			t.Errorf("%s should go from 0 to 1:\n%s\n%s", series, before, after)
		}
	}
}

func (w *world) failCheck() {
	w.apply(
		&pb.Event{Kind: &pb.Event_Claim{Claim: &pb.Claim{Name: "broken", Pool: "pool", ProviderId: "i-broken"}}},
		&pb.Event{Kind: &pb.Event_Interruption{Interruption: &pb.Interruption{Kind: pb.Interruption_KIND_SYSTEM_STATUS, InstanceId: "i-broken", SentMs: 1}}})
	w.act(&pb.Decision{Kind: &pb.Decision_DeleteClaim{DeleteClaim: &pb.DeleteClaim{Claim: "broken", Reason: pb.RemovalReason_REMOVAL_REASON_IMPAIRED}}}, "")
}

func TestAFailedCheckIsCountedByCategoryAndNotAsAMessage(t *testing.T) {
	w := newWorld(t, pb.Epoch_ROLE_LEADER, Config{})
	w.failCheck()
	text := w.scrape(nil)
	if !strings.Contains(text, `instance_status_unhealthy_total{category="SystemStatus"} 1`) || !strings.Contains(text, `nodepool="pool",reason="system_status"} 1`) ||
		strings.Contains(text, "received_messages_total{") {
		t.Errorf("got:\n%s", text)
	}
}

func TestTheManualListsExactlyWhatIsExported(t *testing.T) {
	exported := map[string]*dto.MetricFamily{}
	for _, story := range []func(*world){(*world).story, (*world).startPods, (*world).removeNodes, (*world).failInstances, (*world).changeConditions, (*world).failCheck, (*world).holdCapacity} {
		w := newWorld(t, pb.Epoch_ROLE_LEADER, Config{PerObject: true})
		story(w)
		parser := expfmt.NewTextParser(prommodel.LegacyValidation)
		families, err := parser.TextToMetricFamilies(strings.NewReader(w.scrape(nil)))
		if err != nil {
			t.Fatal(err)
		}
		maps.Copy(exported, families)
	}
	page, err := os.ReadFile("../../../docs/metrics.md")
	if err != nil {
		t.Fatal(err)
	}
	listed := map[string]bool{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)` \\| (gauge|counter|histogram|summary) ").FindAllStringSubmatch(string(page), -1) {
		kinds := []string{"nodeclaim", "node", "nodepool", "ec2nodeclass"}
		if !strings.Contains(row[1], "termination") {
			kinds = append(kinds, "nodeoverlay", "capacitybuffer")
		}
		for _, kind := range kinds {
			name := strings.Replace(row[1], "KIND", kind, 1)
			if family := exported[name]; family == nil || !strings.EqualFold(family.GetType().String(), row[2]) {
				t.Errorf("no %s called %s is exported", row[2], name)
			}
			listed[name] = true
		}
	}
	for name := range exported {
		if !listed[name] && (strings.HasPrefix(name, "karp") || strings.HasPrefix(name, "operator_")) {
			t.Errorf("docs/metrics.md lacks %s", name)
		}
	}
}

// BenchmarkScrape compares the part of a scrape that holds the engine up with the whole.
func BenchmarkScrape(b *testing.B) {
	w := newWorld(b, pb.Epoch_ROLE_LEADER, Config{PerObject: true})
	for id := range uint64(150_000) {
		node := fmt.Sprint("n", id/30)
		if id%30 == 0 {
			w.host(node, 0)
		}
		w.pod(id+1, 1, pb.PodPhase_POD_PHASE_READY, node)
	}
	b.Run("on the engine", func(b *testing.B) {
		for b.Loop() {
			w.metrics.sample(state.Open(w.step.State()))
		}
	})
	b.Run("whole", func(b *testing.B) {
		b.ReportAllocs()
		handler := w.metrics.Handler(func(_ context.Context, read func(reducer.State)) error {
			read(w.step.State())
			return nil
		})
		for b.Loop() {
			// A recorder without a body keeps nothing.
			handler.ServeHTTP(&httptest.ResponseRecorder{}, httptest.NewRequestWithContext(b.Context(), http.MethodGet, "/metrics", nil))
		}
	})
}
