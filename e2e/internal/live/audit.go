//go:build e2e

package live

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path"
	"time"
)

// request is a line of the audit log. Only the autoscaler's requests are in it.
type request struct {
	AuditID, Verb            string
	RequestReceivedTimestamp time.Time
	ObjectRef                struct{ Resource, Subresource, Name string }
	ResponseStatus           struct{ Code int }
}

func (r *request) kind() string {
	return r.Verb + " " + cmp.Or(path.Join(r.ObjectRef.Resource, r.ObjectRef.Subresource), "discovery")
}

func (r *request) removesPod() bool {
	return (r.kind() == "create pods/eviction" || r.kind() == "delete pods") && r.ResponseStatus.Code < http.StatusMultipleChoices
}

// countRequests counts what arrived between two times.
func countRequests(auditLog string, from, to time.Time, f *Figures) error {
	text, err := os.ReadFile(auditLog)
	if err != nil {
		return err
	}
	// The server may be in the middle of a line.
	text = text[:bytes.LastIndexByte(text, '\n')+1]
	// A watch has two lines, and a pod can be evicted again while it stops.
	counted, evicted := map[string]bool{}, map[string]bool{}
	f.RequestsByKind = map[string]int{}
	for line := range bytes.Lines(text) {
		var r request
		if err := json.Unmarshal(line, &r); err != nil {
			return fmt.Errorf("%s: %w", auditLog, err)
		}
		if at := r.RequestReceivedTimestamp; at.Before(from) || at.After(to) || counted[r.AuditID] {
			continue
		}
		if r.ResponseStatus.Code == http.StatusForbidden {
			f.Forbidden++
		}
		if r.removesPod() {
			evicted[r.ObjectRef.Name] = true
		}
		counted[r.AuditID] = true
		f.RequestsByKind[r.kind()]++
	}
	f.APIRequests, f.Evictions = len(counted), len(evicted)
	return nil
}
