package core

import (
	"bytes"
	"context"
	"io"

	"github.com/ferrylog/ferrylog/chunk"
)

// BackupOptions are the optional parts of a backup.
type BackupOptions struct {
	// OnProgress, if set, is called after each page of events.
	OnProgress func(Progress)
}

// Backup writes one moment of the store, in bounded memory, as a sealed chunk. Restore makes the
// same store from it, with its id, positions, append outcomes and records, apart from derived ones.
// Import takes it like an export. Writers may run meanwhile, but an erasure ends the backup with
// ErrInterrupted. After any error the chunk has no seal.
func (s *Store) Backup(ctx context.Context, out io.Writer, options *BackupOptions) error {
	b := backup{store: s, options: orZero(options), out: heldWriter{out: out}}
	for _, part := range []func(context.Context) error{b.begin, b.rows, b.outcomes, b.tags} {
		if err := part(ctx); err != nil {
			return AsError(err)
		}
	}
	_ = b.flushRecords(0) // the writer's error sticks
	if err := b.writer.Close(); err != nil {
		return AsError(err)
	}
	b.report(1)
	return nil
}

type backup struct {
	store   *Store
	options BackupOptions
	out     heldWriter
	writer  *chunk.Writer
	moment  moment
	events  uint64
	// records is encoded, and not yet in a section.
	records []byte
	// previous is the event that the current section ends with, if any.
	previous Row
}

// changingKeys are the records that carry no position, so that only the moment's own view can say
// what they were: all but outcomes and tags, and the derived records, which a backup leaves out.
var changingKeys = []Range{
	{"", outcomeKeys},
	{Prefixed(outcomeKeys).To, derivedKeys},
	{Prefixed(derivedKeys).To, tagKeys},
	{Prefixed(tagKeys).To, ""},
}

// begin pins the moment, and writes the header and the records that may change after it.
func (b *backup) begin(ctx context.Context) error {
	_, err := viewAt(ctx, b.store, &b.moment, func(v *View) (none struct{}, err error) {
		m := &b.moment
		if m.Replica {
			return none, Errorf(ErrInvalid, "a replica has no backup of its own: back up its server, and export its unsent work")
		}
		if !b.out.rewind() {
			return none, Errorf(ErrInterrupted, "the store's records changed while they were read; start the backup again")
		}
		header := backupHeader{backupFormat, m.StoreID, toMillis(b.store.now()), m.Last, m.LastErasure, m.Resets}
		b.writer, b.records = chunk.NewWriter(&b.out, header.encode()), nil
		for _, keys := range changingKeys {
			for record, err := range v.EachRecord(keys, false) {
				if err == nil {
					err = b.record(record)
				}
				if err != nil {
					return none, err
				}
			}
		}
		return none, nil
	})
	if err != nil {
		return err
	}
	return b.out.release()
}

func (b *backup) rows(ctx context.Context) error {
	for positions := (Window{Low: 1, High: b.moment.Last, Bytes: pageBytes}); !positions.empty(); {
		var covered uint64
		var marks map[string]chunk.Mark
		rows, err := viewAt(ctx, b.store, &b.moment, func(v *View) (rows []Row, err error) {
			if rows, covered, err = v.AllRows(nil, positions); err == nil {
				marks, err = v.marksSince(0, rows)
			}
			return rows, err
		})
		for i := 0; i < len(rows) && err == nil; i++ {
			err = b.row(&rows[i], marks[rows[i].Stream])
		}
		if err != nil {
			return err
		}
		positions.advancePast(covered)
		b.report(float64(covered) / float64(b.moment.Last))
	}
	return nil
}

func (b *backup) row(row *Row, mark chunk.Mark) error {
	heading := chunk.Heading{Stream: bytesOf(row.Stream), Mark: mark, Position: row.Position}
	if row.isErasure() {
		heading.Extra = row.Body
		return b.writer.Heading(heading)
	}
	if row.Stream != b.previous.Stream || row.Position != b.previous.Position+1 {
		if err := b.writer.Heading(heading); err != nil {
			return err
		}
	}
	b.previous = *row
	b.events++
	return b.writer.Block(row.Body)
}

func (b *backup) outcomes(ctx context.Context) error {
	return b.lastingRecords(ctx, Prefixed(outcomeKeys), func(record Record) bool {
		// A damaged outcome is copied as it is, so that it stays as loud as it was.
		return len(record.Value) < outcomeHeaderBytes || outcome(record.Value).number(8) <= b.moment.Last
	})
}

func (b *backup) tags(ctx context.Context) error {
	return b.lastingRecords(ctx, Range{tagKeys, tagKey(b.moment.Last + 1)}, func(Record) bool { return true })
}

// lastingRecords writes, a page for each view, records that never change once they are written.
func (b *backup) lastingRecords(ctx context.Context, keys Range, ofMoment func(Record) bool) error {
	for {
		records, err := viewOf(ctx, b.store, func(v *View) ([]Record, error) {
			return v.ScanRecords(keys, false, pageEntries)
		})
		for i := 0; i < len(records) && err == nil; i++ {
			if ofMoment(records[i]) {
				err = b.record(records[i])
			}
		}
		if err != nil || len(records) < pageEntries {
			return err
		}
		keys.From = keyAfter(records[pageEntries-1].Key)
	}
}

func (b *backup) record(record Record) error {
	b.records = appendRecord(b.records, record)
	return b.flushRecords(recordsPiece)
}

// flushRecords writes sections until at most keep bytes are left.
func (b *backup) flushRecords(keep int) (err error) {
	for len(b.records) > keep && err == nil {
		size := min(len(b.records), recordsPiece)
		err = b.writer.Heading(chunk.Heading{Stream: []byte(recordsSection), Extra: b.records[:size]})
		b.records = b.records[size:]
	}
	return err
}

func (b *backup) report(fraction float64) {
	if b.options.OnProgress != nil {
		b.options.OnProgress(Progress{b.events, b.out.written, fraction})
	}
}

// heldBytes is how much of a backup's start may wait in memory.
const heldBytes = 8 << 20

// heldWriter holds back what is written during a view, so that the view neither waits for a slow
// reader nor minds being run again. Past heldBytes it gives both of those up to save memory.
type heldWriter struct {
	out      io.Writer
	held     bytes.Buffer
	released bool
	written  int64
}

func (w *heldWriter) Write(data []byte) (int, error) {
	w.written += int64(len(data))
	if !w.released && w.written <= heldBytes {
		return w.held.Write(data)
	}
	if err := w.release(); err != nil {
		return 0, err
	}
	return w.out.Write(data)
}

// rewind forgets what was written, and says whether that was still possible.
func (w *heldWriter) rewind() bool {
	w.held.Reset()
	w.written = 0
	return !w.released
}

func (w *heldWriter) release() error {
	_, err := w.held.WriteTo(w.out)
	w.held, w.released = bytes.Buffer{}, true
	return err
}
