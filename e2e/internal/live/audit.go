//go:build e2e

package live

import (
	"net/http"
	"time"

	"github.com/karp-sh/karp/e2e/internal/site"
)

func removesPod(r *site.Request) bool {
	return (r.Kind() == "create pods/eviction" || r.Kind() == "delete pods") && r.ResponseStatus.Code < http.StatusMultipleChoices
}

// countRequests counts what arrived between two times.
func (s *side) countRequests(from, to time.Time, f *Figures) error {
	requests, err := s.Requests()
	if err != nil {
		return err
	}
	// A watch has two lines, and a pod can be evicted again while it stops.
	counted, evicted := map[string]bool{}, map[string]bool{}
	f.RequestsByKind = map[string]int{}
	for _, r := range requests {
		if at := r.RequestReceivedTimestamp; at.Before(from) || at.After(to) || counted[r.AuditID] {
			continue
		}
		if r.Forbidden() {
			f.Forbidden++
		}
		if removesPod(&r) {
			evicted[r.ObjectRef.Name] = true
		}
		counted[r.AuditID] = true
		f.RequestsByKind[r.Kind()]++
	}
	f.APIRequests, f.Evictions = len(counted), len(evicted)
	return nil
}
