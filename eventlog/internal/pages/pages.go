// Package pages looks up keys in a bbolt file that may be damaged.
//
// bbolt trusts its own pages: a cut file or a bad pointer is a memory fault, and a branch that
// points to itself allocates without end. This reader uses no memory map, checks every offset
// against the file's size and bounds its descent, so the worst outcome is an error.
package pages

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
)

// Size is the page size of the files that this package reads.
const Size = 4096

const (
	magic       = 0xED0CDAED
	headerSize  = 16
	elementSize = 16
	metaSize    = 64
	branchFlag  = 1
	leafFlag    = 2
	maxDepth    = 12
	maxKeySize  = 64
)

// ErrNotBolt means that neither meta page is bbolt's.
var ErrNotBolt = errors.New("not a bbolt file")

var order = binary.LittleEndian

// File is a bbolt file as of its latest commit.
type File struct {
	data io.ReaderAt
	size int64
	root int64
	// Flaw is damage that need not keep any key from being read.
	Flaw error
}

// Open reads the meta pages.
func Open(data io.ReaderAt, size int64) (*File, error) {
	f := &File{data: data, size: size}
	var latest []byte
	for page := range int64(2) {
		meta, err := f.read(span{page*Size + headerSize, metaSize})
		switch {
		case err != nil || !validMeta(meta):
			f.Flaw = errors.New("a meta page is damaged, so the last commit may be lost")
		case latest == nil || order.Uint64(meta[48:]) > order.Uint64(latest[48:]):
			latest = meta
		}
	}
	if latest == nil {
		return nil, ErrNotBolt
	}
	f.root = offsetOf(latest[16:])
	if want := offsetOf(latest[40:]); want > size {
		f.Flaw = fmt.Errorf("the file is cut short: %d of %d bytes", size, want)
	}
	return f, nil
}

func validMeta(meta []byte) bool {
	sum := fnv.New64a()
	sum.Write(meta[:56])
	return order.Uint32(meta) == magic && order.Uint32(meta[8:]) == Size && order.Uint64(meta[56:]) == sum.Sum64()
}

// offsetOf turns a stored page number into an offset that cannot overflow.
func offsetOf(number []byte) int64 {
	return int64(min(order.Uint64(number), 1<<40)) * Size
}

// Bucket is a top-level bucket.
type Bucket struct {
	file *File
	root int64
	// Sequence is the bucket's own counter.
	Sequence uint64
}

// Bucket finds a top-level bucket.
func (f *File) Bucket(name []byte) (Bucket, error) {
	value, found, err := f.find(f.root, name)
	if err != nil {
		return Bucket{}, err
	}
	if !found {
		return Bucket{}, fmt.Errorf("there is no bucket %q", name)
	}
	header, err := f.read(span{value.offset, headerSize})
	if err != nil {
		return Bucket{}, err
	}
	b := Bucket{file: f, root: offsetOf(header), Sequence: order.Uint64(header[8:])}
	if b.root == 0 { // A small bucket's only page follows its header.
		b.root = value.offset + headerSize
	}
	return b, nil
}

// Get returns a copy of a key's value, which may be at most limit bytes long.
func (b Bucket) Get(key []byte, limit int64) (value []byte, found bool, err error) {
	at, found, err := b.file.find(b.root, key)
	if err != nil || !found {
		return nil, false, err
	}
	if at.length > limit {
		return nil, false, fmt.Errorf("the value at byte %d claims %d bytes", at.offset, at.length)
	}
	value, err = b.file.read(at)
	return value, err == nil, err
}

type span struct{ offset, length int64 }

func (f *File) read(at span) ([]byte, error) {
	if at.offset+at.length > f.size {
		return nil, fmt.Errorf("byte %d is past the end of the file", at.offset+at.length)
	}
	buf := make([]byte, at.length)
	_, err := f.data.ReadAt(buf, at.offset)
	return buf, err
}

func (f *File) find(offset int64, key []byte) (value span, found bool, err error) {
	for range maxDepth {
		p, err := f.page(offset)
		if err != nil {
			return span{}, false, err
		}
		i, exact, err := p.floor(key)
		switch {
		case err != nil || i < 0:
			return span{}, false, err
		case p.leaf:
			stored := p.key(i)
			return span{stored.offset + stored.length, int64(order.Uint32(p.element(i)[12:]))}, exact, nil
		}
		offset = offsetOf(p.element(i)[8:])
	}
	return span{}, false, fmt.Errorf("the branch page at byte %d leads in a circle", offset)
}

type page struct {
	file   *File
	offset int64
	// head is the page's first bytes, which hold all its elements.
	head  []byte
	leaf  bool
	count int
}

func (f *File) page(offset int64) (page, error) {
	head, err := f.read(span{offset, max(headerSize, min(Size, f.size-offset))})
	if err != nil {
		return page{}, err
	}
	flags, count := order.Uint16(head[8:]), int(order.Uint16(head[10:]))
	if flags != branchFlag && flags != leafFlag || headerSize+count*elementSize > len(head) {
		return page{}, fmt.Errorf("the page at byte %d is damaged", offset)
	}
	return page{file: f, offset: offset, head: head, leaf: flags == leafFlag, count: count}, nil
}

func (p page) element(i int) []byte {
	return p.head[headerSize+i*elementSize:]
}

func (p page) key(i int) span {
	fields := p.element(i)
	if p.leaf {
		fields = fields[4:]
	}
	return span{p.offset + int64(headerSize+i*elementSize) + int64(order.Uint32(fields)), int64(order.Uint32(fields[4:]))}
}

// floor finds the last element whose key is not above the given one, or -1.
func (p page) floor(key []byte) (index int, exact bool, err error) {
	low, high := 0, p.count
	for low < high {
		middle := (low + high) / 2
		stored, err := p.keyBytes(middle)
		if err != nil {
			return 0, false, err
		}
		switch bytes.Compare(stored, key) {
		case 0:
			return middle, true, nil
		case -1:
			low = middle + 1
		default:
			high = middle
		}
	}
	return low - 1, false, nil
}

func (p page) keyBytes(i int) ([]byte, error) {
	at := p.key(i)
	if at.length > maxKeySize {
		return nil, fmt.Errorf("the page at byte %d is damaged", p.offset)
	}
	if start := at.offset - p.offset; start+at.length <= int64(len(p.head)) {
		return p.head[start : start+at.length], nil
	}
	return p.file.read(at)
}
