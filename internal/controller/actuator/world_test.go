package actuator_test

import (
	"cmp"
	"context"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/controller/actuator"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/clock"
	pb "github.com/karp-sh/karp/proto"
)

// world is the simulator's API server and a scripted cloud. It records each call as "Method name".
type world struct {
	cloud.Provider
	*apiserver.Server
	t        *testing.T
	actuator *actuator.Actuator
	calls    []string
	// refuse fails a call before it takes effect, and lose afterwards.
	refuse, lose map[string]error
	result       cloud.LaunchResult
	found        []*pb.Instance
	prepared     int
}

func newWorld(t *testing.T, claims ...string) *world {
	t.Helper()
	w := &world{
		t: t, refuse: map[string]error{}, lose: map[string]error{},
		Server: apiserver.New(clock.New(time.Unix(1_800_000_000, 0)), rand.New(rand.NewPCG(1, 2))),
	}
	cluster := apiserver.Client{Server: w.Server, Send: func(call apiserver.Call, deliver func() error) error {
		return w.send(call.Method+" "+call.Ref.Name, deliver)
	}}
	w.actuator = actuator.New(actuator.Config{Cluster: cluster, Cloud: w, Now: w.Clock.Now})
	w.must(w.NodeClasses.Create(&api.EC2NodeClass{ObjectMeta: metav1.ObjectMeta{Name: "class"}}))
	for _, name := range claims {
		w.must(w.Claims.Create(&api.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: name, Finalizers: []string{api.Finalizer}}}))
	}
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) send(call string, deliver func() error) error {
	w.calls = append(w.calls, call)
	if err := w.refuse[call]; err != nil {
		return err
	}
	return cmp.Or(deliver(), w.lose[call])
}

func (w *world) call(call string) error { return w.send(call, func() error { return nil }) }

// Prepare never gives the same request twice, as a real cloud may not.
func (w *world) Prepare(context.Context, *pb.Launch, *api.EC2NodeClass) (string, error) {
	w.prepared++
	return "request-" + strconv.Itoa(w.prepared), w.call("Prepare")
}

func (w *world) Launch(_ context.Context, request string) (cloud.LaunchResult, error) {
	if err := w.call("Launch " + request); err != nil {
		return cloud.LaunchResult{}, err
	}
	return w.result, nil
}

func (w *world) FindLaunch(context.Context, *pb.LaunchStamp) ([]*pb.Instance, error) {
	return w.found, w.call("FindLaunch")
}

func (w *world) TagInstance(_ context.Context, providerID, _, _ string) error {
	return w.call("TagInstance " + providerID)
}

func (w *world) Terminate(_ context.Context, providerID string) (bool, error) {
	return providerID == "ended", w.call("Terminate " + providerID)
}

// report is what one intent gave.
type report struct {
	*pb.Outcome
	// last holds the last observation of each object, by name.
	last map[string]intake.Observation
}

func (w *world) perform(decision *pb.Decision) report {
	w.t.Helper()
	w.calls = nil
	inputs := w.actuator.Perform(w.t.Context(), &pb.Intent{Seq: 7, TimeMs: w.Clock.Now().UnixMilli(), Decision: decision})
	outcome, _ := inputs[len(inputs)-1].(intake.Report)
	r := report{outcome.Event.GetOutcome(), map[string]intake.Observation{}}
	if r.GetIntent() != 7 {
		w.t.Fatalf("the last input is %v, not the intent's outcome", inputs[len(inputs)-1])
	}
	for _, input := range inputs[:len(inputs)-1] {
		observation, ok := input.(intake.Observation)
		if !ok {
			w.t.Fatalf("%v comes before the outcome", input)
		}
		r.last[observation.Name] = observation
	}
	return r
}

// succeed performs an intent twice, since each must bear that.
func (w *world) succeed(decision *pb.Decision) report {
	w.t.Helper()
	first := w.perform(decision)
	version := w.Version()
	if again := w.perform(decision); first.Error != "" || again.Error != "" || w.Version() != version {
		w.t.Fatalf("errors %q and then %q; the second run made %d writes", first.Error, again.Error, w.Version()-version)
	}
	return first
}
