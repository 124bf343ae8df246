package packed

import (
	"encoding/binary"
	"errors"
	"slices"
	"sync"

	"github.com/ferrylog/ferrylog/core"
)

// pack moves the tail and the commit into the tables.
func (e *edit) pack(commit checkedCommit) error {
	e.packed = true
	m, t := &e.manifest, &e.state.tail
	if commit.StoreID != "" {
		m.StoreID = commit.StoreID
	}
	if commit.Clear {
		err := errors.Join(e.dropLog(&m.Main), e.dropLog(&m.Shadow), e.dropTable(Records, m.Records))
		m.Records = nil
		return err
	}
	target, own := &m.Main, logContent{commit.Streams, [][]core.Row{commit.Rows}, [][]int32{commit.streamOfRow}}
	var err error
	switch {
	case commit.Shadow == 0:
		own = own.after(t)
	case commit.Shadow&core.ShadowSwap == 0:
		err = e.addToLog(&m.Main, logContent{}.after(t), e.state.last)
	}
	if commit.Shadow != 0 {
		target = &m.Shadow
	}
	if commit.Shadow&core.ShadowStart != 0 {
		err = errors.Join(err, e.dropLog(&m.Shadow))
	}
	if err == nil {
		err = e.addToLog(target, own, commit.Last)
	}
	target.Counters = commit.Counters
	target.Erasing = withErasures(target.Erasing, commit)
	if commit.Shadow&core.ShadowSwap != 0 && err == nil {
		err = e.dropLog(&m.Main)
		m.Main, m.Shadow = m.Shadow, packedLog{}
	}
	if err != nil {
		return err
	}
	return e.packRecords(commit.Commit)
}

func (e *edit) dropLog(log *packedLog) error {
	err := e.dropTable(EventsGlobal, log.All)
	if err == nil {
		err = e.dropTable(Events, log.Events)
	}
	if err == nil {
		err = e.dropTable(Streams, log.Streams)
	}
	*log = packedLog{}
	return err
}

// logContent is rows in order of position, in pieces, and the newest state of their streams.
type logContent struct {
	streams []core.StreamState
	rows    [][]core.Row
	// streamOfRow has, in the shape of rows, each row's index in streams.
	streamOfRow [][]int32
}

// after puts the tail's content before that of one commit.
func (c logContent) after(t *tail) logContent {
	if len(t.rows) == 0 {
		return c
	}
	indexOf := make(map[string]int32, t.streams.Len())
	for i := range c.streams {
		if t.streams.Has(streamNamed(c.streams[i].ID)) {
			indexOf[c.streams[i].ID] = int32(i)
		}
	}
	c.streams = slices.Clip(c.streams)
	streamOfRow := make([]int32, len(t.rows))
	t.streams.Ascend(func(stream *tailStream) bool {
		i, newer := indexOf[stream.ID]
		if !newer {
			i, c.streams = int32(len(c.streams)), append(c.streams, stream.StreamState)
		}
		for _, row := range stream.rows {
			streamOfRow[row] = i
		}
		return true
	})
	return logContent{c.streams, append([][]core.Row{t.rows}, c.rows...), append([][]int32{streamOfRow}, c.streamOfRow...)}
}

func (e *edit) addToLog(log *packedLog, content logContent, last uint64) error {
	if log.Counters.Last = last; len(content.streams) == 0 {
		return nil
	}
	options := &e.backend.options
	all, events, streams := newBuilder(EventsGlobal, options), newBuilder(Events, options), newBuilder(Streams, options)
	allSegments, err := e.reopenLastSegment(all, log.All)
	if err != nil {
		return err
	}
	allSegments = slices.Clip(allSegments)
	spills := newSpiller(e)
	spills.serve(all)
	spills.serve(events)
	var building sync.WaitGroup
	building.Go(func() { content.buildAll(all) })
	content.buildByStream(events, streams)
	building.Wait()
	allDrafts, eventDrafts := all.finish(), events.finish()
	if err := spills.wait(); err != nil {
		return err
	}

	log.All = table{{Stamp: e.number(), Segments: append(allSegments, e.store(EventsGlobal, allDrafts)...)}}
	log.Events = append(slices.Clip(log.Events), run{Stamp: e.number(), Segments: e.store(Events, eventDrafts), High: last})
	log.Streams = append(slices.Clip(log.Streams), run{Stamp: e.number(), Segments: e.store(Streams, streams.finish())})
	return nil
}

// reopenLastSegment lets the builder go on with the last segment of $all, if it has room, and
// returns the other segments. $all only grows at its end, so it is one run that needs no merging.
func (e *edit) reopenLastSegment(b *builder, all table) ([]segment, error) {
	if len(all) == 0 || len(all[0].Segments) == 0 {
		return nil, nil
	}
	segments := all[0].Segments
	last := &segments[len(segments)-1]
	if last.Pages >= b.options.SegmentPages {
		return segments, nil
	}
	x, err := e.index(EventsGlobal, last)
	if errors.Is(err, core.ErrCorrupt) && !e.missed {
		// Damage to what is stored need not stop new writes.
		return segments, nil
	}
	if err != nil {
		return nil, err
	}
	b.open = draft{first: last.First, slots: x.slots()}
	e.delete(EventsGlobal, last.Index)
	return segments[:len(segments)-1], nil
}

func (c *logContent) buildAll(b *builder) {
	var key [8]byte
	var head []byte
	for _, rows := range c.rows {
		for i := range rows {
			binary.BigEndian.PutUint64(key[:], rows[i].Position)
			head = appendAllHead(head[:0], &rows[i])
			b.add(view(key[:]), head, rows[i].Body)
		}
	}
}

func (c *logContent) buildByStream(eventPages, streamPages *builder) {
	order := inKeyOrder(len(c.streams), func(i int32) string { return c.streams[i].ID })

	// A counting sort by stream, which keeps each stream's rows in order.
	next := make([]int, len(c.streams))
	for _, indexes := range c.streamOfRow {
		for _, i := range indexes {
			next[i]++
		}
	}
	total := 0
	for _, stream := range order {
		next[stream.index], total = total, total+next[stream.index]
	}
	sorted := make([]*core.Row, total)
	for piece, indexes := range c.streamOfRow {
		for r, i := range indexes {
			sorted[next[i]] = &c.rows[piece][r]
			next[i]++
		}
	}

	var key, head []byte
	add := func(stream string, number uint64, row *core.Row) {
		key, head = appendEventKey(key[:0], stream, number), appendNumbers(head[:0], row.Position, uint64(len(row.Body)))
		if len(row.Body) > min(largeBodyBytes, eventPages.pageBytes) {
			eventPages.add(view(key), head, nil)
		} else {
			eventPages.add(view(key), head, row.Body)
		}
	}
	start := 0
	for _, ranked := range order {
		i := ranked.index
		stream := &c.streams[i]
		var erasures []*core.Row
		for at := start; at < next[i]; at++ {
			if at%touchedRows == 0 {
				touch(sorted[at:min(at+touchedRows, total)])
			}
			if row := sorted[at]; row.Version == 0 {
				erasures = append(erasures, row)
			} else {
				add(stream.ID, row.Version, row)
			}
		}
		for _, row := range erasures {
			add(stream.ID, erasureFlag|row.Position, row)
		}
		start, head = next[i], appendStreamState(head[:0], stream)
		streamPages.add(stream.ID, head, nil)
	}
}

const touchedRows = 64

// touch brings scattered rows into the processor's cache. It waits for all of them at once, where
// copying would wait for each in turn. The result only keeps the loads from being compiled away.
//
//go:noinline
func touch(rows []*core.Row) (sum byte) {
	const cacheLine, mostBytes = 64, 256
	for at := 0; at < mostBytes; at += cacheLine {
		for _, row := range rows {
			if len(row.Body) > 0 {
				sum += row.Body[min(at, len(row.Body)-1)]
			}
		}
	}
	return sum
}

func (e *edit) packRecords(commit *core.Commit) (err error) {
	records := e.manifest.Records
	older := e.state.tail.recordsIn(core.Range{}, false, -1)
	if purged := disjoint(commit.PurgedRecords); len(purged) > 0 {
		older = slices.DeleteFunc(older, func(record core.Record) bool { return core.InRanges(purged, record.Key) })
		if records, err = e.remove(Records, records, purged); err != nil {
			return err
		}
	}
	newer := sortedByKey(commit.Records, func(i int32) string { return commit.Records[i].Key })
	b := newBuilder(Records, &e.backend.options)
	entries := &scan{}
	entries.start(older, newer)
	for entries.next() {
		if len(entries.value) > 0 || len(records) > 0 {
			b.add(entries.key, entries.value, nil)
		}
	}
	if drafts := b.finish(); len(drafts) > 0 {
		records = append(slices.Clip(records), run{Stamp: e.number(), Segments: e.store(Records, drafts)})
	}
	e.manifest.Records = records
	return nil
}
