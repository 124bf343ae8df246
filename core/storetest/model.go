package storetest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferrylog/ferrylog/core"
)

var modelTests = []test{{"RandomOperations", func(s *subject) {
	for seed := range uint64(3) {
		s.each(fmt.Sprint("Seed", seed), func(s *subject) { runModel(s, seed) })
	}
}}}

// RunModel drives random operations from a seed, and compares every answer with that of a simple
// reference. Run includes a few seeds.
func RunModel(t *testing.T, seed uint64, newFixture func(t *testing.T) Fixture) {
	runModel(newSubject(t, newFixture), seed)
}

// model does each operation to a store and to the reference.
type model struct {
	*subject
	random *rand.Rand
	want   reference
	// width is the number of ids under each path, so that some runs have long streams and some many.
	width int
}

func runModel(s *subject, seed uint64) {
	const steps = 220
	m := &model{
		subject: s, random: rand.New(rand.NewPCG(seed, 0)), width: []int{2, 12, 150}[seed%3],
		want: reference{streams: map[string]referenceStream{}, records: map[string]string{}},
	}
	peer := s.peer()
	operations := slices.Concat(
		slices.Repeat([]func(){m.append}, 14),
		slices.Repeat([]func(){m.importChunk, m.readStream, m.readAll, m.changeRecords}, 4),
		slices.Repeat([]func(){m.listStreams, m.scanRecords, m.erase}, 2),
		[]func(){m.exportChunk, m.catchUp, func() { m.reopen() }},
	)
	for range steps {
		m.subject = oneOf(m, s, peer)
		oneOf(m, operations...)()
	}
	same(s, "$all at the end", withoutPositions(s.all()), m.want.log)
}

func oneOf[T any](m *model, choices ...T) T { return choices[m.random.IntN(len(choices))] }

func (m *model) oneIn(n int) bool { return m.random.IntN(n) == 0 }

func (m *model) stream() string {
	return oneOf(m, "a", "a/", "a/b/", "ab/", "é/") + fmt.Sprint(m.random.IntN(m.width))
}

func (m *model) path() string { return oneOf(m, "", "a", "a/b", "ab", "é", "none", m.stream()) }

func (m *model) limit() int { return oneOf(m, 0, 0, 1, 7, 300) }

func (m *model) payload() string {
	size := oneOf(m, 0, 0, 30, 150, 150, 600)
	if m.oneIn(400) {
		size = 70_000
	}
	return fmt.Sprint(m.random.Uint32()) + strings.Repeat(".", size)
}

func (m *model) append() {
	next := m.want.clone()
	id := fmt.Sprint(m.random.Uint64())
	var runs []core.Run
	var refusal core.Code
	var index uint64
	for range oneOf(m, 1, 1, 1, 2, 5) {
		run := core.Run{Stream: m.stream()}
		stream := next.streams[run.Stream]
		version := stream.version + oneOf[uint64](m, 0, 0, 0, 0, 0, 1)
		run.Expected = oneOf(m, core.Any, core.Any, core.Exists, core.AtVersion(version))
		switch {
		case refusal != "":
		case stream.deleted:
			refusal = core.ErrDeleted
		case run.Expected == core.Exists && stream.version == 0, run.Expected.Exact() && version != stream.version:
			refusal = core.ErrConflict
		}
		for range oneOf(m, 0, 1, 1, 1, 3, 25) {
			event := core.Event{
				Stream: run.Stream, Type: oneOf(m, "Noted", "Moved"), SchemaVersion: 1, Payload: []byte(m.payload()),
				Metadata: oneOf(m, nil, []byte("{}")), ID: core.EventID{Append: id, Index: index}, Time: time.UnixMilli(1 + m.random.Int64N(1<<41)),
			}
			run.Events, index = append(run.Events, event.NewEvent()), index+1
			next.add(event)
		}
		runs = append(runs, run)
	}
	result, err := m.AppendMany(m.ctx, runs, &core.AppendOptions{ID: id})
	if refusal != "" {
		m.fails(refusal, err)
		return
	}
	m.ok(err)
	m.want = next
	equal(m.subject, "the version after an append", result.Head.Version, next.streams[runs[len(runs)-1].Stream].version)
}

func (m *model) importChunk() {
	var blocks []block
	added := map[string]uint64{}
	count := oneOf(m, 1, 10, 40, 300)
	for range count {
		b := block{stream: m.stream(), payload: m.payload(), corrupt: m.oneIn(6 * count)}
		if m.want.streams[b.stream].deleted && !m.oneIn(count) {
			continue
		}
		added[b.stream]++
		b.version = m.want.streams[b.stream].version + added[b.stream]
		switch {
		case m.oneIn(6 * count):
			b.version = 1 + m.random.Uint64N(b.version+1)
		case m.oneIn(2*count) && len(m.want.log) > 0:
			blocks = append(blocks, blockOf(oneOf(m, m.want.log...)))
		}
		blocks = append(blocks, b)
	}
	options := core.ImportOptions{Atomicity: oneOf(m, core.WholeChunk, core.PerStream), SkipPresent: m.oneIn(2)}
	next := m.want.clone()
	want := next.take(blocks, options.SkipPresent)
	got, err := m.take(chunkOf(blocks...), options)
	if options.Atomicity == core.WholeChunk && !want.Complete() {
		m.fails(core.ErrAborted, err)
		return
	}
	m.ok(err)
	m.want = next
	equal(m.subject, "an import's report", got, want)
}

func (m *model) erase() {
	erasures := make([]core.Erasure, oneOf(m, 1, 1, 3))
	for i := range erasures {
		stream := m.stream()
		erasures[i] = core.Erasure{Stream: stream, Before: 1 + m.random.Uint64N(m.want.streams[stream].version+2), Deleted: m.oneIn(10)}
		m.want.erase(erasures[i])
	}
	m.ok(m.Erase(m.ctx, erasures...))
}

func (m *model) readStream() {
	stream := m.stream()
	options := core.ReadOptions{From: m.random.Uint64N(m.want.streams[stream].version + 2), Backward: m.oneIn(2), Limit: m.limit()}
	want := selected(m.want.log, options.Backward, options.Limit, func(e core.Event) bool {
		return e.Stream == stream && (options.From == 0 || e.Version == options.From || e.Version < options.From == options.Backward)
	})
	got := need(collect(m.ReadStream(m.ctx, stream, &options)))(m.t)
	same(m.subject, fmt.Sprintf("stream %s with %+v", stream, options), withoutPositions(got), want)
}

func (m *model) filter() core.Filter {
	filter := oneOf(m, core.Filter{Path: m.path()}, core.Filter{Path: m.path()}, core.Filter{Stream: m.stream()})
	filter.Types = oneOf(m, nil, nil, []string{"Moved"})
	filter.Within = oneOf(m, nil, nil, core.Scope{m.path(), m.path()})
	return filter
}

// positioned returns the reference's log with the positions that the store chose.
func (m *model) positioned() []core.Event {
	all := m.all()
	same(m.subject, "$all", withoutPositions(all), m.want.log)
	m.risingPositions(all)
	return all
}

func (m *model) readAll() {
	all, end := m.positioned(), need(m.State(m.ctx))(m.t).Last+2
	options := core.ReadAllOptions{
		Filter: m.filter(), Backward: m.oneIn(2), Limit: m.limit(),
		After: oneOf(m, 0, m.random.Uint64N(end)), Before: oneOf(m, 0, m.random.Uint64N(end)),
	}
	want := selected(all, options.Backward, options.Limit, func(e core.Event) bool {
		return picks(options.Filter, e) && e.Position > options.After && (options.Before == 0 || e.Position < options.Before)
	})
	same(m.subject, fmt.Sprintf("$all with %+v", options), need(collect(m.ReadAll(m.ctx, &options)))(m.t), want)
}

func (m *model) catchUp() {
	filter := m.filter()
	var got []core.Event
	for notice, err := range m.Subscribe(m.ctx, &core.SubscribeOptions{Filter: filter}) {
		m.ok(err)
		if got = append(got, notice.Events...); notice.Kind == core.NoticeCaughtUp {
			break
		}
	}
	want := selected(m.want.log, false, 0, func(e core.Event) bool { return picks(filter, e) })
	same(m.subject, fmt.Sprintf("a subscription to %+v", filter), withoutPositions(got), want)
}

func (m *model) listStreams() {
	options := core.ListOptions{Path: m.path(), After: oneOf(m, "", m.stream()), Limit: m.limit()}
	got := mapped(m.list(&options), func(info core.StreamInfo) core.StreamInfo { info.Head.Hash = 0; return info })
	same(m.subject, fmt.Sprintf("the list with %+v", options), got, m.want.list(options))
}

func (m *model) exportChunk() {
	options := oneOf(m,
		core.ExportOptions{Path: m.path(), ByStream: m.oneIn(2)},
		core.ExportOptions{Streams: []string{m.stream()}, From: m.random.Uint64N(10)})
	same(m.subject, fmt.Sprintf("the export with %+v", options), m.parse(m.export(&options)), m.want.export(options))
}

func (m *model) key() string { return "model/" + core.KeyNumber(m.random.Uint64N(uint64(20*m.width))) }

func (m *model) keys() core.Range {
	first, second := m.key(), m.key()
	return core.Range{From: min(first, second), To: max(first, second) + "\x00"}
}

func (m *model) changeRecords() {
	var purged []core.Range
	if keys := m.keys(); m.oneIn(8) {
		purged = append(purged, keys)
		maps.DeleteFunc(m.want.records, func(key, _ string) bool { return keys.Contains(key) })
	}
	records := make([]core.Record, oneOf(m, 1, 3, 100))
	for i := range records {
		key, value := m.key(), oneOf(m, "", m.payload(), m.payload())
		records[i], m.want.records[key] = core.Record{Key: key, Value: []byte(value)}, value
	}
	m.ok(m.Update(m.ctx, func(tx *core.Tx) error {
		for _, keys := range purged {
			tx.Purge(keys)
		}
		for _, record := range records {
			tx.Put(record.Key, record.Value)
		}
		return nil
	}))
}

func (m *model) scanRecords() {
	key := m.key()
	equal(m.subject, "a record", m.record(key), m.want.records[key])
	keys, backward := m.keys(), m.oneIn(2)
	want := selected(slices.Sorted(maps.Keys(m.want.records)), backward, 0, func(key string) bool {
		return keys.Contains(key) && m.want.records[key] != ""
	})
	same(m.subject, fmt.Sprintf("the records in %q", keys), m.scan(keys, backward),
		mapped(want, func(key string) core.Record { return core.Record{Key: key, Value: []byte(m.want.records[key])} }))
}
