package packed

import "strings"

// draft is a segment that is not stored yet.
type draft struct {
	first  string
	slots  []slot
	filter filter
}

// maxIndexKeyBytes keeps the index of a segment with long keys under 64 KiB.
const maxIndexKeyBytes = 16 << 10

// builder turns entries, in order of key, into drafts.
type builder struct {
	partition Partition
	options   *Options
	pageBytes int
	drafts    []draft
	// bytes counts what was added.
	bytes int
	// spill, if set, stores the pages that have data whenever they come to Options.SpillBytes.
	spill                    func([]*slot)
	unspilled, spilledDrafts int

	open     draft
	page     pageBuilder
	hashes   []uint64
	keyBytes int
}

func newBuilder(partition Partition, options *Options) *builder {
	b := &builder{partition: partition, options: options, pageBytes: options.PageBytes, page: newPageBuilder(partition, options)}
	switch partition {
	case EventsGlobal:
		b.pageBytes = options.AllPageBytes
	case Events:
		b.pageBytes = options.StreamPageBytes
	default:
	}
	return b
}

// add copies an entry whose value is head followed by rest.
func (b *builder) add(key string, head, rest []byte) {
	size := entryOverhead + len(key) + len(head) + len(rest)
	if !b.page.empty() && (b.page.size()+size > b.pageBytes || !b.page.fits(size)) {
		b.endPage()
		if len(b.open.slots) >= b.options.SegmentPages || len(b.hashes) >= maxFilterKeys || b.keyBytes >= maxIndexKeyBytes {
			b.endSegment()
		}
		if b.spill != nil && b.unspilled >= b.options.SpillBytes {
			b.spill(b.pagesWithData())
			b.unspilled, b.spilledDrafts = 0, len(b.drafts)
		}
	}
	if b.page.empty() && len(b.open.slots) == 0 {
		b.open.first = strings.Clone(key)
	}
	b.page.add(key, head, rest)
	b.bytes += size
	switch b.partition {
	case Streams, Records:
		b.hashes = append(b.hashes, filterHash(key))
	case Events:
		if hash := filterHash(streamOfEventKey(key)); len(b.hashes) == 0 || b.hashes[len(b.hashes)-1] != hash {
			b.hashes = append(b.hashes, hash)
		}
	default:
	}
}

func (b *builder) endPage() {
	made := b.page.finish()
	b.open.slots = append(b.open.slots, made)
	b.keyBytes, b.unspilled = b.keyBytes+len(made.last), b.unspilled+int(made.ref.Size)
}

func (b *builder) endSegment() {
	b.open.filter = newFilter(b.hashes)
	b.drafts = append(b.drafts, b.open)
	b.open, b.hashes, b.keyBytes = draft{}, b.hashes[:0], 0
}

// pagesWithData returns the pages that are not stored yet.
func (b *builder) pagesWithData() (pages []*slot) {
	for _, d := range append(b.drafts[b.spilledDrafts:], b.open) {
		for i := range d.slots {
			if d.slots[i].data != nil {
				pages = append(pages, &d.slots[i])
			}
		}
	}
	return pages
}

func (b *builder) finish() []draft {
	if !b.page.empty() {
		b.endPage()
	}
	if len(b.open.slots) > 0 {
		b.endSegment()
	}
	return b.drafts
}
