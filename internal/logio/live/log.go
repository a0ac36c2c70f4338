package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/karp-sh/karp/internal/logio/capture"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
)

// Log is the log of a running karp, as far as it has been copied.
type Log struct {
	// Progress, if set, is told how many bytes of a long capture have come.
	Progress func(bytes int64)

	cluster *Cluster
	dir     string
	// sources are the replicas that were asked. The one to believe about now comes first.
	sources []*source
	nowMs   int64
	notes   []string
}

type source struct {
	replica
	// epoch is the present one, and held the latest capture.
	epoch *pb.Epoch
	held  *part
}

func (s *source) decides() bool {
	return s.down == nil && (s.epoch.GetRole() == pb.Epoch_ROLE_LEADER || s.epoch.GetRole() == pb.Epoch_ROLE_SHADOW)
}

// Open copies the newest segment of each replica into dir, and so learns which of them leads.
func (c *Cluster) Open(ctx context.Context, dir string) (*Log, error) {
	l := &Log{cluster: c, dir: dir}
	if err := l.Refresh(ctx); err != nil {
		return nil, err
	}
	return l, nil
}

// Refresh moves on to the present. While the same replica leads, it asks no other.
func (l *Log) Refresh(ctx context.Context) error {
	replicas, note, err := l.cluster.replicas(ctx)
	if err != nil {
		return err
	}
	var leader, others []*source
	for _, r := range replicas {
		if len(l.sources) > 0 && r.name == l.Replica() {
			leader = append(leader, &source{replica: r})
		} else {
			others = append(others, &source{replica: r})
		}
	}
	l.askNewest(ctx, leader)
	if slices.ContainsFunc(leader, (*source).decides) {
		others = slices.DeleteFunc(others, func(s *source) bool { return s.down == nil })
	}
	l.askNewest(ctx, others)
	sources := slices.Concat(leader, others)
	if err := cmp.Or(ctx.Err(), noAnswer(sources)); err != nil {
		return err
	}
	slices.SortStableFunc(sources, func(a, b *source) int { return cmp.Compare(b.credit(), a.credit()) })
	l.sources, l.nowMs, l.notes = sources, present(sources[0].held.endMs, time.Now().UnixMilli()), nil
	if note != "" {
		l.notes = append(l.notes, note)
	}
	for _, s := range sources {
		if s.down != nil {
			l.noteDown(s)
		}
	}
	if !sources[0].decides() {
		l.notes = append(l.notes, fmt.Sprintf("%s is not the leader: while it stands by, it records what it sees and no decisions", l.Replica()))
	}
	return nil
}

// credit ranks replicas. A leader that has lost the lease may not know it yet, so the latest to begin wins.
func (s *source) credit() int64 {
	switch {
	case s.down != nil:
		return -1
	case s.epoch.GetRole() == pb.Epoch_ROLE_LEADER:
		return s.held.epochMs
	}
	return 0
}

func (l *Log) askNewest(ctx context.Context, sources []*source) {
	var asking sync.WaitGroup
	for _, s := range sources {
		if s.down != nil {
			continue
		}
		asking.Go(func() {
			if s.down = l.download(ctx, s, newestOnly, capture.Span{FromMs: never}, nil); s.down == nil {
				s.epoch, s.down = s.held.epoch, s.held.damage
			}
		})
	}
	asking.Wait()
}

// download replaces what is held of a replica, unless it fails.
func (l *Log) download(ctx context.Context, s *source, flags []string, asked capture.Span, progress func(bytes int64)) error {
	file, err := os.CreateTemp(l.dir, ".partial-")
	if err != nil {
		return err
	}
	var bytes int64
	err = l.cluster.capture(ctx, s.replica, flags, watchedWriter{file, func(data []byte) {
		if bytes += int64(len(data)); progress != nil {
			progress(bytes)
		}
	}})
	path := l.pathOf(s)
	if err = cmp.Or(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name()) // It goes with its folder otherwise.
		return err
	}
	s.held, err = survey(path, asked, s.epoch)
	return err
}

func (l *Log) pathOf(s *source) string { return filepath.Join(l.dir, url.QueryEscape(s.name)) }

// noAnswer is an error if every replica is down.
func noAnswer(sources []*source) error {
	if slices.ContainsFunc(sources, func(s *source) bool { return s.down == nil }) {
		return nil
	}
	var causes []string
	for _, s := range sources {
		if _, refused := errors.AsType[*rightError](s.down); refused {
			return s.down
		}
		causes = append(causes, fmt.Sprintf("%s: %v", s.name, s.down))
	}
	return fmt.Errorf("no replica in namespace %s answers. %s", sources[0].namespace, strings.Join(causes, ". "))
}

func (l *Log) noteDown(s *source) {
	l.notes = append(l.notes, fmt.Sprintf("%s does not answer, so whatever it decided as leader is missing: %v", s.name, s.down))
}

// Notes says what an answer lacks, in sentences that are safe for a terminal.
func (l *Log) Notes() []string {
	notes := make([]string, len(l.notes))
	for i, note := range l.notes {
		notes[i] = describe.Clean(note)
	}
	return notes
}

// Replica names the leader or, if none answers, the replica that is believed in its place.
func (l *Log) Replica() string { return l.sources[0].name }

// Pods is about how many the cluster has, straight after Open or Refresh.
func (l *Log) Pods() int { return l.sources[0].held.pods }

// Names gives the replica of each path that a Copy may have.
func (l *Log) Names() map[string]string {
	names := map[string]string{}
	for _, s := range l.sources {
		names[l.pathOf(s)] = s.name
	}
	return names
}
