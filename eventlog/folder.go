package eventlog

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gofrs/flock"
)

const (
	lockName       = "writer.lock"
	segmentSuffix  = ".seg"
	pinnedSuffix   = ".pinned.seg"
	unbornSuffix   = ".seg.tmp"
	setAsideSuffix = ".seg.aside"
)

// fileName is the name of a segment's file.
type fileName struct {
	number uint64
	suffix string
}

func (n fileName) String() string { return fmt.Sprintf("%010d%s", n.number, n.suffix) }

func (n fileName) in(dir string) string { return filepath.Join(dir, n.String()) }

func (n fileName) readable() bool { return n.suffix == segmentSuffix || n.suffix == pinnedSuffix }

func parseFileName(name string) (fileName, bool) {
	digits, suffix, _ := strings.Cut(name, ".")
	number, err := strconv.ParseUint(digits, 10, 63)
	n := fileName{number, "." + suffix}
	return n, err == nil && n.String() == name && (n.readable() || n.suffix == unbornSuffix || n.suffix == setAsideSuffix)
}

// listFolder returns the log's own files in order. Anything else in the folder is left alone.
func listFolder(dir string) ([]fileName, error) {
	entries, err := os.ReadDir(dir)
	var names []fileName
	for _, entry := range entries {
		if name, ok := parseFileName(entry.Name()); ok {
			names = append(names, name)
		}
	}
	slices.SortStableFunc(names, func(a, b fileName) int { return cmp.Compare(a.number, b.number) })
	return names, err
}

// checkFolder refuses a folder that is in use for something else. One that has held a log may hold
// other files too: a capture saved there must not keep karp from starting.
func checkFolder(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return errors.Unwrap(err)
	}
	ofALog := func(entry fs.DirEntry) bool {
		_, isSegment := parseFileName(entry.Name())
		return isSegment || entry.Name() == lockName
	}
	if slices.ContainsFunc(entries, ofALog) {
		return nil
	}
	for _, entry := range entries {
		if name := entry.Name(); name != "lost+found" && !strings.HasPrefix(name, ".") {
			return fmt.Errorf("the folder holds %q and no log: name a new or empty one", name)
		}
	}
	return nil
}

// beingWritten reports whether bbolt holds its exclusive lock on a file.
func beingWritten(path string) bool {
	probe := flock.New(path, flock.SetFlag(os.O_RDONLY))
	free, err := probe.TryRLock()
	_ = probe.Close()
	return !free && err == nil // Where locks do not work, no writer can be running.
}

func syncFolder(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
