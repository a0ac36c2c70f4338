package why

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/karp-sh/karp/eventlog"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/logio/journal"
	pb "github.com/karp-sh/karp/proto"
)

// search looks for the last pod or node of a name, and decodes little else.
type search struct {
	kind            Kind
	namespace, name string
	// templates holds those of the pod's namespace.
	templates map[uint64]bool
	// A node's story begins with its claim.
	podMs, claimMs, nodeMs int64
}

// birth returns when the subject was made, or zero if the logs do not show it up to a time.
func birth(ctx context.Context, paths []string, subject Subject, untilMs int64) (int64, error) {
	s := &search{kind: subject.Kind, name: state.InstanceID(subject.Name), templates: map[uint64]bool{}}
	if s.kind == Pod {
		s.namespace, s.name = state.SplitName(subject.Name)
	}
	for _, path := range paths {
		if err := s.read(ctx, path, untilMs); err != nil {
			return 0, err
		}
	}
	return cmp.Or(s.podMs, min(s.claimMs, s.nodeMs), s.claimMs, s.nodeMs), nil
}

// read passes over what it cannot read, which the answer reports.
func (s *search) read(ctx context.Context, path string, untilMs int64) error {
	reader, err := eventlog.OpenReader(path)
	if err != nil {
		return err
	}
	defer reader.Close()
	reader.SkipSnapshots = true
	for name := []byte(s.name); ; {
		raw, err := reader.Next()
		if errors.Is(err, io.EOF) || raw.TimeMs > untilMs {
			return nil
		}
		if raw.Segment != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		if journal.Resumes(raw) || s.kind == Pod && journal.KindTemplate.Of(raw) || bytes.Contains(raw.Data, name) {
			entry, _ := journal.Decode(raw)
			s.hear(entry.Event)
			s.find(entry.Snapshot)
		}
	}
}

func (s *search) find(snapshot *pb.Snapshot) {
	for _, template := range snapshot.GetTemplates() {
		s.template(template)
	}
	for _, pod := range snapshot.GetPods() {
		s.pod(pod)
	}
	for _, host := range snapshot.GetHosts() {
		s.claim(cmp.Or(host.Claim, host.GetMemory().GetPlanned()), snapshot.TimeMs)
		s.node(host.Node)
	}
}

func (s *search) hear(event *pb.Event) {
	s.template(event.GetTemplate())
	s.pod(event.GetPod())
	s.claim(cmp.Or(event.GetClaim(), event.GetDecision().GetCreateClaim().GetClaim()), event.GetTimeMs())
	s.node(event.GetNode())
}

func (s *search) template(t *pb.PodTemplate) {
	if t != nil && t.Namespace == s.namespace {
		s.templates[t.Id] = true
	}
}

func (s *search) pod(p *pb.Pod) {
	if s.kind == Pod && p.GetName() == s.name && s.templates[p.Template] {
		s.podMs = max(s.podMs, p.CreatedMs)
	}
}

func (s *search) claim(c *pb.Claim, seenMs int64) {
	if s.isHost(c.GetName(), c.GetNode(), state.InstanceID(c.GetProviderId())) {
		s.claimMs = max(s.claimMs, cmp.Or(c.CreatedMs, seenMs))
	}
}

func (s *search) node(n *pb.Node) {
	if s.isHost(n.GetName(), state.InstanceID(n.GetProviderId())) {
		s.nodeMs = max(s.nodeMs, n.CreatedMs)
	}
}

func (s *search) isHost(names ...string) bool {
	return s.kind != Pod && s.name != "" && slices.Contains(names, s.name)
}
