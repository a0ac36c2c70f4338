package observer

import (
	"errors"
	"sync"

	"github.com/karp-sh/karp/internal/engine/intake"
	pb "github.com/karp-sh/karp/proto"
)

// Health remembers which calls to the cloud are failing. The zero value is ready, and safe for concurrent use.
type Health struct {
	mu sync.Mutex
	// failing holds the kind of error that each failing operation last reported.
	failing map[string]string
}

// Report tells of an operation that has begun to fail, fails otherwise, or works again. Repeated
// failures are not news, although their texts differ by a request ID.
func (h *Health) Report(operation string, err error) []intake.Input {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.failing[operation] == kindOf(err) {
		return nil
	}
	if h.failing == nil {
		h.failing = map[string]string{}
	}
	health := &pb.CloudHealth{Operation: operation}
	if err != nil {
		h.failing[operation], health.Error = kindOf(err), err.Error()
	} else {
		delete(h.failing, operation)
	}
	return []intake.Input{intake.Report{Event: &pb.Event{Kind: &pb.Event_CloudHealth{CloudHealth: health}}}}
}

// kindOf gives the cloud's code for an error, a word for one that has none, and "" for no error.
func kindOf(err error) string {
	var coded interface{ ErrorCode() string }
	switch {
	case err == nil:
		return ""
	case errors.As(err, &coded):
		return "code " + coded.ErrorCode()
	default:
		return "uncoded"
	}
}
