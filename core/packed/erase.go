package packed

import (
	"slices"
	"sort"

	"github.com/ferrylog/ferrylog/core"
)

// withErasures adds the events that a commit erases to the list of those still to be removed.
// Removing them can rewrite any amount of $all, so it is done in steps after the commit.
func withErasures(list []erasing, commit checkedCommit) []erasing {
	var added []erasing
	for i, stream := range commit.Streams {
		if before := commit.previous[i]; stream.Mark.Through > before.Mark.Through && before.Head.Version > before.Mark.Through {
			added = append(added, erasing{Stream: stream.ID, Through: stream.Mark.Through})
		}
	}
	if len(added) == 0 {
		return list
	}
	list = append(added, list...)
	sort.Slice(list, func(a, b int) bool {
		return list[a].Stream < list[b].Stream || list[a].Stream == list[b].Stream && list[a].Through > list[b].Through
	})
	return slices.CompactFunc(list, func(a, b erasing) bool { return a.Stream == b.Stream })
}

func (m *manifest) erasingLog() *packedLog {
	for _, log := range []*packedLog{&m.Main, &m.Shadow} {
		if len(log.Erasing) > 0 {
			return log
		}
	}
	return nil
}

// eraseStep removes some of the erased events from both copies.
func (e *edit) eraseStep(log *packedLog) (err error) {
	options := &e.backend.options
	var byStream, positions []core.Range
	// room counts down the bytes that the step rewrites. Streams share pages, which count once.
	room, rewritten := 4*options.StepBytes, map[uint64]bool{}
	for len(log.Erasing) > 0 && room > 0 {
		erasure := log.Erasing[0]
		through := erasure.Through
		s := e.scan(Events, log.Events, scanOptions{keys: versionRange(erasure.Stream, 1, through), ahead: room, only: erasure.Stream})
		var row core.Row
		for room > 0 && s.next() {
			size, err := decodeEventEntry(s.key, s.value, &row)
			if err != nil {
				return err
			}
			position := positionRange(row.Position, row.Position)
			page, err := e.pageOfAll(log, position.From)
			if err != nil {
				return err
			}
			if positions = append(positions, position); !rewritten[page.Number] {
				rewritten[page.Number], room = true, room-int(page.Size)
			}
			if room -= size; room <= 0 {
				through = row.Version
			}
		}
		if s.err != nil {
			return s.err
		}
		if byStream = append(byStream, versionRange(erasure.Stream, 1, through)); through == erasure.Through {
			log.Erasing = log.Erasing[1:]
		}
	}
	if log.All, err = e.remove(EventsGlobal, log.All, disjoint(positions)); err != nil {
		return err
	}
	log.Events, err = e.remove(Events, log.Events, disjoint(byStream))
	return err
}

// pageOfAll returns the page of $all that would hold the key, or the zero ref.
func (e *edit) pageOfAll(log *packedLog, key string) (ref, error) {
	for i := range log.All {
		if s := log.All[i].segmentFor(key); s != nil {
			x, err := e.index(EventsGlobal, s)
			if err != nil {
				return ref{}, err
			}
			return x.slot(min(x.slotFor(key), x.count-1)).ref, nil
		}
	}
	return ref{}, nil
}
