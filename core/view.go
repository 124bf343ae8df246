package core

import (
	"context"
	"iter"

	"github.com/fxamacker/cbor/v2"
)

// pageBytes is how much a lazy read fetches at a time, once it has shown that it wants more than
// firstPageBytes.
const (
	firstPageBytes = 64 << 10
	pageBytes      = 1 << 20
	pageEntries    = 2048
)

// View is one moment of a store. It is valid only during the call that it was passed to.
type View struct {
	Snapshot
}

// View calls read with one moment of the store. It may call read more than once, and then only the
// last call counts. Read should be quick, must not call the store, and must return the View's errors.
func (s *Store) View(ctx context.Context, read func(*View) error) error {
	if err := ctx.Err(); err != nil {
		return AsError(err)
	}
	if err := s.enter(); err != nil {
		return err
	}
	defer s.busy.Done()
	return s.noteDamage(s.backend.View(ctx, func(snapshot Snapshot) error {
		if err := checkRestored(snapshot.State()); err != nil {
			return err
		}
		return read(&View{snapshot})
	}))
}

func viewOf[T any](ctx context.Context, s *Store, read func(*View) (T, error)) (result T, err error) {
	err = s.View(ctx, func(v *View) (err error) {
		result, err = read(v)
		return err
	})
	return result, err
}

// ShadowView returns the same moment with the shadow log in place of the main one.
func (v *View) ShadowView() (*View, error) {
	snapshot, ok := v.Snapshot.(ShadowSnapshot)
	if !ok {
		return nil, Errorf(ErrInvalid, "this kind of store cannot be a replica")
	}
	return &View{withLog{snapshot.Shadow(), v.Snapshot}}, nil
}

type recordReader interface {
	Records(keys []string) ([][]byte, error)
	ScanRecords(keys Range, backward bool, limit int) ([]Record, error)
}

type withLog struct {
	Log
	recordReader
}

// Record returns one record's value, which the caller must not change, or nil.
func (v *View) Record(key string) ([]byte, error) {
	values, err := v.Records([]string{key})
	if err != nil {
		return nil, err
	}
	return values[0], nil
}

// Decode reads the record that Tx.Encode wrote into value, and says whether there is one.
func (v *View) Decode(key string, value any) (found bool, err error) {
	encoded, err := v.Record(key)
	if encoded == nil {
		return false, err
	}
	return true, Record{key, encoded}.Decode(value)
}

// One append can have more runs than the library reads by default.
var recordDecoding, _ = cbor.DecOptions{MaxArrayElements: 1 << 24, UTF8: cbor.UTF8DecodeInvalid}.DecMode()

// Decode reads a value that Tx.Encode wrote.
func (r Record) Decode(value any) error {
	if err := recordDecoding.Unmarshal(r.Value, value); err != nil {
		return Errorf(ErrCorrupt, "record %q cannot be read: %w", r.Key, err)
	}
	return nil
}

// EachRecord yields the records with keys in the range.
func (v *View) EachRecord(keys Range, backward bool) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for limit := 16; ; limit = min(4*limit, pageEntries) {
			records, err := v.ScanRecords(keys, backward, limit)
			if !yieldAll(yield, records, err) || len(records) < limit {
				return
			}
			if last := records[limit-1].Key; backward {
				keys.To = last
			} else {
				keys.From = keyAfter(last)
			}
		}
	}
}

// yieldAll yields the error or else the values, and says whether to go on.
func yieldAll[T any](yield func(T, error) bool, values []T, err error) bool {
	if err != nil {
		var zero T
		yield(zero, err)
		return false
	}
	for _, value := range values {
		if !yield(value, nil) {
			return false
		}
	}
	return true
}

func (v *View) streamState(id string) (StreamState, error) {
	states, err := v.Streams([]string{id})
	if err != nil {
		return StreamState{}, err
	}
	return states[0], nil
}

// streamRows is StreamRows with a check that nothing is missing.
func (v *View) streamRows(stream string, versions Window) ([]Row, error) {
	rows, err := v.StreamRows(stream, versions)
	if err != nil {
		return nil, err
	}
	want := versions
	for i := 0; i == 0 || i < len(rows); i++ {
		if i == len(rows) || rows[i].Version != want.near() {
			return nil, Errorf(ErrCorrupt, "version %d of stream %q is missing", want.near(), stream).in(stream)
		}
		want.advancePast(rows[i].Version)
	}
	return rows, nil
}

// eachStreamRow yields a stream's events with versions in the window, all of which exist.
func (v *View) eachStreamRow(stream string, versions Window) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		for versions.Bytes = pageBytes; !versions.empty(); {
			rows, err := v.streamRows(stream, versions)
			if !yieldAll(yield, rows, err) {
				return
			}
			versions.advancePast(rows[len(rows)-1].Version)
		}
	}
}

// eachRow yields the rows of $all with positions in the window.
func (v *View) eachRow(streams []Range, positions Window) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		for !positions.empty() {
			rows, covered, err := v.AllRows(streams, positions)
			if !yieldAll(yield, rows, err) {
				return
			}
			positions.advancePast(covered)
		}
	}
}

func (w *Window) empty() bool { return w.Low > w.High }

func (w *Window) near() uint64 {
	if w.Backward {
		return w.High
	}
	return w.Low
}

// advancePast drops n, and all before it, from the near end. No window starts below 1.
func (w *Window) advancePast(n uint64) {
	if w.Backward {
		w.High = n - 1
	} else {
		w.Low = n + 1
	}
}

func (w *Window) grow() { w.Bytes = min(4*w.Bytes, pageBytes) }
