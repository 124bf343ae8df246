package packed

import (
	"encoding/binary"
	"sort"

	"github.com/ferrylog/ferrylog/core"
)

// table is a sorted map in one partition. Where runs have the same key, the later one counts.
type table []run

// run is a sorted list of entries, cut into segments.
type run struct {
	_ struct{} `cbor:",toarray"`
	// Stamp is unique, and changes whenever the run does.
	Stamp    uint64
	Segments []segment
	// Inputs, if not zero, says that a merge of that many following runs into this one is under way.
	Inputs int
	// From hides the keys below it, which a merge has moved to its output.
	From string
	// High is the highest position in a run of events.
	High uint64
}

// segment is some consecutive pages and their index. The index is a page too: its first entry has
// the empty key and a filter, and each of the others a page's last key and its ref.
type segment struct {
	_     struct{} `cbor:",toarray"`
	Index ref
	// First is at most the least key, and Last is the greatest.
	First, Last string
	Bytes       int
	Pages       int
}

// ref finds a page, and vouches for it. Size is that of the page, and Sum is of its stored value.
type ref struct {
	_         struct{} `cbor:",toarray"`
	Number    uint64
	Size, Sum uint32
}

const refBytes = 16

func (r ref) encode(dst []byte) []byte {
	dst = binary.LittleEndian.AppendUint64(dst, r.Number)
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(dst, r.Size), r.Sum)
}

// slot is a page of a segment. One that is not stored yet has data and no number.
type slot struct {
	last string
	ref  ref
	data []byte
}

// index is a segment's index. Its slots are numbered from 1.
type index struct{ page }

func (x *index) filter() filter {
	_, value := x.entry(0)
	return value
}

func (x *index) slot(i int) slot {
	last, value := x.entry(i)
	if len(value) != refBytes {
		// No page has number 0, so whoever follows this ref reports damage.
		return slot{last: last}
	}
	order := binary.LittleEndian
	return slot{last: last, ref: ref{Number: order.Uint64(value), Size: order.Uint32(value[8:]), Sum: order.Uint32(value[12:])}}
}

func (x *index) slots() []slot {
	slots := make([]slot, x.count-1)
	for i := range slots {
		slots[i] = x.slot(i + 1)
	}
	return slots
}

// slotFor returns the slot whose page would hold the key, or x.count if the key is past them all.
func (x *index) slotFor(key string) int { return max(x.search(key), 1) }

// slotsIn returns the slots, from first up to but without end, that may hold keys of the range.
func (x *index) slotsIn(keys core.Range) (first, end int) {
	if keys.To == "" {
		return x.slotFor(keys.From), x.count
	}
	return x.slotFor(keys.From), min(x.slotFor(keys.To)+1, x.count)
}

func (r *run) bytes() (total int) {
	for i := range r.Segments {
		total += r.Segments[i].Bytes
	}
	return total
}

// visible cuts a range down to the keys that the run still answers for.
func (r *run) visible(keys core.Range) core.Range {
	keys.From = max(keys.From, r.From)
	return keys
}

func isEmpty(keys core.Range) bool { return keys.To != "" && keys.From >= keys.To }

// segmentsIn returns the segments that may hold keys of the range.
func (r *run) segmentsIn(keys core.Range) []segment {
	if isEmpty(keys) {
		return nil
	}
	segments := r.Segments[sort.Search(len(r.Segments), func(i int) bool { return r.Segments[i].Last >= keys.From }):]
	if keys.To != "" {
		segments = segments[:sort.Search(len(segments), func(i int) bool { return segments[i].First >= keys.To })]
	}
	return segments
}

// segmentFor returns the one segment that may hold the key, or nil.
func (r *run) segmentFor(key string) *segment {
	i := sort.Search(len(r.Segments), func(i int) bool { return r.Segments[i].Last >= key })
	if i == len(r.Segments) || key < r.From || key < r.Segments[i].First {
		return nil
	}
	return &r.Segments[i]
}
