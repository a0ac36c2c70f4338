package eventlog

import (
	"cmp"
	"encoding/binary"
	"os"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/karp-sh/karp/eventlog/internal/pages"
)

// Small commits compress badly, so they go to the tail bucket, a frame each. Once the tail holds
// a batch's worth, the same transaction replaces it with one settled frame, which never changes.
var (
	settledBucket = []byte("frames")
	tailBucket    = []byte("tail")
)

const (
	batchBytes         = 64 << 10
	snapshotChunkBytes = 256 << 10
	growthBytes        = 256 << 10
)

func frameKey(index uint64) []byte { return binary.BigEndian.AppendUint64(nil, index) }

// liveSegment is the segment being written. It cannot be used after a failed commit.
type liveSegment struct {
	db *bolt.DB
	// last is the last record added, and committed the last one that is in the file.
	last, committed position
	// link follows the last frame of all, and settledLink the last settled one.
	link, settledLink link
	// open holds the records after settledSeq, of which the first tailBytes are in the tail.
	open       []byte
	settledSeq uint64
	tailBytes  int
	// ready holds settled frames that are not yet in the file.
	ready [][]byte

	snapshotBytes, batchedBytes, fileBytes int64
}

// createSegment writes a header and a snapshot to a new file.
func createSegment(path string, h header, snapshot []byte, noSync bool) (*liveSegment, error) {
	// The file is never opened for writing again, so its free list need not be kept.
	db, err := bolt.Open(path, 0o600, &bolt.Options{PageSize: pages.Size, NoFreelistSync: true, NoSync: noSync, NoGrowSync: noSync, NoStatistics: true})
	if err != nil {
		return nil, err
	}
	db.AllocSize = growthBytes
	s := &liveSegment{db: db, last: position{h.Seq, h.TimeMs}, settledSeq: h.Seq}
	s.ready = append(s.ready, s.settledLink.seal(frameHeader, h.encode()))
	for chunk := range slices.Chunk(snapshot, snapshotChunkBytes) {
		frame := s.settledLink.seal(frameSnapshot, chunk)
		s.ready = append(s.ready, frame)
		s.snapshotBytes += int64(len(frame))
	}
	if err := s.commit(); err != nil {
		_ = db.Close()
		return nil, err
	}
	return s, nil
}

func (s *liveSegment) add(r Record) {
	s.open = appendRecord(s.open, s.last, r)
	s.last = position{r.Seq, r.TimeMs}
	if len(s.open) >= batchBytes {
		s.settle()
	}
}

func (s *liveSegment) settle() {
	if len(s.open) == 0 {
		return
	}
	frame := s.settledLink.seal(frameBatch, batchPayload(s.settledSeq+1, s.open))
	s.ready = append(s.ready, frame)
	s.batchedBytes += int64(len(frame))
	s.open, s.settledSeq, s.tailBytes = s.open[:0], s.last.seq, 0
}

func (s *liveSegment) commit() error {
	if len(s.ready) == 0 && s.tailBytes == len(s.open) {
		return nil
	}
	end := s.link
	if len(s.ready) > 0 {
		end = s.settledLink
	}
	var tail [][]byte
	if fresh := s.open[s.tailBytes:]; len(fresh) > 0 {
		tail = append(tail, end.seal(frameBatch, batchPayload(max(s.committed.seq, s.settledSeq)+1, fresh)))
	}
	if err := s.db.Update(func(tx *bolt.Tx) error { return store(tx, s.ready, tail) }); err != nil {
		return err
	}
	s.link, s.committed, s.tailBytes, s.ready = end, s.last, len(s.open), nil
	return s.db.View(func(tx *bolt.Tx) error {
		s.fileBytes = tx.Size()
		return nil
	})
}

func store(tx *bolt.Tx, settled, tail [][]byte) error {
	if len(settled) > 0 && tx.Bucket(tailBucket) != nil {
		if err := tx.DeleteBucket(tailBucket); err != nil {
			return err
		}
	}
	if err := extend(tx, settledBucket, settled); err != nil {
		return err
	}
	return extend(tx, tailBucket, tail)
}

// extend adds frames to a bucket, whose sequence counts them.
func extend(tx *bolt.Tx, name []byte, frames [][]byte) error {
	bucket, err := tx.CreateBucketIfNotExists(name)
	if err != nil {
		return err
	}
	bucket.FillPercent = 1
	for _, frame := range frames {
		count, err := bucket.NextSequence()
		if err == nil {
			err = bucket.Put(frameKey(count-1), frame)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// close gives back the room that bbolt had reserved at the end of the file, now at path.
func (s *liveSegment) close(path string) error {
	if err := s.db.Close(); err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil || info.Size() <= s.fileBytes {
		return err
	}
	return os.Truncate(path, s.fileBytes)
}

// due weighs a new snapshot against the cost of replaying from this one.
func (s *liveSegment) due(startMs int64, o Options) bool {
	written, age := s.batchedBytes+int64(len(s.open)), s.last.timeMs-startMs
	full := max(defaultSegmentBytes, s.snapshotBytes)
	if o.MaxBytes > 0 {
		full = min(full, o.MaxBytes/8)
	}
	return written >= cmp.Or(o.segmentBytes, full) || age >= hourMs && written >= s.snapshotBytes/4 || age >= 24*hourMs
}
