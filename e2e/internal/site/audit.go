//go:build e2e

package site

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

// Request is a line of the audit log. A watch has two.
type Request struct {
	AuditID, Verb            string
	RequestReceivedTimestamp time.Time
	User                     struct{ Username string }
	ObjectRef                struct{ Resource, Subresource, Name string }
	ResponseStatus           struct{ Code int }
}

// Kind is the verb and the resource.
func (r *Request) Kind() string {
	return r.Verb + " " + cmp.Or(path.Join(r.ObjectRef.Resource, r.ObjectRef.Subresource), "discovery")
}

// Forbidden reports whether the sender's role did not allow it.
func (r *Request) Forbidden() bool { return r.ResponseStatus.Code == http.StatusForbidden }

// Requests returns those of the autoscalers so far.
func (s *Site) Requests() ([]Request, error) {
	text, err := os.ReadFile(s.auditLog)
	if err != nil {
		return nil, err
	}
	var requests []Request
	// The server may be in the middle of a line.
	for line := range bytes.Lines(text[:bytes.LastIndexByte(text, '\n')+1]) {
		var r Request
		if err := json.Unmarshal(line, &r); err != nil {
			return nil, fmt.Errorf("%s: %w", s.auditLog, err)
		}
		requests = append(requests, r)
	}
	return requests, nil
}
