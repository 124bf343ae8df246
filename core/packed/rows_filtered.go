package packed

import (
	"sort"

	"github.com/ferrylog/ferrylog/core"
)

// A read through the by-stream copy must sort all that its streams have in a run before it can
// return the first row, so it returns up to sortedBytes at once, and is not used past maxSortedBytes.
const (
	sortedBytes    = 2 << 20
	maxSortedBytes = 32 * sortedBytes
)

// filteredParts cuts the packed log along its runs of events, each of which holds a stretch of
// positions. Each stretch is read from $all or from the run, whichever is less work.
func (l *logReader) filteredParts(streams []core.Range) (parts []part) {
	low := uint64(1)
	for runs := l.log.Events; len(runs) > 0; {
		group := runs[:1+runs[0].Inputs]
		runs = runs[len(group):]
		stretch := part{low: low, high: group[0].High}
		stretch.read = func(list *rowList, window core.Window) (uint64, error) {
			share := float64(window.High-window.Low+1) / float64(stretch.high-stretch.low+1)
			cheaper, err := l.cheaperByStream(group, streams, share)
			if cheaper {
				return l.sortFromRuns(list, group, streams, window)
			}
			if err != nil {
				return 0, err
			}
			return l.scanAll(list, streams, window)
		}
		parts, low = append(parts, stretch), stretch.high+1
	}
	return parts
}

// cheaperByStream weighs the bytes that the streams have in the runs against a share of all their bytes.
func (l *logReader) cheaperByStream(runs table, streams []core.Range, share float64) (bool, error) {
	total, inRanges := 0, 0
	for i := range runs {
		total += runs[i].bytes()
	}
	scanBytes := share * float64(total)
	cost := func() float64 { return 2 * float64(inRanges) * max(1, float64(inRanges)/sortedBytes) }
	if scanBytes <= float64(2*l.backend.options.ValueBytes) {
		return false, nil
	}
	for i := range runs {
		for _, ids := range streams {
			keys := runs[i].visible(ids)
			for _, segment := range runs[i].segmentsIn(keys) {
				x, err := l.index(Events, &segment)
				if err != nil {
					return false, err
				}
				first, end := x.slotsIn(keys)
				if inRanges += segment.Bytes * (end - first) / (x.count - 1); cost() > scanBytes || inRanges > maxSortedBytes {
					return false, nil
				}
			}
		}
	}
	return true, nil
}

func (l *logReader) sortFromRuns(list *rowList, runs table, streams []core.Range, window core.Window) (uint64, error) {
	type sizedRow struct {
		core.Row
		size int
	}
	var found []sizedRow
	for _, ids := range streams {
		s := l.scan(Events, runs, scanOptions{keys: ids, ahead: sortedBytes})
		for s.next() {
			var row sizedRow
			if row.size, s.err = decodeEventEntry(s.key, s.value, &row.Row); s.err != nil {
				break
			}
			if row.Position >= window.Low && row.Position <= window.High && !l.erased(&row.Row) {
				found = append(found, row)
			}
		}
		if s.err != nil {
			return 0, s.err
		}
	}
	sort.Slice(found, func(a, b int) bool { return found[a].Position < found[b].Position })
	for i := range found {
		row := &found[inOrder(window, len(found), i)]
		if list.add(&row.Row, row.size); list.room < min(0, window.Bytes-sortedBytes) {
			return row.Position, nil
		}
	}
	return farEnd(window), nil
}
