package packed

import (
	"slices"

	"github.com/ferrylog/ferrylog/core"
)

// scanOptions say what a scan covers, and how it fetches.
type scanOptions struct {
	keys     core.Range
	backward bool
	// ahead is about how many bytes the caller will read, and so how many to fetch at once.
	ahead int
	// uncached says that the pages will not be wanted again.
	uncached bool
	// scratch, if not nil, takes the pages that the cache does not.
	scratch *core.Scratch
	// only, if not empty, is the one filter key that the whole range has.
	only string
	// newest are entries that outrank all runs, in the order of the scan.
	newest []core.Record
}

// cachedFetch is the most that a scan may fetch at once and still fill the cache. Longer scans
// would push out the pages that appends need.
const cachedFetch = 256 << 10

// isShort says whether a fetch is for the cache. However short a scan is, it can touch two pages of each run.
func isShort(bytes, pages, runs int) bool { return bytes <= cachedFetch || pages <= 2*runs }

// cursor walks one run, or the newest entries.
type cursor struct {
	keys core.Range
	// What is left, each in the order of the scan from its near end.
	segments   []segment
	index      index
	first, end int // slots
	fetched    []page
	page       page
	at, stop   int // entries of page
	newest     []core.Record

	key   string
	value []byte
}

// scan merges the runs of a table. Call next before each entry.
type scan struct {
	scanOptions
	reader    *reader
	partition Partition
	// cursors are oldest first. The current one goes on alone while it is nearer than rival.
	cursors []*cursor
	current *cursor
	rival   *cursor

	key   string
	value []byte
	err   error
}

// scan fetches the first index of all runs in one request, and then their first pages in another.
func (r *reader) scan(partition Partition, t table, options scanOptions) *scan {
	s := &scan{scanOptions: options, reader: r, partition: partition}
	var refs []ref
	for i := range t {
		keys := t[i].visible(options.keys)
		if segments := t[i].segmentsIn(keys); len(segments) > 0 {
			c := &cursor{keys: keys, segments: segments}
			s.cursors, refs = append(s.cursors, c), append(refs, s.takeSegment(c).Index)
		}
	}
	indexes, err := r.indexes(partition, refs)
	if s.err = err; err != nil {
		return s
	}
	s.ahead /= max(len(s.cursors), 1)
	refs = refs[:0]
	counts := make([]int, len(s.cursors))
	for i, c := range s.cursors {
		s.enter(c, indexes[i])
		before := len(refs)
		refs = s.takeRefs(c, refs)
		counts[i] = len(refs) - before
	}
	pages, err := s.fetch(refs)
	if s.err = err; err != nil {
		return s
	}
	for i, c := range s.cursors {
		c.fetched, pages = pages[:counts[i]], pages[counts[i]:]
	}
	s.start(options.newest)
	return s
}

// start adds lists of entries, oldest first, and moves every cursor to its first entry.
func (s *scan) start(lists ...[]core.Record) {
	for _, entries := range lists {
		if len(entries) > 0 {
			s.cursors = append(s.cursors, &cursor{newest: entries})
		}
	}
	s.cursors = slices.DeleteFunc(s.cursors, func(c *cursor) bool { return !s.advance(c) })
}

func (s *scan) fetch(refs []ref) ([]page, error) {
	total := 0
	for _, ref := range refs {
		total += int(ref.Size)
	}
	if isShort(total, len(refs), len(s.cursors)) && !s.uncached {
		return s.reader.pages(s.partition, refs, destination{cache: true})
	}
	return s.reader.pages(s.partition, refs, destination{scratch: s.scratch})
}

func (s *scan) takeSegment(c *cursor) *segment {
	if s.backward {
		taken := &c.segments[len(c.segments)-1]
		c.segments = c.segments[:len(c.segments)-1]
		return taken
	}
	taken := &c.segments[0]
	c.segments = c.segments[1:]
	return taken
}

func (s *scan) enter(c *cursor, x index) {
	c.index = x
	if c.first, c.end = x.slotsIn(c.keys); s.only != "" && !x.filter().mayHave(filterHash(s.only)) {
		c.first = c.end
	}
}

// takeRefs adds the cursor's next pages: at least one if there is any, and up to s.ahead bytes.
func (s *scan) takeRefs(c *cursor, refs []ref) []ref {
	for size := 0; c.first < c.end && (size == 0 || size < s.ahead); {
		i := c.first
		if s.backward {
			c.end--
			i = c.end
		} else {
			c.first++
		}
		refs = append(refs, c.index.slot(i).ref)
		size += 1 + int(refs[len(refs)-1].Size)
	}
	return refs
}

// advance moves a cursor to its next entry, and says whether it has one.
func (s *scan) advance(c *cursor) bool {
	if len(c.newest) > 0 {
		c.key, c.value, c.newest = c.newest[0].Key, c.newest[0].Value, c.newest[1:]
		return true
	}
	for c.at >= c.stop {
		if !s.turnPage(c) {
			return false
		}
	}
	if s.backward {
		c.stop--
		c.key, c.value = c.page.entry(c.stop)
	} else {
		c.key, c.value = c.page.entry(c.at)
		c.at++
	}
	return true
}

func (s *scan) turnPage(c *cursor) bool {
	for len(c.fetched) == 0 && s.err == nil {
		switch {
		case c.first < c.end:
			// A read with a scratch is long, however little of it each of several runs has.
			s.uncached = s.uncached || s.scratch != nil
			c.fetched, s.err = s.fetch(s.takeRefs(c, nil))
		case len(c.segments) > 0:
			var x index
			if x, s.err = s.reader.index(s.partition, s.takeSegment(c)); s.err == nil {
				s.enter(c, x)
			}
		default:
			return false
		}
	}
	if s.err != nil {
		return false
	}
	c.page, c.fetched = c.fetched[0], c.fetched[1:]
	c.at, c.stop = c.page.entriesIn(c.keys)
	return true
}

func (s *scan) nearer(a, b string) bool {
	if s.backward {
		return a > b
	}
	return a < b
}

// next moves to the next entry. At the end, or after an error in s.err, it returns false.
func (s *scan) next() bool {
	if c := s.current; c != nil {
		if !s.advance(c) {
			s.drop(c)
		} else if s.rival == nil || s.nearer(c.key, s.rival.key) {
			s.key, s.value = c.key, c.value
			return true
		}
	}
	for s.err == nil && len(s.cursors) > 0 {
		s.current, s.rival = nil, nil
		for _, c := range s.cursors {
			if s.current == nil || !s.nearer(s.current.key, c.key) {
				s.current, s.rival = c, s.current
			} else if s.rival == nil || s.nearer(c.key, s.rival.key) {
				s.rival = c
			}
		}
		if s.rival == nil || s.rival.key != s.current.key {
			s.key, s.value = s.current.key, s.current.value
			return true
		}
		// An older run has the same key, and its entry no longer counts.
		if !s.advance(s.rival) {
			s.drop(s.rival)
		}
	}
	s.current = nil
	return false
}

func (s *scan) drop(c *cursor) {
	i := slices.Index(s.cursors, c)
	s.cursors = slices.Delete(s.cursors, i, i+1)
}
