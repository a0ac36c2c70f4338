package kube

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/controller/actuator"
	"github.com/karp-sh/karp/internal/core/kinds"
	"github.com/karp-sh/karp/internal/engine/projection"
	pb "github.com/karp-sh/karp/proto"
)

// recorded answers every request with one status and body.
type recorded struct {
	sync.Mutex
	requests []string
}

func serve(t *testing.T, status int, reply string, fence func() error) (*Client, *recorded) {
	t.Helper()
	seen := &recorded{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		seen.Lock()
		defer seen.Unlock()
		seen.requests = append(seen.requests, strings.TrimSpace(r.Method+" "+strings.TrimPrefix(r.URL.Path, "/apis/karpenter.sh/v1/")+" "+string(body)))
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, reply)
	}))
	t.Cleanup(server.Close)
	client, err := Server{Config: &rest.Config{Host: server.URL}}.Connect(Options{QPS: 100, Burst: 100, Fence: fence})
	if err != nil {
		t.Fatal(err)
	}
	return client, seen
}

const storedClaim = `{"apiVersion":"karpenter.sh/v1","kind":"NodeClaim","metadata":{"name":"a","uid":"1","resourceVersion":"5"},
	"spec":{"future":1},"status":{"future":2}}`

func relabel(claim *api.NodeClaim) error {
	claim.Labels, claim.Status.NodeName = map[string]string{"k": "v"}, "n"
	return nil
}

func TestEditSendsOnlyTheChangeUnderAPrecondition(t *testing.T) {
	client, seen := serve(t, http.StatusOK, storedClaim, nil)
	_, err := client.Cluster().EditClaim(t.Context(), actuator.Ref{Name: "a", UID: "1"}, relabel)
	want := []string{
		"GET nodeclaims/a",
		`PATCH nodeclaims/a {"metadata":{"labels":{"k":"v"},"resourceVersion":"5"}}`,
		`PATCH nodeclaims/a/status {"metadata":{"resourceVersion":"5"},"status":{"nodeName":"n"}}`,
	}
	if err != nil || !slices.Equal(seen.requests, want) {
		t.Errorf("sent %q: %v", seen.requests, err)
	}
}

func TestAClosedFenceLetsOnlyReadsThrough(t *testing.T) {
	client, seen := serve(t, http.StatusOK, storedClaim, func() error { return errLeaseStale })
	cluster, ctx, ref := client.Cluster(), t.Context(), actuator.Ref{Namespace: "ns", Name: "a"}
	_, edit := cluster.EditClaim(ctx, actuator.Ref{Name: "a"}, relabel)
	_, create := cluster.CreateClaim(ctx, &api.NodeClaim{})
	_, store := client.Store("ns").Add(ctx, "key", nil)
	for i, err := range []error{edit, create, store, cluster.EvictPod(ctx, ref), cluster.DeletePod(ctx, ref, 0)} {
		if !errors.Is(err, errLeaseStale) {
			t.Errorf("write %d gave %v", i, err)
		}
	}
	if !slices.Equal(seen.requests, []string{"GET nodeclaims/a"}) {
		t.Errorf("sent %q", seen.requests)
	}
}

func TestCheckNamesTheCause(t *testing.T) {
	for status, want := range map[int]string{
		http.StatusOK:           "does not serve ec2nodeclasses.karpenter.k8s.aws/v1",
		http.StatusNotFound:     "does not serve ec2nodeclasses.karpenter.k8s.aws/v1",
		http.StatusUnauthorized: "refuses karp's credentials",
		http.StatusBadGateway:   "cannot reach",
	} {
		client, _ := serve(t, status, `{"kind":"APIResourceList","apiVersion":"v1"}`, nil)
		if _, err := client.Check(t.Context(), projection.Kinds); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("status %d gave %v", status, err)
		}
	}
}

func TestAnOptionalKindThatIsNotServedIsReportedAbsent(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	client, err := Server{Config: &rest.Config{Host: server.URL}}.Connect(Options{QPS: 100, Burst: 100})
	if err != nil {
		t.Fatal(err)
	}
	optional := projection.Kind{Kind: &kinds.Kind{ID: 99, Listing: kinds.Optional}, Resource: Pools}
	if absent, err := client.Check(t.Context(), []projection.Kind{optional}); err != nil || !slices.Equal(absent, []pb.ObjectKind{99}) {
		t.Errorf("got %v, %v", absent, err)
	}
}
