package provider

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/test/awstest"
)

func TestZoneShifts(t *testing.T) {
	f := newFixture(t)
	now := time.Now().Truncate(time.Second)
	in := func(minutes int) time.Time { return now.Add(time.Duration(minutes) * time.Minute) }
	// In order, since a shift that one reading has must be gone from the next.
	for _, step := range []struct {
		name   string
		shifts []awstest.Shift
		want   string
	}{
		{"none", nil, ""},
		{"two", []awstest.Shift{{ZoneID: "az2", Expires: in(30)}, {ZoneID: "az1", Expires: in(60)}}, "az1 for 1h0m0s;az2 for 30m0s;"},
		{"one is cancelled", []awstest.Shift{{ZoneID: "az2", Expires: in(30)}}, "az2 for 30m0s;"},
		{"an autoshift", []awstest.Shift{{ZoneID: "az1"}, {ZoneID: "az1", Expires: in(5)}}, "az1 automatic;"},
		{"a practice run", []awstest.Shift{{ZoneID: "az1", Expires: in(30), Practice: true}, {ZoneID: "az1", Expires: in(5)}}, "az1 for 30m0s automatic;"},
		{"not applied, or expired", []awstest.Shift{{ZoneID: "az1", NotApplied: true}, {ZoneID: "az2", Expires: in(5), NotApplied: true}, {ZoneID: "az3", Expires: in(-1)}}, ""},
	} {
		f.Change(func(w *awstest.World) { w.Shifts = step.shifts })
		shifts, err := f.ZoneShifts(t.Context())
		got := ""
		for _, shift := range shifts {
			if got += shift.ZoneId; shift.UntilMs != 0 {
				got += fmt.Sprint(" for ", time.UnixMilli(shift.UntilMs).Sub(now))
			}
			got += map[bool]string{true: " automatic"}[shift.Automatic] + ";"
		}
		if got != step.want || err != nil {
			t.Errorf("%s: got %q, want %q; error %v", step.name, got, step.want, err)
		}
	}
	if calls := f.Calls("eks:DescribeCluster"); calls != 1 {
		t.Errorf("the cluster's ARN was read %d times", calls)
	}
}

func TestZoneShiftsSayWhyTheyCannotBeRead(t *testing.T) {
	f := newFixture(t)
	for _, action := range []string{"eks:DescribeCluster", "arc-zonal-shift:GetManagedResource"} {
		f.Inject(action, 1, awstest.Fail(http.StatusForbidden, "AccessDeniedException"))
		if _, err := f.ZoneShifts(t.Context()); !errors.Is(err, cloud.ErrDenied) {
			t.Errorf("without %s: %v", action, err)
		}
	}
	f.Change(func(w *awstest.World) { w.NoZonalShift = true })
	if _, err := f.ZoneShifts(t.Context()); err == nil || !strings.HasPrefix(err.Error(), "zonal shift is not enabled for the EKS cluster "+f.Cluster) {
		t.Errorf("for a cluster without it: %v", err)
	}
}
