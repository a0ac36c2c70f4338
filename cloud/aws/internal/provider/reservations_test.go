package provider

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/yaml"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/cloud/aws/internal/account"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/test/awstest"
	pb "github.com/karp-sh/karp/proto"
)

const (
	describeReservations = "ec2:DescribeCapacityReservations"
	allTargeted          = "capacityReservationSelectorTerms: [{instanceMatchCriteria: targeted}]"
)

// edit changes the class's spec as YAML says.
func (f *fixture) edit(spec string) {
	f.Helper()
	f.must(yaml.UnmarshalStrict([]byte(spec), &f.class.Spec))
	f.class.Generation++
}

func (f *fixture) condition(conditionType string) string {
	if c := meta.FindStatusCondition(f.class.Status.Conditions, conditionType); c != nil {
		return fmt.Sprintf("%s %s: %s", c.Status, c.Reason, c.Message)
	}
	return "absent"
}

// newReserved has a class that selects cr-1, which has two slots.
func newReserved(t *testing.T, market awstest.Market) *fixture {
	t.Helper()
	f := newFixture(t)
	f.Reserve(awstest.Reservation{ID: "cr-1", Type: "m5.large", Zone: zoneA, Count: 2, Market: market, Ends: time.Now().Add(24 * time.Hour)})
	f.edit(allTargeted)
	return f
}

func reservedLaunch(id string, size int32, reservations ...string) *pb.Launch {
	launch := launchOf(id, size)
	for _, reservation := range reservations {
		launch.Options = append(launch.Options, &pb.Offering{
			InstanceType: "m5.large", Zone: zoneA, CapacityType: pb.CapacityType_CAPACITY_TYPE_RESERVED, Reservation: reservation,
		})
	}
	return launch
}

// slots gives each reservation of the sizes, with its free and total slots if they were read.
func slots(sizes *pb.ClassSizes) string {
	var each []string
	for i, r := range sizes.Reservations {
		if each = append(each, r.Id); sizes.Counts != nil && sizes.Counts.Counts[i].Id == r.Id {
			each[i] += fmt.Sprintf(":%d/%d", sizes.Counts.Counts[i].Free, sizes.Counts.Counts[i].Total)
		}
	}
	return strings.Join(each, " ")
}

func (f *fixture) listed() []*pb.Instance {
	f.Helper()
	listed, err := f.Instances(f.Context())
	f.must(err)
	return listed
}

func capacityOf(instances []*pb.Instance) string {
	var each []string
	for _, i := range instances {
		each = append(each, strings.TrimPrefix(i.Offering.CapacityType.String(), "CAPACITY_TYPE_")+i.Offering.Reservation)
	}
	return strings.Join(each, " ")
}

func (f *fixture) wantShortages(result cloud.LaunchResult, want *pb.Shortage) {
	f.Helper()
	if len(result.Shortages) != 1 || !proto.Equal(result.Shortages[0], want) {
		f.Errorf("the shortages are %v, want %v", result.Shortages, want)
	}
}

func reservationShortage(code string) *pb.Shortage {
	return &pb.Shortage{InstanceType: "m5.large", Zone: zoneA, CapacityType: pb.CapacityType_CAPACITY_TYPE_RESERVED, Reservation: "cr-1", Code: code}
}

func TestReservationSelectorTerms(t *testing.T) {
	f := newFixture(t)
	f.config.NoDryRuns = true
	f.restart()
	for id, r := range map[string]awstest.Reservation{
		"cr-1": {Tags: map[string]string{"team": "a", "use": "web"}},
		"cr-2": {Tags: map[string]string{"team": "b"}, Open: true},
		"cr-3": {Tags: map[string]string{"team": "a"}, Owner: "111122223333"},
		"cr-4": {Tags: map[string]string{"team": "a"}},
		"cr-5": {Tags: map[string]string{"team": "a"}, Ends: time.Now().Add(time.Hour)},
	} {
		r.ID, r.Type, r.Zone, r.Count = id, "m5.large", zoneA, 1
		f.Reserve(r)
	}
	f.CancelReservation("cr-4")
	// EC2 still calls cr-5 active.
	f.wait(time.Hour)
	for terms, want := range map[string]string{
		"{id: cr-2}":               "cr-2",
		"{id: cr-404}, {id: cr-4}": "",
		"{id: cr-404}, {id: cr-3}, {tags: {team: a}}":    "cr-1 cr-3",
		"{tags: {team: '*'}}":                            "cr-1 cr-2 cr-3",
		"{id: cr-404}, {id: cr-2, tags: {use: web}}":     "cr-1 cr-2",
		"{tags: {team: a, use: web}}":                    "cr-1",
		"{tags: {team: a}, ownerID: '111122223333'}":     "cr-3",
		"{ownerID: '111122223333'}":                      "",
		"{instanceMatchCriteria: open}":                  "cr-2",
		"{instanceMatchCriteria: open, tags: {team: a}}": "",
	} {
		f.class.Spec.CapacityReservationSelectorTerms = nil
		f.edit("capacityReservationSelectorTerms: [" + terms + "]")
		got := strings.ReplaceAll(slots(f.resolve()), ":1/1", "")
		if ready := f.condition(api.ConditionReservationsReady); got != want || !strings.HasPrefix(ready, "True") || len(f.class.Status.CapacityReservations) != len(strings.Fields(want)) {
			t.Errorf("%s: got %q, want %q; %s; status %v", terms, got, want, ready, f.class.Status.CapacityReservations)
		}
	}
}

func TestEachKindOfReservationIsLaunchedIntoOnceAndNeverOverbooked(t *testing.T) {
	for market, kind := range map[awstest.Market]pb.Reservation_Kind{
		awstest.Ordinary: pb.Reservation_KIND_ORDINARY, awstest.Block: pb.Reservation_KIND_BLOCK, awstest.Interruptible: pb.Reservation_KIND_INTERRUPTIBLE,
	} {
		t.Run(kind.String(), func(t *testing.T) {
			f := newReserved(t, market)
			if sizes := f.resolve(); slots(sizes) != "cr-1:2/2" || sizes.Reservations[0].Kind != kind {
				t.Fatalf("resolved to %v, %v", sizes.Reservations, sizes.Counts)
			}
			request := f.prepare(reservedLaunch("a", 3, "cr-1"))
			f.Inject(createFleet, account.Attempts, awstest.LoseReply)
			if result, err := f.Launch(t.Context(), request); !errors.Is(err, cloud.ErrUnknown) || len(result.Shortages) > 0 {
				t.Fatalf("with its replies lost: %v, %v", result, err)
			}
			result, err := f.restart().Launch(t.Context(), request)
			f.must(err)
			f.wantShortages(result, reservationShortage("ReservationCapacityExceeded"))
			const want = "RESERVEDcr-1 RESERVEDcr-1"
			if got, listed := capacityOf(result.Instances), capacityOf(f.listed()); got != want || listed != want || slots(f.resolve()) != "cr-1:0/2" {
				t.Errorf("launched %s, listed %s, slots %s", got, listed, slots(f.resolve()))
			}
			_, err = f.Terminate(t.Context(), result.Instances[0].ProviderId)
			if got := slots(f.resolve()); err != nil || got != "cr-1:1/2" {
				t.Errorf("after a termination: %s, %v", got, err)
			}
		})
	}
}

func TestAFleetTakesOneReservationForATypeInAZone(t *testing.T) {
	f := newReserved(t, awstest.Ordinary)
	f.Reserve(awstest.Reservation{ID: "cr-2", Type: "m5.large", Zone: zoneA, Count: 1})
	f.Reserve(awstest.Reservation{ID: "cr-3", Type: "m5.large", Zone: "us-east-1b", Count: 1})
	f.Reserve(awstest.Reservation{ID: "cr-4", Type: "m5.large", Zone: "us-east-1c", Count: 1, Market: awstest.Interruptible})
	launch := reservedLaunch("a", 9, "cr-404", "cr-2", "cr-1", "cr-3", "cr-4")
	launch.Options[3].Zone, launch.Options[4].Zone = "us-east-1b", "us-east-1c"
	if got, listed := capacityOf(f.launch(launch)), capacityOf(f.listed()); got != listed || slots(f.resolve()) != "cr-1:2/2 cr-2:0/1 cr-3:0/1 cr-4:1/1" {
		t.Errorf("launched %s, listed %s, slots %s", got, listed, slots(f.resolve()))
	}
}

func TestACancelledReservation(t *testing.T) {
	f := newReserved(t, awstest.Ordinary)
	f.launch(reservedLaunch("a", 1, "cr-1"))
	f.CancelReservation("cr-1")
	result, err := f.Launch(t.Context(), f.prepare(reservedLaunch("b", 1, "cr-1")))
	if f.wantShortages(result, reservationShortage("InvalidParameterValue")); err == nil || errors.Is(err, cloud.ErrUnknown) {
		t.Errorf("a launch before the next reading: %v", err)
	}
	if listed, left := capacityOf(f.listed()), slots(f.resolve()); listed != "ON_DEMAND" || left != "" {
		t.Errorf("listed %s, slots %s", listed, left)
	}
	if _, err := f.Prepare(t.Context(), reservedLaunch("c", 1, "cr-1"), f.class); err == nil {
		t.Error("a launch was prepared after it")
	}
}

func TestBlocksExpireTenMinutesBeforeEC2ReclaimsThem(t *testing.T) {
	f := newFixture(t)
	ends := time.Now().Add(2 * time.Hour).Truncate(time.Second)
	for _, r := range []awstest.Reservation{
		{ID: "cr-1", Type: "p5.48xlarge", Market: awstest.Block},
		{ID: "cr-2", Type: "p6e-gb200.36xlarge", Market: awstest.Block},
		{ID: "cr-3", Type: "trn3.48xlarge", Market: awstest.Block, UltraServer: true},
		{ID: "cr-4", Type: "m5.large"},
	} {
		r.Zone, r.Count, r.Ends = zoneA, 1, ends
		f.Reserve(r)
	}
	f.edit(allTargeted)
	for i, r := range f.resolve().Reservations {
		want := []int64{ends.Add(-30 * time.Minute).UnixMilli(), ends.Add(-time.Hour).UnixMilli(), ends.Add(-time.Hour).UnixMilli(), 0}[i]
		if r.EndsMs != ends.UnixMilli() || r.ReclaimedMs != want {
			t.Errorf("%v, want it reclaimed at %d", r, want)
		}
	}
	for _, step := range []struct {
		left int
		want string
	}{
		{71, "active active active active "}, {70, "active expiring expiring active "},
		{41, "active expiring expiring active "}, {40, "expiring expiring expiring active "}, {0, ""},
	} {
		f.ahead.Store(int64(2*time.Hour - time.Duration(step.left)*time.Minute))
		f.resolve()
		got := ""
		for _, r := range f.class.Status.CapacityReservations {
			got += r.State + " "
		}
		if got != step.want {
			t.Errorf("%d minutes before the end: %q, want %q", step.left, got, step.want)
		}
	}
}

func TestAReadingIsDatedBeforeItsCall(t *testing.T) {
	f := newReserved(t, awstest.Ordinary)
	f.Inject(describeReservations, 1, func(_ *awstest.Call, serve func() awstest.Reply) awstest.Reply {
		f.wait(time.Hour)
		return serve()
	})
	before := time.Now().UnixMilli()
	if asked := f.resolve().Counts.AskedMs; asked < before || asked > time.Now().UnixMilli() {
		t.Errorf("asked at %d, from %d", asked, before)
	}
}

func TestAFailedReadingKeepsTheReservationsAndGivesNoCounts(t *testing.T) {
	for want, fault := range map[string]awstest.Fault{
		"True": awstest.Throttle,
		"False CapacityReservationsUnreadable: DescribeCapacityReservations: UnauthorizedOperation": awstest.Fail(http.StatusForbidden, "UnauthorizedOperation"),
	} {
		f := newReserved(t, awstest.Ordinary)
		f.resolve()
		f.Inject(describeReservations, awstest.Always, fault)
		for _, id := range []string{"before a restart", "after"} {
			// A missing right is the condition alone.
			sizes, err := f.tryResolve()
			if got := f.condition(api.ConditionReservationsReady); !strings.HasPrefix(got, want) || (err != nil) != (want == "True") ||
				slots(sizes) != "cr-1" || sizes.Counts != nil || len(f.class.Status.CapacityReservations) != 1 || f.warnings() != "" {
				t.Errorf("%s: %s, slots %s, error %v; want %s", id, got, slots(sizes), err, want)
			}
			if got := capacityOf(f.launch(launchOf(id, 1, "m5.large"))); got != "ON_DEMAND" {
				t.Errorf("%s: launched %s", id, got)
			}
			f.restart()
		}
		f.Heal(describeReservations)
		if got := slots(f.resolve()); got != "cr-1:2/2" || !strings.HasPrefix(f.condition(api.ConditionReservationsReady), "True") {
			t.Errorf("afterwards: %s, %s", got, f.condition(api.ConditionReservationsReady))
		}
	}
}

func TestWithoutTheRightToLaunchIntoReservationsTheyCountAsFull(t *testing.T) {
	f := newReserved(t, awstest.Ordinary)
	f.addPool("reserved", "{key: karpenter.sh/capacity-type, operator: In, values: [reserved]}")
	f.Change(func(w *awstest.World) { w.Withheld = []string{"capacity-reservation"} })
	got := slots(f.resolve())
	if ready := f.condition(api.ConditionReservationsReady); got != "cr-1:0/2" || f.warnings() != "" ||
		!strings.HasPrefix(ready, "False CreateFleetAuthCheckFailed: no node is launched into cr-1: CreateFleet: UnauthorizedOperation") {
		t.Errorf("slots %s; %s; warnings %q", got, ready, f.warnings())
	}
	if got := capacityOf(f.launch(launchOf("a", 1, "m5.large"))); got != "ON_DEMAND" {
		t.Errorf("launched %s", got)
	}
	// Where dry runs are turned off, the launch finds out.
	result, err := f.Launch(t.Context(), f.prepare(reservedLaunch("b", 1, "cr-1")))
	if f.wantShortages(result, reservationShortage("UnauthorizedOperation")); !account.IsDenied(err) {
		t.Errorf("the launch's error is %v", err)
	}
	examiner := Examiner{f.Provider.(*provider)}
	if err := examiner.DryRun(t.Context(), f.class, f.pools[0]); err == nil || !strings.Contains(err.Error(), "capacity-reservation/cr-1") {
		t.Errorf("the pool's dry run: %v", err)
	}
	f.Denials()

	f.Change(func(w *awstest.World) { w.Withheld = nil })
	f.wait(10 * time.Minute)
	f.Inject(runDry, account.Attempts, awstest.Throttle)
	if _, err := f.tryResolve(); err == nil || f.ready().Status != "True" || !strings.HasPrefix(f.condition(api.ConditionReservationsReady), "False") {
		t.Errorf("a dry run without an answer: %v; %s", err, f.condition(api.ConditionReservationsReady))
	}
	if got, err := slots(f.resolve()), examiner.DryRun(t.Context(), f.class, f.pools[0]); got != "cr-1:2/2" || err != nil {
		t.Errorf("with the right: slots %s, the pool's dry run: %v", got, err)
	}
	dryRuns := f.Calls(runDry)
	if f.resolve(); f.Calls(runDry) != dryRuns {
		t.Error("each reading makes a dry run")
	}
}

func TestReservationsThatNoNodeOfTheClassCouldUseAreNamed(t *testing.T) {
	f := newReserved(t, awstest.Ordinary)
	f.AddPlacementGroup(awstest.PlacementGroup{ID: "pg-1", Name: "hpc", Strategy: awstest.Clustered})
	f.Reserve(awstest.Reservation{ID: "cr-2", Type: "m5.large", Zone: zoneA, Count: 1, Platform: "Windows"})
	f.Reserve(awstest.Reservation{ID: "cr-3", Type: "m5.large", Zone: zoneA, Count: 1, PlacementGroup: "pg-1"})
	if got := slots(f.resolve()); got != "cr-1:2/2" || !strings.Contains(f.warnings(), "cr-2 is not used: it is for Windows") ||
		!strings.Contains(f.warnings(), "placement-group/hpc, which the class does not select") {
		t.Errorf("slots %s; %s", got, f.warnings())
	}
	f.edit("placementGroupSelector: {name: hpc}")
	if got := slots(f.resolve()); got != "cr-1:2/2 cr-3:1/1" || len(f.launch(reservedLaunch("a", 1, "cr-3"))) != 1 {
		t.Errorf("in the group, the slots are %s", got)
	}
	f.useWindows()
	if got := slots(f.resolve()); got != "cr-2:1/1" || len(f.launch(reservedLaunch("b", 1, "cr-2"))) != 1 {
		t.Errorf("with Windows, the slots are %s", got)
	}
}

func TestOnlyOnesOwnImagesMayUseAReservationWithALicence(t *testing.T) {
	f := newFixture(t)
	f.Reserve(awstest.Reservation{ID: "cr-1", Type: "m5.large", Zone: zoneA, Count: 1, Platform: "Red Hat Enterprise Linux"})
	f.edit(allTargeted)
	if got := slots(f.resolve()); got != "" || !strings.Contains(f.warnings(), "cr-1 is not used: it is for Red Hat") {
		t.Errorf("with an alias: slots %s; %s", got, f.warnings())
	}
	f.class.Spec.AMISelectorTerms = []api.AMISelectorTerm{{ID: f.class.Status.AMIs[0].ID}}
	f.edit("amiFamily: AL2023")
	if got := slots(f.resolve()); got != "cr-1:1/1" {
		t.Errorf("with an image of one's own: slots %s; %s", got, f.warnings())
	}
}

func TestADedicatedReservationIsTriedWithItsOwnTenancy(t *testing.T) {
	f := newReserved(t, awstest.Ordinary)
	f.Reserve(awstest.Reservation{ID: "cr-2", Type: "m5.large", Zone: zoneA, Count: 1, Tenancy: "dedicated"})
	f.addPool("dedicated", "{key: karpenter.k8s.aws/instance-tenancy, operator: In, values: [dedicated]}")
	f.Change(func(w *awstest.World) { w.Forbids = func(_, _, tenancy string) bool { return tenancy != "dedicated" } })
	if sizes := f.resolve(); slots(sizes) != "cr-1:0/2 cr-2:1/1" || sizes.Reservations[0].Dedicated || !sizes.Reservations[1].Dedicated {
		t.Errorf("slots %s of %v; %s", slots(sizes), sizes.Reservations, f.condition(api.ConditionReservationsReady))
	}
	f.Denials()
}

func TestWithTheGateOffNoReservationIsReadOrListed(t *testing.T) {
	f := newReserved(t, awstest.Ordinary)
	f.Reserve(awstest.Reservation{ID: "cr-2", Type: "m5.xlarge", Zone: zoneA, Count: 2, Open: true})
	f.launch(reservedLaunch("a", 1, "cr-1"))
	f.launch(launchOf("b", 1, "m5.xlarge"))
	readings := f.Calls(describeReservations)
	f.config.NoReservations = true
	f.restart()
	if sizes := f.resolve(); sizes.Reservations != nil || sizes.Counts != nil || f.class.Status.CapacityReservations != nil ||
		f.condition(api.ConditionReservationsReady) != "absent" || f.Calls(describeReservations) != readings {
		t.Errorf("slots %s, status %+v", slots(sizes), f.class.Status)
	}
	f.launch(launchOf("c", 1, "m5.xlarge"))
	if running, got := f.running(), capacityOf(f.listed()); running[1].Reservation != "" || running[2].Reservation != "cr-2" || got != "ON_DEMAND ON_DEMAND ON_DEMAND" {
		t.Errorf("listed %s; the open reservation took %q with the gate on, and %q with it off", got, running[1].Reservation, running[2].Reservation)
	}
	// One that only happened to match is not reserved with the gate on, either.
	f.config.NoReservations = false
	f.restart()
	if got := capacityOf(f.listed()); strings.Count(got, "RESERVED") != 1 {
		t.Errorf("listed %s", got)
	}
}
