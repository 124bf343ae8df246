package packed

import (
	"bytes"
	"encoding/binary"
	"sort"
	"strings"
	"unsafe"

	"github.com/ferrylog/ferrylog/chunk"
	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/lz"
)

// A page is its entries in order of key, then the offset at which each ends, then their count.
// An entry is the key's length in 16 bits, the key and the value. Numbers are little-endian.
type page struct {
	data  []byte
	ends  []byte
	count int
	// private says that the page is in no cache and no scratch, so that its reader may give its bytes away.
	private bool
}

const (
	maxKeyBytes = 1<<16 - 1
	// entryOverhead is an entry's key length and offset.
	entryOverhead = 6
)

// parsePage checks the page's structure, so that its methods need no checks.
func parsePage(data []byte) (p page, ok bool) {
	if len(data) < 4 {
		return p, false
	}
	count := uint64(binary.LittleEndian.Uint32(data[len(data)-4:]))
	if count == 0 || 4*count > uint64(len(data)-4) {
		return p, false
	}
	size := len(data) - 4 - 4*int(count)
	p = page{data: data[:size], ends: data[size : len(data)-4], count: int(count)}
	start := 0
	for i := range p.count {
		end := p.end(i)
		if end < start+2 || end > size || start+2+int(binary.LittleEndian.Uint16(data[start:])) > end {
			return p, false
		}
		start = end
	}
	return p, start == size
}

func (p *page) end(i int) int { return int(binary.LittleEndian.Uint32(p.ends[4*i:])) }

func (p *page) entry(i int) (key string, value []byte) {
	start, end := 0, p.end(i)
	if i > 0 {
		start = p.end(i - 1)
	}
	split := start + 2 + int(binary.LittleEndian.Uint16(p.data[start:]))
	return view(p.data[start+2 : split]), p.data[split:end:end]
}

// search returns the index of the first entry whose key is not below key.
func (p *page) search(key string) int {
	return sort.Search(p.count, func(i int) bool {
		found, _ := p.entry(i)
		return found >= key
	})
}

// entriesIn returns the entries, from first up to but without end, that have keys of the range.
func (p *page) entriesIn(keys core.Range) (first, end int) {
	if keys.To == "" {
		return p.search(keys.From), p.count
	}
	return p.search(keys.From), p.search(keys.To)
}

// view is a string over bytes that do not change while it is in use.
func view(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

// storedPage is a value that has passed its checksum. One that is shorter than its page is
// compressed, and any other is the page itself.
type storedPage struct {
	key   Key
	value []byte
	size  int
	// borrowed says that the value is in a scratch.
	borrowed bool
	// cached, unless it is empty, is the page, and there is no value.
	cached page
}

// open returns the page. A compressed one is expanded into the scratch, which may be nil.
func (s *storedPage) open(scratch *core.Scratch) (page, error) {
	if s.cached.count > 0 {
		return s.cached, nil
	}
	data, borrowed := s.value, s.borrowed
	if len(data) != s.size {
		data, borrowed = lz.Expand(scratch.Room(s.size+lz.Slack), data, s.size), scratch.Takes(s.size+lz.Slack)
	}
	p, ok := parsePage(data)
	if p.private = !borrowed; !ok {
		return page{}, damaged(s.key, "is not a page")
	}
	return p, nil
}

// pageBuilder makes one page after another in the same memory.
type pageBuilder struct {
	data, ends []byte
	// valueBytes bounds a page as it is stored.
	valueBytes int
	// compressor is nil where pages are stored as they are.
	compressor *lz.Compressor
	// spare are values that were written, and whose memory the next ones may have.
	spare []Put
}

func newPageBuilder(partition Partition, options *Options) pageBuilder {
	b := pageBuilder{valueBytes: options.ValueBytes}
	if options.compresses(partition) {
		b.compressor = new(lz.Compressor)
	}
	return b
}

func (b *pageBuilder) size() int { return len(b.data) + len(b.ends) + 4 }

func (b *pageBuilder) empty() bool { return len(b.ends) == 0 }

// fits says whether the page is sure to stay within valueBytes if it grows by more.
func (b *pageBuilder) fits(more int) bool {
	size, limit := b.size()+more, b.valueBytes
	if size <= limit || b.compressor == nil {
		return size <= limit
	}
	if b.compressor.MostBytes(size) > limit {
		b.compressor.Advance(b.data)
	}
	return b.compressor.MostBytes(size) <= limit
}

// add appends an entry whose value is head followed by rest.
func (b *pageBuilder) add(key string, head, rest []byte) {
	b.data = append(binary.LittleEndian.AppendUint16(b.data, uint16(len(key))), key...)
	b.data = append(append(b.data, head...), rest...)
	b.ends = binary.LittleEndian.AppendUint32(b.ends, uint32(len(b.data)))
}

// finish returns the page as a new slot, and starts the next.
func (b *pageBuilder) finish() slot {
	made := page{data: b.data, ends: b.ends, count: len(b.ends) / 4}
	last, _ := made.entry(made.count - 1)
	whole := binary.LittleEndian.AppendUint32(append(b.data, b.ends...), uint32(made.count))
	var steps []byte
	if b.compressor != nil {
		steps = b.compressor.Finish(whole)
	}
	s := slot{last: strings.Clone(last), ref: ref{Size: uint32(len(whole))}}
	if len(b.spare) > 0 {
		s.data, b.spare = b.spare[0].Value[:0], b.spare[1:]
	}
	switch {
	case steps != nil && len(steps) < len(whole):
		s.data = append(s.data, steps...)
	case s.data == nil:
		s.data = bytes.Clone(whole)
	default:
		s.data, whole = whole, s.data
	}
	b.data, b.ends, s.ref.Sum = whole[:0], b.ends[:0], chunk.Checksum(s.data)
	return s
}

// sealed appends a checksum to a value that has no parent to hold one.
func sealed(data []byte) []byte { return binary.LittleEndian.AppendUint32(data, chunk.Checksum(data)) }

func unsealed(value []byte) (data []byte, ok bool) {
	if len(value) < 4 {
		return nil, false
	}
	data = value[:len(value)-4]
	return data, binary.LittleEndian.Uint32(value[len(data):]) == chunk.Checksum(data)
}
