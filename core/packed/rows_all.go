package packed

import (
	"math"
	"slices"
	"strings"

	"github.com/ferrylog/ferrylog/core"
)

func (l *logReader) AllRows(streams []core.Range, positions core.Window) ([]core.Row, uint64, error) {
	if streams != nil && len(streams) == 0 {
		return nil, farEnd(positions), nil
	}
	packedLast := l.log.Counters.Last
	var parts []part
	if streams == nil {
		parts = append(parts, part{1, packedLast, func(list *rowList, window core.Window) (uint64, error) {
			return l.scanAll(list, nil, window)
		}})
	} else if positions.Low <= packedLast {
		parts = l.filteredParts(streams)
	}
	return l.gather(positions, append(parts, part{packedLast + 1, endless, func(list *rowList, window core.Window) (uint64, error) {
		rows := l.tail.rowsIn(window.Low, window.High)
		for i := range rows {
			if row := &rows[inOrder(window, len(rows), i)]; core.InRanges(streams, row.Stream) {
				if list.add(row, len(row.Body)); list.full() {
					return row.Position, nil
				}
			}
		}
		return farEnd(window), nil
	}}))
}

// erased says whether a row is one that an erasure has yet to remove from the tables.
func (l *logReader) erased(row *core.Row) bool {
	return len(l.log.Erasing) > 0 && l.listedAsErased(row)
}

func (l *logReader) listedAsErased(row *core.Row) bool {
	i, found := slices.BinarySearchFunc(l.log.Erasing, row.Stream, func(e erasing, id string) int { return strings.Compare(e.Stream, id) })
	return found && row.Version > 0 && row.Version <= l.log.Erasing[i].Through
}

// AllPages implements core.PagedLog.
func (l *logReader) AllPages(positions core.Window) ([]core.StoredPage, uint64, error) {
	packedLast := l.log.Counters.Last
	// Plain pages are best decoded by whoever fetched them, who has them in its processor's cache.
	if l.backend.options.PlainAll || positions.Low > packedLast || positions.Backward && positions.High > packedLast {
		return nil, 0, nil
	}
	positions.High = min(positions.High, packedLast)
	stored, covered, err := l.fetchAll(positions)
	pages := make([]core.StoredPage, len(stored))
	for i := range stored {
		pages[i] = func(rows []core.Row, scratch *core.Scratch) ([]core.Row, error) {
			p, err := stored[i].open(scratch)
			list := rowList{rows: slices.Grow(rows, p.count), room: math.MaxInt}
			if err == nil {
				_, err = l.addPage(&list, &p, nil, positions)
			}
			return list.rows, err
		}
	}
	return pages, covered, err
}

// fetchAll returns the pages of $all from the window's near end, in its order, and the furthest
// position that they stand for. They are of one segment.
func (l *logReader) fetchAll(window core.Window) (stored []storedPage, covered uint64, err error) {
	var segments []segment
	if len(l.log.All) > 0 { // $all is one run
		segments = l.log.All[0].segmentsIn(positionRange(window.Low, window.High))
	}
	if len(segments) == 0 {
		return nil, farEnd(window), nil
	}
	x, err := l.index(EventsGlobal, &segments[inOrder(window, len(segments), 0)])
	if err != nil {
		return nil, 0, err
	}
	first, last := x.slotFor(core.KeyNumber(window.Low)), min(x.slotFor(core.KeyNumber(window.High)), x.count-1)
	var refs []ref
	size := 0
	for slots := last - first + 1; len(refs) < slots && (size == 0 || size < window.Bytes); {
		refs = append(refs, x.slot(first+inOrder(window, slots, len(refs))).ref)
		size += 1 + int(refs[len(refs)-1].Size)
	}
	switch left := last - first + 1 - len(refs); {
	case left == 0 && len(segments) == 1:
		covered = farEnd(window)
	case !window.Backward:
		covered = keyNumber(x.slot(last - left).last)
	case left > 0:
		covered = keyNumber(x.slot(first+left-1).last) + 1
	default:
		covered = keyNumber(segments[len(segments)-2].Last) + 1
	}
	if window.Scratch != nil || !isShort(size, len(refs), 1) {
		stored, err = l.fetch(EventsGlobal, refs, window.Scratch)
		return stored, covered, err
	}
	pages, err := l.pages(EventsGlobal, refs, destination{cache: true})
	for _, p := range pages {
		stored = append(stored, storedPage{cached: p})
	}
	return stored, covered, err
}

// scanAll reads $all itself.
func (l *logReader) scanAll(list *rowList, streams []core.Range, window core.Window) (uint64, error) {
	for next := window; ; {
		next.Bytes = list.room
		stored, covered, err := l.fetchAll(next)
		for i := range stored {
			p, err := stored[i].open(window.Scratch)
			if err != nil {
				return 0, err
			}
			if streams == nil && len(list.rows) == 0 {
				list.expect(window.High-window.Low+1, len(p.data)/p.count*7/8)
			}
			if reached, err := l.addPage(list, &p, streams, window); reached > 0 || err != nil {
				return reached, err
			}
		}
		if err != nil || covered == farEnd(window) {
			return covered, err
		}
		if window.Backward {
			next.High = covered - 1
		} else {
			next.Low = covered + 1
		}
	}
}

// addPage adds a page's rows in the window to the list. If they fill it, it returns the last position
// that it dealt with. Rows that it leaves out use up room too, since they pin their page.
func (l *logReader) addPage(list *rowList, p *page, streams []core.Range, window core.Window) (reached uint64, err error) {
	first, end := p.entriesIn(positionRange(window.Low, window.High))
	count := end - first
	for i := range count {
		key, value := p.entry(first + inOrder(window, count, i))
		list.rows = slices.Grow(list.rows, 1)
		row := &list.rows[:len(list.rows)+1][len(list.rows)]
		if err := decodeAllEntry(key, value, row); err != nil {
			return 0, err
		}
		if row.Private = p.private; (streams == nil || core.InRanges(streams, row.Stream)) && !l.erased(row) {
			list.rows, list.room = list.rows[:len(list.rows)+1], list.room-len(value)-len(key)-entryOverhead
		} else {
			list.room -= len(value) / 4
		}
		// With no room left, the rest of the page is still taken if more would soon fetch it again.
		if list.full() && (i == count-1 || window.Bytes < l.backend.options.ValueBytes) {
			return row.Position, nil
		}
	}
	return 0, nil
}
