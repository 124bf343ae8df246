package packed

import (
	"errors"
	"slices"

	"github.com/ferrylog/ferrylog/core"
)

// rowList gathers rows until their bodies pass a size.
type rowList struct {
	rows []core.Row
	room int
	// large has the rows whose bodies are still to be fetched from $all.
	large []probe
}

func (list *rowList) full() bool { return list.room < 0 }

func (list *rowList) add(row *core.Row, size int) {
	if len(row.Body) == 0 {
		list.large = append(list.large, probe{key: core.KeyNumber(row.Position), place: len(list.rows)})
	}
	list.rows, list.room = append(list.rows, *row), list.room-size
}

// expect makes room for up to count rows like this one, so that the list need not grow by steps.
func (list *rowList) expect(count uint64, size int) {
	list.rows = slices.Grow(list.rows, int(min(count, uint64(list.room/max(size, 32)+2))))
}

func (l *logReader) finish(list *rowList) ([]core.Row, error) {
	missing := len(list.large)
	err := l.lookup(EventsGlobal, l.log.All, list.large, func(i int, value []byte) error {
		missing--
		return decodeAllEntry(core.KeyNumber(list.rows[i].Position), value, &list.rows[i])
	})
	if err == nil && missing > 0 {
		err = core.Errorf(core.ErrCorrupt, "a large event is missing from $all")
	}
	return list.rows, err
}

// part is one of the places that a window's rows lie in. It returns the last number that it dealt with.
type part struct {
	low, high uint64
	read      func(list *rowList, window core.Window) (covered uint64, err error)
}

// gather reads the parts, which are in rising order, from the window's near end until it has enough.
func (l *logReader) gather(window core.Window, parts []part) (rows []core.Row, covered uint64, err error) {
	if window.Scratch != nil {
		window.Bytes = min(window.Bytes, l.backend.options.ScratchBytes)
	}
	list := rowList{rows: window.Spare[:0], room: window.Bytes}
	if window.Backward {
		slices.Reverse(parts)
	}
	covered = farEnd(window)
	for _, part := range parts {
		within := window
		if within.Low, within.High = max(window.Low, part.low), min(window.High, part.high); within.Low > within.High {
			continue
		}
		reached, err := part.read(&list, within)
		if err != nil {
			return nil, 0, err
		}
		if list.full() || reached != farEnd(within) {
			covered = reached
			break
		}
	}
	rows, err = l.finish(&list)
	return rows, covered, err
}

func farEnd(window core.Window) uint64 {
	if window.Backward {
		return window.Low
	}
	return window.High
}

func inOrder(window core.Window, count, i int) int {
	if window.Backward {
		return count - 1 - i
	}
	return i
}

const endless = 1 << 62

func (l *logReader) StreamRows(stream string, versions core.Window) ([]core.Row, error) {
	var inTail []int32
	firstInTail := uint64(endless)
	if found, ok := l.tail.streams.Get(streamNamed(stream)); ok && len(found.rows) > 0 {
		inTail, firstInTail = found.rows, l.tail.rows[found.rows[0]].Version
	}
	rows, _, err := l.gather(versions, []part{
		{1, firstInTail - 1, func(list *rowList, window core.Window) (uint64, error) {
			return l.packedStreamRows(list, stream, window, versions.High-versions.Low+1)
		}},
		{firstInTail, firstInTail + uint64(len(inTail)) - 1, func(list *rowList, window core.Window) (uint64, error) {
			indexes := inTail[window.Low-firstInTail : window.High-firstInTail+1]
			for i := range indexes {
				row := &l.tail.rows[indexes[inOrder(window, len(indexes), i)]]
				if list.add(row, len(row.Body)); list.full() {
					return row.Version, nil
				}
			}
			return farEnd(window), nil
		}},
	})
	if known, ok := errors.AsType[*core.Error](err); ok && known.Code == core.ErrCorrupt {
		known = core.Errorf(core.ErrCorrupt, "stream %q: %s", stream, known.Message)
		known.Stream = stream
		return nil, known
	}
	return rows, err
}

func (l *logReader) packedStreamRows(list *rowList, stream string, window core.Window, wanted uint64) (uint64, error) {
	s := l.scan(Events, l.log.Events, scanOptions{
		keys: versionRange(stream, window.Low, window.High), backward: window.Backward, ahead: list.room, only: stream,
		scratch: window.Scratch,
	})
	var row core.Row
	for s.next() {
		size, err := decodeEventEntry(s.key, s.value, &row)
		if err != nil {
			return 0, err
		}
		if row.Private = s.current.page.private && len(row.Body) > 0; len(list.rows) == 0 {
			list.expect(wanted, size)
		}
		// Stopping at the last version spares the page after it, which is another stream's.
		if list.add(&row, size); list.full() || row.Version == farEnd(window) {
			return row.Version, nil
		}
	}
	return farEnd(window), s.err
}
