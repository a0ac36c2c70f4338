package actuator_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	pb "github.com/karp-sh/karp/proto"
)

var (
	errForbidden = apierrors.NewForbidden(schema.GroupResource{}, "x", errors.New("no"))
	errReset     = errors.New("connection reset")
	errLost      = fmt.Errorf("reply lost: %w", cloud.ErrUnknown)
)

func launchWorld(t *testing.T) *world {
	t.Helper()
	w := newWorld(t, "a", "b", "c")
	w.result.Instances = []*pb.Instance{{ProviderId: "i-1"}, {ProviderId: "i-2"}}
	w.found = w.result.Instances[:1]
	return w
}

func launch(attempt int32) *pb.Decision {
	return &pb.Decision{Kind: &pb.Decision_Launch{Launch: &pb.Launch{
		Stamp: &pb.LaunchStamp{Id: "a", Attempt: attempt, Size: 3}, Claims: []string{"a", "b", "c"}, NodeClass: "class",
	}}}
}

func repeat(attempt int32) *pb.Decision {
	decision := launch(attempt)
	decision.GetLaunch().Mode = pb.Launch_MODE_REPEAT
	return decision
}

func TestLaunchStampsTheFirstClaimLastAndOnlyThenCallsTheCloud(t *testing.T) {
	w := launchWorld(t)
	r := w.perform(launch(1))
	want := []string{"GetClaim a", "GetNodeClass class", "Prepare", "EditClaim b", "EditClaim c", "EditClaim a", "Launch request-1"}
	if !slices.Equal(w.calls, want) || r.Error != "" || len(r.Instances) != 2 {
		t.Fatalf("calls %q, outcome %v", w.calls, r.Outcome)
	}
	for name, want := range map[string]string{"a": "request-1", "b": "", "c": ""} {
		if stamp, request := projection.Launch(w.Claims.Named(name)); stamp.GetAttempt() != 1 || request != want {
			t.Errorf("claim %s holds %v and %q", name, stamp, request)
		}
		if r.last[name].Object.GetClaim().GetLaunch().GetId() != "a" {
			t.Errorf("the stamp on %s was not reported", name)
		}
	}
	for _, again := range []*pb.Decision{launch(1), repeat(1)} {
		if r := w.perform(again); !slices.Equal(w.calls, []string{"GetClaim a", "Launch request-1"}) || r.Unknown || len(r.Instances) != 2 {
			t.Errorf("the same attempt again: calls %q, outcome %v", w.calls, r.Outcome)
		}
	}
	if w.perform(launch(2)); !slices.Contains(w.calls, "Launch request-2") {
		t.Errorf("a new attempt needs a new request: calls %q", w.calls)
	}
}

func TestLaunchSaysWhetherItMayHaveHappened(t *testing.T) {
	first := apiserver.Key{Name: "a"}
	for name, c := range map[string]struct {
		arrange       func(*world)
		sent, unknown bool
	}{
		"class gone":             {arrange: func(w *world) { w.NodeClasses.Delete(apiserver.Key{Name: "class"}) }},
		"prepare times out":      {arrange: func(w *world) { w.refuse["Prepare"] = context.DeadlineExceeded }},
		"other claim deleting":   {arrange: func(w *world) { w.Claims.Delete(apiserver.Key{Name: "b"}) }},
		"other stamp reply lost": {arrange: func(w *world) { w.lose["EditClaim c"] = context.DeadlineExceeded }},
		"first claim deleting":   {arrange: func(w *world) { w.Claims.Delete(first) }},
		"first claim gone": {arrange: func(w *world) {
			w.Claims.Edit(first, func(c *api.NodeClaim) { c.Finalizers = nil })
			w.Claims.Delete(first)
		}},
		"first claim launched":   {arrange: func(w *world) { w.Claims.Edit(first, func(c *api.NodeClaim) { c.Status.ProviderID = "i-0" }) }},
		"first stamp forbidden":  {arrange: func(w *world) { w.refuse["EditClaim a"] = errForbidden }},
		"first stamp reply lost": {arrange: func(w *world) { w.lose["EditClaim a"] = errReset }, unknown: true},
		"first stamp gives 500":  {arrange: func(w *world) { w.lose["EditClaim a"] = apierrors.NewInternalError(errReset) }, unknown: true},
		"cloud refuses":          {arrange: func(w *world) { w.refuse["Launch request-1"] = errForbidden }, sent: true},
		"cloud says nothing":     {arrange: func(w *world) { w.result = cloud.LaunchResult{} }, sent: true},
		"cloud reply lost":       {arrange: func(w *world) { w.lose["Launch request-1"] = errLost }, sent: true, unknown: true},
		"cloud times out":        {arrange: func(w *world) { w.lose["Launch request-1"] = context.DeadlineExceeded }, sent: true, unknown: true},
		"shut down meanwhile":    {arrange: func(w *world) { w.lose["Launch request-1"] = context.Canceled }, sent: true, unknown: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := launchWorld(t)
			c.arrange(w)
			r := w.perform(launch(1))
			if r.Error == "" || r.Unknown != c.unknown || slices.Contains(w.calls, "Launch request-1") != c.sent {
				t.Errorf("calls %q, outcome %v", w.calls, r.Outcome)
			}
			if claim := w.Claims.Named("a"); claim != nil && !c.sent && !c.unknown && claim.Annotations[api.AnnotationLaunch] != "" {
				t.Error("the first claim is stamped, so a later leader would send a launch that was called off")
			}
		})
	}
}

func TestRepeatStaysUnknownUnlessTheCloudAnswersForTheToken(t *testing.T) {
	searchOnly := repeat(1)
	searchOnly.GetLaunch().Mode = pb.Launch_MODE_SEARCH
	for name, c := range map[string]struct {
		decision *pb.Decision
		arrange  func(*world)
		sent     bool
	}{
		"reply lost again": {repeat(1), func(w *world) { w.lose["Launch request-1"] = errLost }, true},
		"cloud refuses":    {repeat(1), func(w *world) { w.refuse["Launch request-1"] = errForbidden }, true},
		"empty answer":     {repeat(1), func(w *world) { w.result = cloud.LaunchResult{} }, true},
		"claim unreadable": {repeat(1), func(w *world) { w.refuse["GetClaim a"] = errForbidden }, false},
		"another attempt":  {repeat(2), func(*world) {}, false},
		"search only":      {searchOnly, func(*world) {}, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := launchWorld(t)
			w.perform(launch(1))
			c.arrange(w)
			r := w.perform(c.decision)
			if !r.Unknown || len(r.Instances) != 1 || slices.Contains(w.calls, "Launch request-1") != c.sent || w.prepared != 1 {
				t.Errorf("calls %q, outcome %v", w.calls, r.Outcome)
			}
		})
	}
	w := launchWorld(t)
	w.perform(launch(1))
	w.result = cloud.LaunchResult{Shortages: []*pb.Shortage{{Zone: "a"}}}
	if r := w.perform(repeat(1)); r.Unknown || len(r.Shortages) != 1 {
		t.Errorf("a shortage is an answer: %v", r.Outcome)
	}
}
