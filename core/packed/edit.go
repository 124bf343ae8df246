package packed

import (
	"slices"
	"sort"
	"strings"

	"github.com/ferrylog/ferrylog/core"
)

// edit is a transaction that changes the manifest. Tables are shared with older states, so it
// replaces slices and never writes into them.
type edit struct {
	*reader
	manifest manifest
	puts     []Put
	spills   []Spill
	deleted  []Key
	// unspilled has the new pages that store has put.
	unspilled []slot
	// bytes counts those of the new pages.
	bytes int
	// packed says that the tail's content has moved into the tables.
	packed bool
}

func newEdit(r *reader) *edit { return &edit{reader: r, manifest: *r.state.manifest} }

func (e *edit) number() uint64 {
	e.manifest.NextNumber++
	return e.manifest.NextNumber - 1
}

func (e *edit) put(partition Partition, s *slot) {
	s.ref.Number, e.bytes = e.number(), e.bytes+int(s.ref.Size)
	e.puts = append(e.puts, Put{Key{partition, s.ref.Number}, s.data})
}

func (e *edit) delete(partition Partition, r ref) {
	e.deleted = append(e.deleted, Key{partition, r.Number})
}

// store writes the drafts' new pages, and an index for each.
func (e *edit) store(partition Partition, drafts []draft) []segment {
	segments := make([]segment, len(drafts))
	var x pageBuilder
	var scratch [refBytes]byte
	for i, d := range drafts {
		s := segment{First: d.first, Last: strings.Clone(d.slots[len(d.slots)-1].last), Pages: len(d.slots)}
		x.add("", d.filter, nil)
		for _, page := range d.slots {
			if page.data != nil {
				e.put(partition, &page)
				e.unspilled = append(e.unspilled, page)
			}
			x.add(page.last, page.ref.encode(scratch[:0]), nil)
			s.Bytes += int(page.ref.Size)
		}
		indexPage := x.finish()
		e.put(partition, &indexPage)
		s.Index, e.unspilled = indexPage.ref, append(e.unspilled, indexPage)
		segments[i] = s
	}
	return segments
}

func (e *edit) dropSegment(partition Partition, s *segment) error {
	x, err := e.index(partition, s)
	if err != nil {
		return err
	}
	for _, page := range x.slots() {
		e.delete(partition, page.ref)
	}
	e.delete(partition, s.Index)
	return nil
}

// dropTable deletes a whole table. A damaged index does not stop it: its pages stay behind, unused.
func (e *edit) dropTable(partition Partition, t table) error {
	for _, run := range t {
		for i := range run.Segments {
			if err := e.dropSegment(partition, &run.Segments[i]); err != nil && (e.missed || core.AsError(err).Code != core.ErrCorrupt) {
				return err
			}
		}
	}
	return nil
}

// disjoint sorts ranges, and joins those that touch.
func disjoint(ranges []core.Range) []core.Range {
	sorted := slices.DeleteFunc(slices.Clone(ranges), isEmpty)
	sort.Slice(sorted, func(a, b int) bool { return sorted[a].From < sorted[b].From })
	joined := sorted[:0]
	for _, next := range sorted {
		if n := len(joined); n == 0 || joined[n-1].To != "" && joined[n-1].To < next.From {
			joined = append(joined, next)
		} else if last := &joined[n-1]; last.To != "" && (next.To == "" || next.To > last.To) {
			last.To = next.To
		}
	}
	return joined
}

// reaching returns those of some disjoint ranges that end after the key.
func reaching(ranges []core.Range, key string) []core.Range {
	return ranges[sort.Search(len(ranges), func(i int) bool { return ranges[i].To == "" || ranges[i].To > key }):]
}

// overlap says whether disjoint ranges have any of the keys from low to high, and whether all.
func overlap(ranges []core.Range, low, high string) (some, all bool) {
	if ranges = reaching(ranges, low); len(ranges) == 0 {
		return false, false
	}
	return ranges[0].From <= high, ranges[0].From <= low && ranges[0].Contains(high)
}

// remove takes the keys of disjoint ranges out of every page that has them, hidden or not.
func (e *edit) remove(partition Partition, t table, ranges []core.Range) (table, error) {
	t = slices.Clone(t)
	for i := range t {
		var kept []segment
		for _, s := range t[i].Segments {
			left, err := e.removeFromSegment(partition, s, ranges)
			if err != nil {
				return nil, err
			}
			if kept = append(kept, left...); len(left) == 0 || left[0].Index != s.Index {
				t[i].Stamp = e.number()
			}
		}
		t[i].Segments = kept
	}
	return t, nil
}

func (e *edit) removeFromSegment(partition Partition, s segment, ranges []core.Range) ([]segment, error) {
	if some, _ := overlap(ranges, s.First, s.Last); !some {
		return []segment{s}, nil
	}
	x, err := e.index(partition, &s)
	if err != nil {
		return nil, err
	}
	slots := x.slots()
	var toRead []ref
	var places []int
	deletedBefore := len(e.deleted)
	low := s.First
	for i := range slots {
		switch some, all := overlap(ranges, low, slots[i].last); {
		case all:
			e.delete(partition, slots[i].ref)
			slots[i].ref = ref{}
		case some:
			toRead, places = append(toRead, slots[i].ref), append(places, i)
		}
		low = slots[i].last + "\x00"
	}
	pages, err := e.pages(partition, toRead, destination{})
	if err != nil {
		return nil, err
	}
	b := newPageBuilder(partition, &e.backend.options)
	for i := range slices.Backward(pages) {
		if left, changed := b.without(&pages[i], ranges); changed {
			e.delete(partition, toRead[i])
			slots = slices.Replace(slots, places[i], places[i]+1, left...)
		}
	}
	if len(e.deleted) == deletedBefore {
		return []segment{s}, nil
	}
	e.delete(partition, s.Index)
	if slots = slices.DeleteFunc(slots, func(page slot) bool { return page.ref == ref{} }); len(slots) == 0 {
		return nil, nil
	}
	return e.store(partition, []draft{{s.First, slots, x.filter()}}), nil
}

// without returns what disjoint ranges leave of a page. That can compress less well than the whole
// did, and so be two pages.
func (b *pageBuilder) without(p *page, ranges []core.Range) (left []slot, changed bool) {
	kept := 0
	keepUpTo := func(end int) {
		for ; kept < end; kept++ {
			key, value := p.entry(kept)
			if !b.empty() && !b.fits(entryOverhead+len(key)+len(value)) {
				left = append(left, b.finish())
			}
			b.add(key, value, nil)
		}
	}
	lowest, _ := p.entry(0)
	for _, keys := range reaching(ranges, lowest) {
		first, end := p.entriesIn(keys)
		if first == p.count {
			break
		}
		if first < end {
			keepUpTo(first)
			kept, changed = end, true
		}
	}
	if changed {
		keepUpTo(p.count)
	}
	if !b.empty() {
		left = append(left, b.finish())
	}
	return left, changed
}

// finish returns the engine's change, and the state after it.
func (e *edit) finish() (*Change, *state) {
	before := e.state
	next := &state{root: before.root, tail: before.tail, last: before.last}
	next.revision++
	next.manifestRevision, e.manifest.Revision = next.revision, next.revision
	// A pointer into the edit would keep its pages alive, and through its reader all earlier ones.
	next.manifest = new(e.manifest)
	change := &Change{Root: before.rootValue, Deletes: spans(e.deleted), Spills: e.spills}
	if e.packed {
		if before.tailNext > before.tailFirst {
			change.Deletes = append(change.Deletes, Span{Global, tailKey(before.tailFirst).Number, tailKey(before.tailNext - 1).Number})
		}
		next.tail, next.tailFirst, next.last = newTail(), before.tailNext, e.manifest.Main.Counters.Last
	}
	next.rootValue = next.encode()
	change.Puts = append(e.puts, Put{RootKey, next.rootValue}, Put{manifestKey, e.manifest.encode()}) //nolint:gocritic // the edit is spent
	return change, next
}

func spans(keys []Key) (spans []Span) {
	sort.Slice(keys, func(a, b int) bool {
		return keys[a].Partition < keys[b].Partition || keys[a].Partition == keys[b].Partition && keys[a].Number < keys[b].Number
	})
	for _, key := range keys {
		if n := len(spans); n > 0 && spans[n-1].Partition == key.Partition && spans[n-1].Last+1 == key.Number {
			spans[n-1].Last++
		} else {
			spans = append(spans, Span{key.Partition, key.Number, key.Number})
		}
	}
	return spans
}

// cacheNewPages keeps the pages of a small edit, which the next appends and merges will want, in
// place of those that it deleted.
func (e *edit) cacheNewPages() {
	e.backend.cache.drop(e.deleted)
	room := e.backend.options.CacheBytes / 8
	for _, s := range e.unspilled {
		room -= int(s.ref.Size)
	}
	for i := 0; i < len(e.unspilled) && room > 0; i++ {
		s := &e.unspilled[i]
		stored := storedPage{value: s.data, size: int(s.ref.Size)}
		if p, err := stored.open(nil); err == nil {
			e.backend.cache.put(s.ref.Number, &p)
		}
	}
}
