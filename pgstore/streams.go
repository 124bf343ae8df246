package pgstore

import (
	"github.com/ferrylog/ferrylog/chunk"
	"github.com/ferrylog/ferrylog/core"
)

const streamColumns = `stream, version, hash, position, erased_through, erased_hash, deleted, checksum`

func streamChecksum(s *core.StreamState) uint64 {
	var deleted uint64
	if s.Mark.Deleted {
		deleted = 1
	}
	return checksum(s.ID, nil, s.Head.Version, s.Head.Hash, s.Position, s.Mark.Through, s.Mark.Hash, deleted)
}

func scanStream(c columns) (core.StreamState, error) {
	s := core.StreamState{
		ID: string(c[0]), Head: core.Head{Version: c.number(1), Hash: c.number(2)}, Position: c.number(3),
		Mark: chunk.Mark{Through: c.number(4), Hash: c.number(5), Deleted: c.number(6) != 0},
	}
	if streamChecksum(&s) != c.number(7) {
		return s, corruptIn(s.ID, "the head of stream %q fails its checksum", s.ID)
	}
	return s, nil
}

func corruptIn(stream, message string, arguments ...any) error {
	err := core.Errorf(core.ErrCorrupt, message, arguments...)
	err.Stream = stream
	return err
}

func (tx *transaction) Streams(ids []string) ([]core.StreamState, error) {
	if tx.streams == nil {
		tx.streams = make(map[string]core.StreamState, len(ids))
	}
	var unread []string
	for _, id := range ids {
		if _, known := tx.streams[id]; !known && textBound(id) == id {
			unread = append(unread, id)
		}
	}
	if len(unread) > 0 {
		err := readByKey(tx, tx.streams, unread, func(c columns) (string, core.StreamState, error) {
			stream, err := scanStream(c)
			return stream.ID, stream, err
		}, `SELECT `+streamColumns+` FROM {schema}.streams WHERE stream = ANY($1)`, unread)
		if err != nil {
			return nil, err
		}
	}
	states := make([]core.StreamState, len(ids))
	for i, id := range ids {
		states[i] = tx.streams[id]
		states[i].ID = id
	}
	return states, nil
}

// readByKey adds the keys to known, with the zero value for those that the statement does not find.
// It does so for a stale update too, which then need not ask again.
func readByKey[V any](tx *transaction, known map[string]V, keys []string, scan func(columns) (string, V, error), statement string, argument any) error {
	var absent V
	for _, key := range keys {
		known[key] = absent
	}
	var damaged bool
	err := tx.query(func(c columns) error {
		key, value, err := scan(c)
		known[key], damaged = value, err != nil
		return err
	}, statement, argument)
	if damaged || tx.failure != nil {
		clear(known)
	}
	return err
}

func (tx *transaction) ScanStreams(ids core.Range, limit int) (states []core.StreamState, err error) {
	err = tx.query(func(c columns) error {
		stream, err := scanStream(c)
		states = append(states, stream)
		return err
	}, `SELECT `+streamColumns+` FROM {schema}.streams WHERE stream >= $1 AND stream < $2 ORDER BY stream LIMIT $3`,
		textBound(ids.From), upperTextBound(ids.To), limit)
	if err != nil {
		return nil, err
	}
	return states, nil
}

func (w *writes) putStreams(streams []core.StreamState) {
	if len(streams) == 0 {
		return
	}
	ids, deleted := make([]string, len(streams)), make([]bool, len(streams))
	numbers := newNumberColumns(6, len(streams))
	for i := range streams {
		s := &streams[i]
		ids[i], deleted[i] = s.ID, s.Mark.Deleted
		numbers.set(i, s.Head.Version, s.Head.Hash, s.Position, s.Mark.Through, s.Mark.Hash, streamChecksum(s))
	}
	w.add(`INSERT INTO {schema}.streams (`+streamColumns+`)
		SELECT * FROM unnest($1::text[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[], $6::bigint[], $7::boolean[], $8::bigint[])
		ON CONFLICT (stream) DO UPDATE SET version = excluded.version, hash = excluded.hash, position = excluded.position,
			erased_through = excluded.erased_through, erased_hash = excluded.erased_hash,
			deleted = excluded.deleted, checksum = excluded.checksum`,
		ids, numbers[0], numbers[1], numbers[2], numbers[3], numbers[4], deleted, numbers[5])
}
