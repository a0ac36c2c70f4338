// Package eventlog keeps durable, checked, ordered records in a folder of bbolt files.
//
// Each file is a segment. It begins with a snapshot that the caller supplies, so it can be read
// alone and retention can delete whole files. Records and snapshots are opaque bytes. The package
// reads no clock: ages are measured by the records' own times. docs/log.md gives the format.
package eventlog

import (
	"errors"
	"fmt"
)

// Format is the version of the layout that this build writes, and the newest that it reads.
const Format = 1

const (
	maxRecordBytes   = 32 << 20
	maxSnapshotBytes = 1 << 30
)

// ErrLocked means that a running writer holds the folder or the segment.
var ErrLocked = errors.New("in use by a running karp")

// ErrNewer marks a segment that is whole, and that only a newer build can read or carry on.
var ErrNewer = errors.New("use a newer build")

// Record is one entry of the log.
type Record struct {
	// Seq is one more than that of the record before.
	Seq uint64
	// TimeMs is in Unix milliseconds.
	TimeMs int64
	Data   []byte
}

// Entry is a record or, at the start of a segment, a snapshot.
type Entry struct {
	// For a snapshot, Seq is that of the last record that it covers.
	Record
	// Segment is set for a snapshot only.
	Segment *Segment
}

// Segment says where a snapshot is from.
type Segment struct {
	Name string
	Join Join
}

// Join is how a segment relates to what was read before it.
type Join int

const (
	// JoinFirst means that nothing was read before it.
	JoinFirst Join = iota
	// JoinContinuous means that it carries on exactly where the last one ended.
	JoinContinuous
	// JoinGap means that the writer declared records lost: its disk failed, or it could not carry on from the segment before.
	JoinGap
	// JoinExpired means that retention kept the segment before and deleted those in between.
	JoinExpired
	// JoinDamaged means that reading resumes here after a DamageError.
	JoinDamaged
)

// DamageError reports a segment that is cut, altered, missing or of a newer format.
type DamageError struct {
	Segment string
	// Seq is the last sequence number that was read whole, or zero.
	Seq uint64
	Err error
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("segment %s, after sequence %d: %v", e.Segment, e.Seq, e.Err)
}

func (e *DamageError) Unwrap() error { return e.Err }
