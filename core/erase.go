package core

import (
	"context"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/ferrylog/ferrylog/chunk"
)

// Erasure says that a stream's events before a version are gone, or that the whole stream is.
type Erasure struct {
	Stream string `json:"stream"`
	// Before is the lowest version that is kept.
	Before uint64 `json:"before"`
	// Deleted says that the stream takes no more events. Erase then ignores Before.
	Deleted bool `json:"deleted,omitempty"`
}

// TruncateStream erases a stream's events before a version. Versions are not used again.
// Call Purge to clear the storage engine's files as well.
func (s *Store) TruncateStream(ctx context.Context, stream string, before uint64) error {
	return s.Erase(ctx, Erasure{Stream: stream, Before: before})
}

// DeleteStream erases all of a stream's events, for good: later appends get ErrDeleted.
// Call Purge to clear the storage engine's files as well.
func (s *Store) DeleteStream(ctx context.Context, stream string) error {
	return s.Erase(ctx, Erasure{Stream: stream, Deleted: true})
}

// Erase applies erasures in one transaction, such as those that Erasures listed before a restore.
// What is erased already is left alone. A Before past the stream's head erases all that it has.
func (s *Store) Erase(ctx context.Context, erasures ...Erasure) error {
	ids := make([]string, len(erasures))
	for i, erasure := range erasures {
		if err := CheckStreamID(erasure.Stream); err != nil {
			return err
		}
		if erasure.Before == 0 && !erasure.Deleted {
			return Errorf(ErrInvalid, "a truncation of stream %q needs the version to keep from", erasure.Stream)
		}
		ids[i] = erasure.Stream
	}
	return s.Update(ctx, func(tx *Tx) error {
		if tx.staged.Replica {
			return Errorf(ErrInvalid, "a replica's events are erased on its server")
		}
		streams, err := tx.streamsFor(ids)
		for i := 0; i < len(streams) && err == nil; i++ {
			mark := chunk.Mark{Through: streams[i].Head.Version, Deleted: erasures[i].Deleted}
			if !mark.Deleted {
				mark.Through = min(mark.Through, erasures[i].Before-1)
			}
			err = tx.erase(streams[i], mark)
		}
		return err
	})
}

// erase raises a stream's mark. It uses the mark's hash only for events that the store never held.
func (tx *Tx) erase(stream *stagedStream, mark chunk.Mark) error {
	if stream.Mark.Deleted || mark.Through <= stream.Mark.Through && !mark.Deleted {
		return nil
	}
	if mark.Deleted {
		mark.Through = max(mark.Through, stream.Head.Version)
	}
	if err := tx.checkRoom(1); err != nil {
		return err
	}
	switch {
	case mark.Through > stream.Head.Version:
		stream.Head = Head{mark.Through, mark.Hash}
	case mark.Through == stream.Head.Version:
		mark.Hash = stream.Head.Hash
	default:
		stored, err := tx.streamState(stream.ID)
		if err == nil && mark.Through <= stored.Head.Version {
			var head Head
			head, err = tx.HeadAt(stored, mark.Through)
			mark.Hash = head.Hash
		}
		if err != nil {
			return err
		}
	}
	stream.Mark = mark
	tx.addRow(stream, 0, encodeMark(mark))
	tx.staged.LastErasure, tx.erased = tx.staged.Last, true
	for path := range coveringPaths(stream.ID) {
		tx.purgeAtCommit(Prefixed(DerivedKey(path, "")))
	}
	return nil
}

const markBytes = 17

func encodeMark(mark chunk.Mark) []byte {
	encoded := make([]byte, markBytes)
	binary.BigEndian.PutUint64(encoded, mark.Through)
	binary.BigEndian.PutUint64(encoded[8:], mark.Hash)
	if mark.Deleted {
		encoded[16] = 1
	}
	return encoded
}

func (r *Row) mark() (chunk.Mark, error) {
	if len(r.Body) != markBytes {
		return chunk.Mark{}, Errorf(ErrCorrupt, "the erasure at position %d is damaged", r.Position).in(r.Stream)
	}
	return chunk.Mark{Through: binary.BigEndian.Uint64(r.Body), Hash: binary.BigEndian.Uint64(r.Body[8:]), Deleted: r.Body[16] != 0}, nil
}

func (r *Row) erasure() (Erasure, error) {
	mark, err := r.mark()
	return erasureOf(r.Stream, mark), err
}

func erasureOf(stream string, mark chunk.Mark) Erasure {
	return Erasure{stream, mark.Through + 1, mark.Deleted}
}

// Erasures yields the current erasure of each stream in a scope that has one, in order of ids.
// A nil scope is all streams. Keep the list apart from backups, and Erase it again after a restore.
func (s *Store) Erasures(ctx context.Context, scope Scope) iter.Seq2[Erasure, error] {
	return func(yield func(Erasure, error) bool) {
		ranges, _ := Filter{Within: scope}.ranges()
		for stream, err := range s.erasedStreams(ctx, &moment{}, ranges) {
			if !yield(erasureOf(stream.ID, stream.Mark), err) {
				return
			}
		}
	}
}

// erasedStreams yields the streams in the ranges that have a mark.
func (s *Store) erasedStreams(ctx context.Context, m *moment, ranges []Range) iter.Seq2[StreamState, error] {
	return func(yield func(StreamState, error) bool) {
		for _, ids := range spelledOut(ranges) {
			for more := true; more; {
				states, err := viewAt(ctx, s, m, func(v *View) ([]StreamState, error) {
					if m.LastErasure == 0 {
						return nil, nil
					}
					return v.ScanStreams(ids, pageEntries)
				})
				if more = len(states) == pageEntries; more {
					ids.From = keyAfter(states[pageEntries-1].ID)
				}
				states = slices.DeleteFunc(slices.Clone(states), func(s StreamState) bool { return s.Mark == chunk.Mark{} })
				if !yieldAll(yield, states, err) {
					return
				}
			}
		}
	}
}
