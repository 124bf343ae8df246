package packed

import (
	"slices"

	"github.com/ferrylog/ferrylog/core"
)

// logReader is a core.Log: a packed log, and the tail over it.
type logReader struct {
	*reader
	log  *packedLog
	tail *tail
	last uint64

	// A commit is checked against the heads that it was decided on, so the last answer is kept.
	askedIDs []string
	answer   []core.StreamState
}

// snapshot is a core.ShadowSnapshot.
type snapshot struct {
	logReader
	shadow *logReader
}

func newSnapshot(r *reader) *snapshot {
	return &snapshot{reader: r, log: &r.state.manifest.Main, tail: &r.state.tail, last: r.state.last}
}

var noTail = newTail()

func (r *reader) withoutTail(log *packedLog) *logReader {
	return &logReader{reader: r, log: log, tail: &noTail, last: log.Counters.Last}
}

func (s *snapshot) Shadow() core.Log {
	if s.shadow == nil {
		s.shadow = s.withoutTail(&s.state.manifest.Shadow)
	}
	return s.shadow
}

func (l *logReader) State() core.State {
	state := core.State{StoreID: l.state.manifest.StoreID, Revision: l.state.revision, Counters: l.log.Counters}
	state.Last = l.last
	return state
}

func (l *logReader) Streams(ids []string) ([]core.StreamState, error) {
	if slices.Equal(ids, l.askedIDs) {
		return l.answer, nil
	}
	states := make([]core.StreamState, len(ids))
	var probes []probe
	wanted := streamNamed("")
	for i, id := range ids {
		wanted.ID, states[i].ID = id, id
		if stream, found := l.tail.streams.Get(wanted); found {
			states[i] = stream.StreamState
		} else if len(l.log.Streams) > 0 {
			probes = append(probes, probe{key: id, place: i})
		}
	}
	err := l.lookup(Streams, l.log.Streams, probes, func(i int, value []byte) (err error) {
		states[i], err = decodeStreamState(ids[i], value)
		return err
	})
	if err != nil {
		return nil, err
	}
	l.askedIDs, l.answer = ids, states
	return states, nil
}

// typicalEntryBytes turns a count of heads or records into bytes to fetch.
const typicalEntryBytes = 64

func (l *logReader) ScanStreams(ids core.Range, limit int) ([]core.StreamState, error) {
	var newest []core.Record
	for _, state := range l.tail.streamsIn(ids, limit) {
		newest = append(newest, core.Record{Key: state.ID, Value: appendStreamState(nil, &state)})
	}
	s := l.scan(Streams, l.log.Streams, scanOptions{keys: ids, ahead: limit * typicalEntryBytes, newest: newest})
	var states []core.StreamState
	for len(states) < limit && s.next() {
		// The id is copied, because it goes to callers, and would otherwise pin its page.
		state, err := decodeStreamState(string([]byte(s.key)), s.value)
		if err != nil {
			return nil, err
		}
		states = append(states, state)
	}
	return states, s.err
}

func (s *snapshot) Records(keys []string) ([][]byte, error) {
	values := make([][]byte, len(keys))
	set := func(i int, value []byte) error {
		if len(value) > 0 {
			values[i] = value
		}
		return nil
	}
	var probes []probe
	for i, key := range keys {
		if record, found := s.tail.records.Get(core.Record{Key: key}); found {
			_ = set(i, record.Value)
		} else {
			probes = append(probes, probe{key: key, place: i})
		}
	}
	if err := s.lookup(Records, s.state.manifest.Records, probes, set); err != nil {
		return nil, err
	}
	return values, nil
}

func (s *snapshot) ScanRecords(keys core.Range, backward bool, limit int) ([]core.Record, error) {
	entries := s.scan(Records, s.state.manifest.Records, scanOptions{
		keys: keys, backward: backward, ahead: limit * typicalEntryBytes, newest: s.tail.recordsIn(keys, backward, limit),
	})
	var records []core.Record
	for len(records) < limit && entries.next() {
		if len(entries.value) > 0 {
			records = append(records, core.Record{Key: entries.key, Value: entries.value})
		}
	}
	return records, entries.err
}
