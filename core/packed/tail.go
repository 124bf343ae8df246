package packed

import (
	"slices"

	"github.com/google/btree"

	"github.com/ferrylog/ferrylog/core"
)

// tail is the commits since the last packing, as reads need them. Each state has its own: the
// trees are copied on write, and the slices only grow, so older states see what they saw before.
type tail struct {
	rows    []core.Row
	streams *btree.BTreeG[*tailStream]
	records *btree.BTreeG[core.Record]
	bytes   int
}

type tailStream struct {
	core.StreamState
	// rows are the indexes of the stream's rows. They are all events, since an erasure packs.
	rows []int32
}

const treeDegree = 8

func newTail() tail {
	return tail{
		streams: btree.NewG(treeDegree, func(a, b *tailStream) bool { return a.ID < b.ID }),
		records: btree.NewG(treeDegree, func(a, b core.Record) bool { return a.Key < b.Key }),
	}
}

func streamNamed(id string) *tailStream { return &tailStream{ID: id} }

// firstTailNumber is where the tail's records start in the global partition.
const firstTailNumber = 16

func tailKey(number uint64) Key { return Key{Global, firstTailNumber + number} }

// tailSize is about how long the commit's tail record would be.
func tailSize(commit *core.Commit, limit int) int {
	size := 32
	for i := 0; i < len(commit.Rows) && size <= limit; i++ {
		size += 16 + len(commit.Rows[i].Body)
	}
	for i := 0; i < len(commit.Streams) && size <= limit; i++ {
		size += 48 + len(commit.Streams[i].ID)
	}
	for i := 0; i < len(commit.Records) && size <= limit; i++ {
		size += 8 + len(commit.Records[i].Key) + len(commit.Records[i].Value)
	}
	return size
}

// encodeTailRecord writes the record's number and the last position, then the streams, the rows
// and the records, each after their count.
func encodeTailRecord(number uint64, commit *core.Commit, streamOfRow []int32, size int) []byte {
	record := appendNumbers(make([]byte, 0, size), number, commit.Last, uint64(len(commit.Streams)))
	var scratch [64]byte
	for i := range commit.Streams {
		record = appendBytes(appendBytes(record, commit.Streams[i].ID), appendStreamState(scratch[:0], &commit.Streams[i]))
	}
	record = appendNumbers(record, uint64(len(commit.Rows)))
	for i, row := range commit.Rows {
		record = appendBytes(appendNumbers(record, uint64(streamOfRow[i]), row.Position, row.Version), row.Body)
	}
	record = appendNumbers(record, uint64(len(commit.Records)))
	for _, entry := range commit.Records {
		record = appendBytes(appendBytes(record, entry.Key), entry.Value)
	}
	return sealed(record)
}

// with returns the tail after one more record, and the last position that it sets.
// Of all the tails that are made from one, only the newest may be kept.
func (t tail) with(number uint64, record []byte) (next tail, last uint64, err error) {
	data, ok := unsealed(record)
	f := fields{rest: data}
	if !ok || f.number() != number {
		return t, 0, damaged(tailKey(number), "is missing or fails its checksum")
	}
	last = f.number()
	t.bytes += len(record)

	var streams []*tailStream
	for count := f.number(); count > 0 && !f.bad; count-- {
		state, err := decodeStreamState(view(f.bytes()), f.bytes())
		if err != nil {
			return t, 0, err
		}
		if len(streams) == 0 {
			t.streams = t.streams.Clone()
		}
		stream := &tailStream{StreamState: state}
		if before, found := t.streams.ReplaceOrInsert(stream); found {
			stream.rows = before.rows
		}
		streams = append(streams, stream)
	}
	for count := f.number(); count > 0 && !f.bad; count-- {
		i := f.number()
		if f.bad = f.bad || i >= uint64(len(streams)); !f.bad {
			streams[i].rows = append(streams[i].rows, int32(len(t.rows)))
			t.rows = append(t.rows, core.Row{Stream: streams[i].ID, Position: f.number(), Version: f.number(), Body: f.bytes()})
		}
	}
	t.records = t.records.Clone()
	for count := f.number(); count > 0 && !f.bad; count-- {
		t.records.ReplaceOrInsert(core.Record{Key: view(f.bytes()), Value: f.bytes()})
	}
	if f.bad {
		return t, 0, damaged(tailKey(number), "is not a tail record")
	}
	return t, last, nil
}

// recordsIn returns the records of a range, deletions included, until limit of them have values.
func (t *tail) recordsIn(keys core.Range, backward bool, limit int) (records []core.Record) {
	visit := func(record core.Record) bool {
		if backward && record.Key == keys.To {
			return true
		}
		if !keys.Contains(record.Key) {
			return false
		}
		if records = append(records, record); len(record.Value) > 0 {
			limit--
		}
		return limit != 0
	}
	switch {
	case !backward:
		t.records.AscendGreaterOrEqual(core.Record{Key: keys.From}, visit)
	case keys.To == "":
		t.records.Descend(visit)
	default:
		t.records.DescendLessOrEqual(core.Record{Key: keys.To}, visit)
	}
	return records
}

// streamsIn returns up to limit streams of a range, or all of them if limit is negative.
func (t *tail) streamsIn(ids core.Range, limit int) (states []core.StreamState) {
	t.streams.AscendGreaterOrEqual(streamNamed(ids.From), func(stream *tailStream) bool {
		if ids.Contains(stream.ID) {
			states = append(states, stream.StreamState)
		}
		return ids.Contains(stream.ID) && len(states) != limit
	})
	return states
}

// rowsIn returns the rows with positions from low to high.
func (t *tail) rowsIn(low, high uint64) []core.Row {
	search := func(position uint64) int {
		i, _ := slices.BinarySearchFunc(t.rows, position, func(row core.Row, position uint64) int { return int(int64(row.Position - position)) })
		return i
	}
	return t.rows[search(low):search(high+1)]
}
