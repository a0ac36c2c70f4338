package live

import (
	"errors"
	"io"
	"math"

	"github.com/karp-sh/karp/eventlog"
	"github.com/karp-sh/karp/internal/logio/capture"
	"github.com/karp-sh/karp/internal/logio/journal"
	pb "github.com/karp-sh/karp/proto"
)

const never = math.MaxInt64

// part is a capture of one replica, and what a look at its epochs showed.
type part struct {
	path string
	// asked is the span that it is known to have all of.
	asked          capture.Span
	startMs, endMs int64
	// first is true if the replica recorded nothing before it.
	first bool
	// pods is how many there were at its start.
	pods int
	// epoch is the last that was seen, and epochMs when the capture first shows it.
	epoch   *pb.Epoch
	epochMs int64
	led     bool
	damage  error
}

func (p *part) covers(span capture.Span) bool {
	return (p.first || p.startMs < span.FromMs || p.asked.FromMs <= span.FromMs) && (p.asked.ToMs == 0 || span.ToMs != 0 && span.ToMs <= p.asked.ToMs)
}

// survey reads a capture to its end or, if the replica's present epoch is known, until it comes to that.
func survey(path string, asked capture.Span, present *pb.Epoch) (*part, error) {
	reader, err := journal.OpenReader(path)
	if err != nil {
		return nil, errors.New("what it sent is no capture")
	}
	defer reader.Close()
	reader.SkipSnapshots = true
	p := &part{path: path, asked: asked}
	for present == nil || !p.reached(present) {
		raw, err := reader.Reader.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = p.note(raw)
		}
		if err != nil && p.damage == nil {
			p.damage = err
		}
	}
	return p, nil
}

func (p *part) reached(epoch *pb.Epoch) bool { return p.epoch != nil && p.epoch.Id == epoch.GetId() }

func (p *part) note(raw eventlog.Entry) error {
	if p.startMs == 0 {
		p.startMs, p.first, p.pods = raw.TimeMs, raw.Seq == 0, journal.PodsIn(raw)
	}
	p.endMs = max(p.endMs, raw.TimeMs)
	epoch, err := journal.EpochOf(raw)
	if epoch != nil && !p.reached(epoch) {
		p.epoch, p.epochMs, p.led = epoch, raw.TimeMs, p.led || epoch.Role == pb.Epoch_ROLE_LEADER
	}
	return err
}
