package settings

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/protobuf/proto"

	pb "github.com/karp-sh/karp/proto"
)

func load(env map[string]string, args ...string) (*Run, error) {
	set := pflag.NewFlagSet("run", pflag.ContinueOnError)
	flags := BindRun(set)
	if err := set.Parse(args); err != nil {
		return nil, err
	}
	return flags.Load(func(name string) (string, bool) {
		text, ok := env[name]
		return text, ok
	})
}

func TestKarpentersChartDefaultsStart(t *testing.T) {
	run, err := load(map[string]string{
		"KARPENTER_SERVICE": "karpenter", "LOG_LEVEL": "info", "LOG_OUTPUT_PATHS": "stdout", "LOG_ERROR_OUTPUT_PATHS": "stderr",
		"METRICS_PORT": "8080", "HEALTH_PROBE_PORT": "8081", "CPU_REQUESTS": "0", "MEMORY_LIMIT": "1073741824",
		"FEATURE_GATES":      "ReservedCapacity=true,SpotToSpotConsolidation=false,NodeRepair=false,NodeOverlay=false,StaticCapacity=false,CapacityBuffer=false",
		"BATCH_MAX_DURATION": "10s", "BATCH_IDLE_DURATION": "1s", "PREFERENCE_POLICY": "Respect", "MIN_VALUES_POLICY": "Strict",
		"CLUSTER_NAME": "prod", "VM_MEMORY_OVERHEAD_PERCENT": "0.075", "RESERVED_ENIS": "0", "IGNORE_DRA_REQUESTS": "true",
		"AMI_REFRESH_INTERVAL": "1m", "SUBNET_REFRESH_INTERVAL": "1m", "CLUSTER_ENDPOINT": "",
	})
	if err != nil {
		t.Fatal(err)
	}
	if !proto.Equal(run.Settings, Default()) || run.ClusterName != "prod" || run.MemoryLimitBytes != 1<<30 {
		t.Errorf("got %+v", run)
	}
	for _, name := range []string{"KARPENTER_SERVICE", "CPU_REQUESTS"} {
		if !slices.ContainsFunc(run.Warnings, func(w string) bool { return strings.Contains(w, name+" has no effect") }) {
			t.Errorf("no warning for %s in %q", name, run.Warnings)
		}
	}
}

func TestRefreshIntervalsAndReservedCapacity(t *testing.T) {
	run, err := load(nil)
	if err != nil || run.AMIRefreshInterval != time.Minute || run.SubnetRefreshInterval != time.Minute || !run.Settings.ReservedCapacity {
		t.Errorf("by default: %+v, error %v", run, err)
	}
	run, err = load(map[string]string{"AMI_REFRESH_INTERVAL": "1h", "FEATURE_GATES": "ReservedCapacity=false"}, "--subnet-refresh-interval=90s")
	if err != nil || run.AMIRefreshInterval != time.Hour || run.SubnetRefreshInterval != 90*time.Second || run.Settings.ReservedCapacity || len(run.Warnings) > 0 {
		t.Errorf("when given: %+v, error %v", run, err)
	}
	for _, name := range []string{"AMI_REFRESH_INTERVAL", "SUBNET_REFRESH_INTERVAL"} {
		for _, text := range []string{"59s", "0s", "-1m", "1d"} {
			run, err := load(map[string]string{name: text})
			if err != nil || run.AMIRefreshInterval != time.Minute || run.SubnetRefreshInterval != time.Minute ||
				len(run.Warnings) != 1 || !strings.Contains(run.Warnings[0], name+" is taken as 1m") {
				t.Errorf("%s=%s gave %+v and the error %v", name, text, run, err)
			}
		}
	}
}

func TestFlagsWinOverVariables(t *testing.T) {
	run, err := load(map[string]string{"BATCH_MAX_DURATION": "bad", "BATCH_IDLE_DURATION": "2s", "GUARD": "true"},
		"--batch-max-duration=30s", "--guard=false", "--isolated-vpc", "--feature-gates=NodeRepair=true", "--feature-gates", "SpotToSpotConsolidation=true")
	if err != nil {
		t.Fatal(err)
	}
	want := Default()
	want.BatchMaxMs, want.BatchIdleMs, want.Guard, want.NodeRepair, want.SpotToSpot = 30_000, 2000, false, true, true
	if !proto.Equal(run.Settings, want) || !run.IsolatedVPC || len(run.Warnings) > 0 {
		t.Errorf("got %+v", run)
	}
}

func TestFlagsThatAreNotGivenLeaveTheBase(t *testing.T) {
	base := Default()
	base.Guard = false
	got, err := Bind(pflag.NewFlagSet("simulate", pflag.ContinueOnError)).Settings(base, nil)
	if err != nil || !proto.Equal(got, base) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestBadVariablesAreNamed(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"FEATURE_GATES", "SpotToSpotConsolidaton=true", `did you mean "SpotToSpotConsolidation"?`},
		{"FEATURE_GATES", "spotToSpotConsolidation=true", `did you mean "SpotToSpotConsolidation"?`},
		{"FEATURE_GATES", "Drift=true", "use one of NodeRepair"},
		{"FEATURE_GATES", "NodeRepair", "name=value"},
		{"FEATURE_GATES", "NodeRepair=yes", "not true or false"},
		{"FEATURE_GATES", "NodeRepair=true,NodeRepair=false", "twice"},
		{"IGNORE_DRA_REQUESTS", "false", "not supported"},
		{"SCHEDULER_CONFIG", "{}", "not supported"},
		{"PREFERENCE_POLICY", "ignore", `did you mean "Ignore"?`},
		{"BATCH_IDLE_DURATION", "5", "not a duration"},
		{"LAUNCH_TIMEOUT", "0s", "less than 1s"},
		{"LEADER_ELECTION_LEASE_DURATION", "2s", "less than 3s"},
		{"LEADER_ELECTION_LEASE_DURATION", "7500ms", "whole number of seconds"},
		{"METRICS_PORT", "70000", "0 to 65535"},
		{"CLUSTER_LIMITS", "memroy=1Ti", `did you mean "memory"?`},
		{"CLUSTER_LIMITS", "cpu=-1", "less than 0"},
		{"MAX_NODE_SIZE", "cpu=9e18", "too large"},
		{"CLUSTER_ENDPOINT", "example", "not a URL"},
		{"VM_MEMORY_OVERHEAD_PERCENT", "7.5", "such as 0.075"},
		{"LOG_RETENTION_SIZE", "8", "less than 16Mi"},
	} {
		_, err := load(map[string]string{c.name: c.text})
		if err == nil || !strings.HasPrefix(err.Error(), c.name+": ") || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s=%s: got %v, want %q", c.name, c.text, err, c.want)
		}
	}
}

func TestWithReadsEverySpellingAndValuesWritesItBack(t *testing.T) {
	base := Default()
	got, err := With(base, map[string]string{
		"batchIdleDuration": "250ms", "BATCH_MAX_DURATION": "1m", "preference-policy": "Ignore", "minValuesPolicy": "BestEffort",
		"featureGates": "NodeRepair=true,SpotToSpotConsolidation=false", "SpotToSpotConsolidation": "true", "guard": "false",
		"reservationTaint": "true", "clusterLimits": "nodes=200, cpu=1500m,memory=4Ti", "maxNodeSize": "nvidia.com/gpu=4",
		"evictionPrice": "0.25", "minSavingPercent": "9", "launchTimeout": "1m", "registrationTimeout": "2m", "initializationTimeout": "3m", "openTogetherTimeout": "4s",
		"lastReplicaTimeout": "5m", "startBeforeEvict": "true", "rollSoak": "30s", "makeRoom": "false",
		"reservedCapacity": "false", "enableZonalShift": "true",
	})
	want := &pb.Settings{
		BatchIdleMs: 250, BatchMaxMs: 60_000, IgnorePreferences: true, BestEffortMinValues: true, NodeRepair: true, SpotToSpot: true,
		ReservationTaint: true, MinSavingPercent: 9, LaunchTimeoutMs: 60_000, RegistrationTimeoutMs: 120_000, InitializationTimeoutMs: 180_000, OpenTogetherMs: 4000,
		EvictionMicros: 250_000, LastReplicaTimeoutMs: 300_000, StartBeforeEvict: true, RollSoakMs: 30_000, ZonalShift: true,
		ClusterLimits: []*pb.Amount{{Name: "cpu", Value: 1500}, {Name: "memory", Value: 4 << 40}, {Name: "nodes", Value: 200}},
		MaxNodeSize:   []*pb.Amount{{Name: "nvidia.com/gpu", Value: 4}},
	}
	if err != nil || !proto.Equal(got, want) || !proto.Equal(base, Default()) {
		t.Fatalf("got %v, %v", got, err)
	}
	for from, to := range map[*pb.Settings]*pb.Settings{base: want, want: base} {
		values := map[string]string{}
		for _, v := range Values(to) {
			values[v.Name] = v.Text
		}
		if again, err := With(from, values); err != nil || !proto.Equal(again, to) {
			t.Errorf("%v read back as %v, %v", values, again, err)
		}
	}
}

func TestWithRefusesNamesInDoubt(t *testing.T) {
	for want, values := range map[string]map[string]string{
		`did you mean "batch-idle-duration"?`: {"batchIdleDuraton": "1s"},
		"are the same setting":                {"guard": "true", "GUARD": "false"},
		"karp run only":                       {"clusterName": "prod"},
	} {
		if _, err := With(Default(), values); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", values, err, want)
		}
	}
}

func TestEachGateTurnsOnItsOwnFeature(t *testing.T) {
	for name, turnOn := range map[string]func(*pb.Settings){
		"NodeOverlay":        func(s *pb.Settings) { s.NodeOverlay = true },
		"StaticCapacity":     func(s *pb.Settings) { s.StaticCapacity = true },
		"CapacityBuffer":     func(s *pb.Settings) { s.CapacityBuffer = true },
		"ENABLE_ZONAL_SHIFT": func(s *pb.Settings) { s.ZonalShift = true },
	} {
		want := Default()
		turnOn(want)
		if got, err := With(Default(), map[string]string{name: "true"}); err != nil || !proto.Equal(got, want) || proto.Equal(got, Default()) {
			t.Errorf("%s gives %v, error %v", name, got, err)
		}
	}
}

func TestACommandThatTakesOnlyGatesReadsNoOtherVariable(t *testing.T) {
	env := map[string]string{"FEATURE_GATES": "NodeOverlay=true", "LAUNCH_TIMEOUT": "nonsense"}
	got, err := BindGates(pflag.NewFlagSet("", pflag.ContinueOnError)).Settings(Default(), func(name string) (string, bool) { return env[name], true })
	if err != nil || !got.NodeOverlay {
		t.Errorf("got %v, error %v", got, err)
	}
}

func TestTheManualHoldsTheTables(t *testing.T) {
	page, err := os.ReadFile("../../docs/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	r := defaultRun()
	for _, options := range [][]option{decisionOptions(r.Settings), gateOptions(r.Settings), processOptions(r), foreignOptions(r)} {
		table := "|---|---|---|\n"
		for _, o := range options {
			initial := o.value.get()
			if initial != "" {
				initial = "`" + initial + "`"
			}
			table += fmt.Sprintf("| `%s` | %s | %s |\n", o.name, initial, strings.ToUpper(o.usage[:1])+o.usage[1:])
		}
		if !strings.Contains(string(page)+"\n", table+"\n") {
			t.Errorf("docs/settings.md should hold this table:\n%s", table)
		}
	}
}
