package core

import (
	"context"
	"iter"
	"slices"
	"strings"
)

// StreamInfo describes a stream.
type StreamInfo struct {
	Stream string
	// Head counts pending events too, and Pending is how many of those there are.
	Head    Head
	Pending uint64
	// First is the lowest version that was not erased.
	First   uint64
	Deleted bool
}

func (s *StreamState) info(pending Head) StreamInfo {
	return StreamInfo{s.ID, s.Head.then(pending), pending.Version, s.Mark.Through + 1, s.Mark.Deleted}
}

// Head returns a stream's head, which is zero if it has never had an event.
func (s *Store) Head(ctx context.Context, stream string) (Head, error) {
	info, err := s.Stream(ctx, stream)
	return info.Head, err
}

// Stream describes one stream, whether it exists or not.
func (s *Store) Stream(ctx context.Context, stream string) (StreamInfo, error) {
	return viewOf(ctx, s, func(v *View) (StreamInfo, error) { return v.Stream(stream) })
}

// Stream describes one stream, whether it exists or not.
func (v *View) Stream(stream string) (StreamInfo, error) {
	if err := CheckStreamID(stream); err != nil {
		return StreamInfo{}, err
	}
	state, err := v.streamState(stream)
	if err != nil {
		return StreamInfo{}, err
	}
	var pending pendingSum
	if v.State().Replica {
		pending, err = v.pendingSum(stream)
	}
	return state.info(pending.Head), err
}

// ListOptions say which streams to list.
type ListOptions struct {
	Path string
	// Within, if not nil, leaves out the streams that it does not cover. It is for grants.
	Within Scope
	// After is a stream id, and is left out itself.
	After string
	// Limit is the most streams to list. Zero is no limit.
	Limit int
}

// ListStreams lazily yields the streams that are not deleted, in byte order of their ids, as they
// were when it began. It ends with ErrInterrupted if an erasure or a reset comes in between.
func (s *Store) ListStreams(ctx context.Context, options *ListOptions) iter.Seq2[StreamInfo, error] {
	o := orZero(options)
	return func(yield func(StreamInfo, error) bool) {
		ranges, err := Filter{Path: o.Path, Within: o.Within}.ranges()
		if o.Limit < 0 {
			err = Errorf(ErrInvalid, "the limit is negative")
		}
		if !yieldAll(yield, nil, err) {
			return
		}
		left := o.Limit
		for stream, err := range s.streamsAt(ctx, &moment{}, ranges, o.After, true) {
			if err == nil && stream.Deleted {
				continue
			}
			if left--; !yield(stream, err) || left == 0 {
				return
			}
		}
	}
}

// moment lets a read that spans many views show one state of the store. It pins the last position,
// since appends only add to what was there; erasures and resets do not, so they interrupt it.
type moment struct {
	State
	pinned bool
}

// viewAt is viewOf for a part of a moment. The first call pins it.
func viewAt[T any](ctx context.Context, s *Store, m *moment, read func(*View) (T, error)) (T, error) {
	first := !m.pinned
	return viewOf(ctx, s, func(v *View) (result T, err error) {
		state := v.State()
		if first {
			*m = moment{state, true}
		}
		switch {
		case state.Resets != m.Resets:
			return result, errReset()
		case state.LastErasure != m.LastErasure:
			return result, Errorf(ErrInterrupted, "events were erased during the read; start it again")
		}
		return read(v)
	})
}

// rewind takes the events after a position off a stream's head.
func (v *View) rewind(stream *StreamState, position uint64) (err error) {
	if stream.Position <= position {
		return nil
	}
	version := stream.Head.Version
	newestFirst := Window{Low: stream.Mark.Through + 1, High: version, Backward: true}
	for row, err := range v.eachStreamRow(stream.ID, newestFirst) {
		if err != nil {
			return err
		}
		if row.Position <= position {
			break
		}
		version--
	}
	stream.Head, err = v.HeadAt(*stream, version)
	return err
}

// streamsAt yields the streams of a moment whose ids are in the ranges and above after.
func (s *Store) streamsAt(ctx context.Context, m *moment, ranges []Range, after string, withPending bool) iter.Seq2[StreamInfo, error] {
	return func(yield func(StreamInfo, error) bool) {
		var left []Range
		for _, ids := range spelledOut(ranges) {
			if ids.From = max(ids.From, keyAfter(after)); ids.To == "" || ids.From < ids.To {
				left = append(left, ids)
			}
		}
		// The outbox has no positions to pin, so its streams are read with the first page.
		var pending []StreamInfo
		for limit := 64; len(left) > 0; limit = min(8*limit, pageEntries) {
			states, err := viewAt(ctx, s, m, func(v *View) (states []StreamState, err error) {
				if withPending && m.Replica {
					if pending, err = v.pendingStreams(left); err != nil {
						return nil, err
					}
				}
				states, err = v.ScanStreams(left[0], limit)
				for i := 0; i < len(states) && err == nil; i++ {
					err = v.rewind(&states[i], m.Last)
				}
				return states, err
			})
			withPending = false
			if !yieldAll(yield, mergeStreams(states, &pending), err) {
				return
			}
			if len(states) < limit {
				left = left[1:]
			} else {
				left[0].From = keyAfter(states[limit-1].ID)
			}
		}
		yieldAll(yield, pending, nil)
	}
}

// mergeStreams describes the states, and takes in those of pending that sort among them.
func mergeStreams(states []StreamState, pending *[]StreamInfo) []StreamInfo {
	infos := make([]StreamInfo, 0, len(states))
	for i := range states {
		state := &states[i]
		count, replaced := slices.BinarySearchFunc(*pending, state.ID, func(info StreamInfo, id string) int {
			return strings.Compare(info.Stream, id)
		})
		if replaced {
			count++
		}
		infos = append(infos, (*pending)[:count]...)
		*pending = (*pending)[count:]
		if !replaced && (state.Head.Version > 0 || state.Mark.Deleted) {
			infos = append(infos, state.info(Head{}))
		}
	}
	return infos
}
