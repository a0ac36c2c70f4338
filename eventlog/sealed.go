package eventlog

import (
	"errors"
	"io/fs"
)

// SealedSegment is a segment file that no writer holds. Nothing is added to it again, but it may be
// renamed by a pin or deleted by retention at any time.
type SealedSegment struct {
	Path   string
	Number uint64
	// StartMs is the time of its snapshot.
	StartMs int64
}

// Sealed lists a folder's sealed segments with numbers above after, oldest first. It may be called
// while a writer runs. A segment whose header is damaged is left out.
func Sealed(dir string, after uint64) ([]SealedSegment, error) {
	names, err := listFolder(dir)
	if err != nil {
		return nil, err
	}
	var sealed []SealedSegment
	for _, name := range names {
		if !name.readable() || name.number <= after {
			continue
		}
		path := name.in(dir)
		if beingWritten(path) {
			break
		}
		h, err := segmentAt(path, false).header()
		if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
			return sealed, err // It may only have been renamed, so it must not be passed over.
		}
		if err == nil || errors.Is(err, ErrNewer) {
			sealed = append(sealed, SealedSegment{Path: path, Number: name.number, StartMs: h.TimeMs})
		}
	}
	return sealed, nil
}
