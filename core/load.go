package core

import (
	"context"
	"iter"
	"slices"
)

// Load returns a stream's events and its head, both of one moment. Pass the head to AtHead.
func (s *Store) Load(ctx context.Context, stream string) (events []Event, head Head, err error) {
	err = s.View(ctx, func(v *View) (err error) {
		events, head, err = v.Load(stream, 1)
		return err
	})
	return events, head, err
}

// LoadRaw is Load without the copies.
func (s *Store) LoadRaw(ctx context.Context, stream string) (events iter.Seq2[*RawEvent, error], head Head, err error) {
	rows, err := viewOf(ctx, s, func(v *View) (all []Row, err error) {
		head, err = v.loadRows(stream, 1, false, func(rows []Row, left uint64) error {
			if all == nil && left == 0 {
				all = rows
			} else {
				all = append(withRoom(all, len(rows), left), rows...)
			}
			return nil
		})
		return all, err
	})
	if err != nil {
		return nil, Head{}, err
	}
	return eventReader{inHand: rows, next: reading{done: true}}.rawEvents(ctx), head, nil
}

// Load returns a stream's events from a version on, pending ones included, and its head.
func (v *View) Load(stream string, from uint64) (events []Event, head Head, err error) {
	head, err = v.loadRows(stream, from, copyNames, func(rows []Row, left uint64) (err error) {
		events, err = appendEvents(withRoom(events, len(rows), left), rows, nil)
		return err
	})
	if err != nil {
		return nil, Head{}, err
	}
	return events, head, nil
}

// withRoom makes room for more, and if that takes new memory, for those that are left too. Their count
// comes from a head, and a damaged one must not ask for any amount of memory.
func withRoom[T any](list []T, more int, left uint64) []T {
	if cap(list)-len(list) >= more {
		return list
	}
	return slices.Grow(list, more+int(min(left, uint64(max(1<<18, 4*len(list))))))
}

// loadRows passes a stream's rows to take in parts, each with the count of those still to come.
// With reuse, a part that is not the last is overwritten by the next, and so are its bytes.
func (v *View) loadRows(stream string, from uint64, reuse bool, take func(rows []Row, left uint64) error) (Head, error) {
	info, err := v.Stream(stream)
	versions := Window{Low: max(from, info.First), High: info.Head.Version - info.Pending, Bytes: pageBytes}
	for err == nil && !versions.empty() {
		var rows []Row
		if rows, err = v.streamRows(stream, versions); err != nil {
			break
		}
		versions.advancePast(rows[len(rows)-1].Version)
		if err = take(rows, info.Head.Version+1-versions.Low); reuse && !versions.empty() {
			versions.Spare, versions.Scratch = rows, versions.Scratch.Emptied()
		}
	}
	if err == nil && info.Pending > 0 {
		versions.High = info.Head.Version
		var rows []Row
		if rows, err = v.pendingRows(pendingQuery{stream: stream, versions: versions}); err == nil {
			err = take(rows, 0)
		}
	}
	return info.Head, err
}
