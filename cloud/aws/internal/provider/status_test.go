package provider

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"testing"
	"time"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/test/awstest"
)

func TestStatusGivesFailedChecksAndEventsThatAreStillToCome(t *testing.T) {
	f := newFixture(t)
	since := time.Now().Add(-time.Hour).Truncate(time.Second)
	failing := func(checks ...awstest.Check) awstest.Status {
		status := awstest.Status{Failing: map[awstest.Check]time.Time{}}
		for _, check := range checks {
			status.Failing[check] = since
		}
		return status
	}
	event := func(code, text string) awstest.Status {
		return awstest.Status{Events: []awstest.ScheduledEvent{{Code: code, Description: text}}}
	}
	for id, status := range map[string]awstest.Status{
		"i-well": {}, "i-ebs": failing(awstest.EBSCheck), "i-both": failing(awstest.InstanceCheck, awstest.SystemCheck),
		"i-retiring": event("instance-retirement", "The instance is running on degraded hardware"),
		"i-rebooted": event("system-reboot", "[Completed] Scheduled reboot"), "i-spared": event("instance-stop", "[Canceled] Scheduled stop"),
	} {
		f.Add(awstest.Instance{ID: id, Status: status})
	}
	want := map[string]string{"i-both": "KIND_INSTANCE_STATUS since true;KIND_SYSTEM_STATUS since true;", "i-retiring": "KIND_EVENT_STATUS since false;"}
	// More than a page.
	for n := range 120 {
		id := fmt.Sprint("i-", n)
		f.Add(awstest.Instance{ID: id, Status: failing(awstest.SystemCheck)})
		want[id] = "KIND_SYSTEM_STATUS since true;"
	}

	findings, err := f.InstanceStatus(t.Context())
	f.must(err)
	got := map[string]string{}
	for _, finding := range findings {
		got[finding.InstanceId] += fmt.Sprint(finding.Kind, " since ", finding.SentMs == since.UnixMilli(), ";")
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
}

func TestOnlyAMissingRightToReadStatusIsADenial(t *testing.T) {
	for code, denied := range map[string]bool{"UnauthorizedOperation": true, "AuthFailure": false} {
		f := newFixture(t)
		f.Inject("ec2:DescribeInstanceStatus", awstest.Always, awstest.Fail(http.StatusForbidden, code))
		if _, err := f.InstanceStatus(t.Context()); err == nil || errors.Is(err, cloud.ErrDenied) != denied {
			t.Errorf("%s gave %v", code, err)
		}
	}
}

func TestATerminationDoesNotWaitBehindTagging(t *testing.T) {
	f := newFixture(t)
	launched := f.launch(launchOf("a", 2, "m5.large"))
	arrived, release, tagged := make(chan struct{}), make(chan struct{}), make(chan error)
	f.Inject("ec2:DescribeInstances", 1, func(c *awstest.Call, serve func() awstest.Reply) awstest.Reply {
		close(arrived)
		return awstest.Hang(release)(c, serve)
	})
	go func() { tagged <- f.TagInstance(t.Context(), launched[0].ProviderId, "claim", "node") }()
	<-arrived
	// Only a failing test spends this time.
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err := f.Terminate(ctx, launched[1].ProviderId)
	close(release)
	f.must(errors.Join(err, <-tagged))
}

func TestTaggingThatIsTooSlowFailsAndCanBeRepeated(t *testing.T) {
	f := newFixture(t)
	id := f.launch(launchOf("a", 1, "m5.large"))[0].ProviderId
	ctx, giveUp := context.WithCancel(t.Context())
	f.Inject("ec2:CreateTags", 1, func(c *awstest.Call, serve func() awstest.Reply) awstest.Reply {
		giveUp()
		return awstest.Slow(time.Hour)(c, serve)
	})
	if err := f.TagInstance(ctx, id, "claim", "node"); err == nil || f.running()[0].Tags["Name"] != "" {
		t.Errorf("got %v, and the tags %v", err, f.running()[0].Tags)
	}
	f.Inject("ec2:CreateTags", 1, awstest.Slow(time.Millisecond))
	if f.must(f.TagInstance(t.Context(), id, "claim", "node")); f.running()[0].Tags["Name"] != "node" {
		t.Errorf("got the tags %v", f.running()[0].Tags)
	}
}

func TestTheInstanceOfAClaimWithoutAPoolIsListedTaggedAndEnded(t *testing.T) {
	f := newFixture(t)
	launch := launchOf("a", 1, "m5.large")
	launch.Pool, launch.Labels = "", nil
	id := f.launch(launch)[0].ProviderId
	listed, err := f.Instances(t.Context())
	if err != nil || len(listed) != 1 || listed[0].Pool != "" {
		t.Fatalf("listed %v, %v", listed, err)
	}
	f.must(f.TagInstance(t.Context(), id, "claim", "node"))
	_, err = f.Terminate(t.Context(), id)
	if f.must(err); len(f.running()) > 0 {
		t.Errorf("still running: %v", f.running())
	}
}
