package kube

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/karp-sh/karp/internal/engine/kubeevents"
	pb "github.com/karp-sh/karp/proto"
)

// writeEvents returns what reaches a server that lets Deployments be listed and nothing else, and how often it refused.
func writeEvents(t *testing.T, notices ...kubeevents.Event) (events []corev1.Event, refusals int32) {
	t.Helper()
	var refused atomic.Int32
	written := make(chan corev1.Event, len(notices))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case strings.Contains(r.URL.Path, "/events"):
			var event corev1.Event
			body, err := io.ReadAll(r.Body)
			if err == nil {
				_, _, err = scheme.Codecs.UniversalDeserializer().Decode(body, &schemaOfEvent, &event)
			}
			if err != nil {
				t.Error(err)
			}
			written <- event
			fmt.Fprint(w, `{"apiVersion": "v1", "kind": "Event", "count": 1, "metadata": {"name": "e"}}`)
		case strings.HasSuffix(r.URL.Path, "/namespaces/ns/deployments") && r.URL.Query().Get("fieldSelector") == "metadata.name=web":
			fmt.Fprint(w, `{"apiVersion": "apps/v1", "kind": "DeploymentList", "items": [{"metadata": {"name": "web", "uid": "web-uid"}}]}`)
		default:
			refused.Add(1)
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	defer server.Close()
	client, err := Server{Config: &rest.Config{Host: server.URL}}.Connect(Options{QPS: 1000, Burst: 1000})
	if err != nil {
		t.Fatal(err)
	}
	client.EventWriter(t.Context(), slog.New(slog.DiscardHandler))(notices)
	for range notices {
		select {
		case event := <-written:
			events = append(events, event)
		case <-time.After(time.Minute):
			t.Fatalf("only %d of %d Events were written", len(events), len(notices))
		}
	}
	return events, refused.Load()
}

var schemaOfEvent = corev1.SchemeGroupVersion.WithKind("Event")

func TestAnOwnersEventHasItsUIDIfThatMayBeRead(t *testing.T) {
	owner := func(kind, name string) kubeevents.Event {
		return kubeevents.Event{Object: kubeevents.Object{OwnerKind: kind, Namespace: "ns", Name: name}, Reason: "Evicted"}
	}
	events, refusals := writeEvents(t, owner("StatefulSet", "db"), owner("StatefulSet", "queue"), owner("Deployment", "web"))
	var got []string
	for _, event := range events {
		o := event.InvolvedObject
		got = append(got, fmt.Sprint(o.APIVersion, " ", o.Kind, " ", o.Name, " ", o.UID))
	}
	if want := "apps/v1 StatefulSet db , apps/v1 StatefulSet queue , apps/v1 Deployment web web-uid"; strings.Join(got, ", ") != want || refusals != 1 {
		t.Errorf("got %q, after %d refusals", got, refusals)
	}
}

func TestAPodsFortiethEventIsWrittenAsItWasWorded(t *testing.T) {
	var notices []kubeevents.Event
	for i := range 40 {
		pod := kubeevents.Object{Kind: pb.ObjectKind_OBJECT_KIND_POD, Namespace: "ns", Name: "p"}
		notices = append(notices, kubeevents.Event{Object: pod, Warning: true, Reason: "FailedScheduling", Message: fmt.Sprint("cause ", i)})
	}
	if events, _ := writeEvents(t, notices...); events[39].Message != "cause 39" {
		t.Errorf("got %q", events[39].Message)
	}
}
