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
		head, err = v.loadRows(stream, 1, false, func(rows []Row, left int) error {
			if all == nil && left == 0 {
				all = rows
			} else {
				all = append(slices.Grow(all, len(rows)+left), rows...)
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
	head, err = v.loadRows(stream, from, copyNames, func(rows []Row, left int) (err error) {
		events, err = appendEvents(slices.Grow(events, len(rows)+left), rows, nil)
		return err
	})
	if err != nil {
		return nil, Head{}, err
	}
	return events, head, nil
}

// mostExpected keeps a damaged head from asking for any amount of memory.
const mostExpected = 1 << 18

// loadRows passes a stream's rows to take in parts, each with about how many are still to come.
// With reuse, a part that is not the last is overwritten by the next, and so are its bytes.
func (v *View) loadRows(stream string, from uint64, reuse bool, take func(rows []Row, left int) error) (Head, error) {
	info, err := v.Stream(stream)
	versions := Window{Low: max(from, info.First), High: info.Head.Version - info.Pending, Bytes: pageBytes}
	for err == nil && !versions.empty() {
		var rows []Row
		if rows, err = v.streamRows(stream, versions); err != nil {
			break
		}
		versions.advancePast(rows[len(rows)-1].Version)
		if err = take(rows, int(min(info.Head.Version+1-versions.Low, mostExpected))); reuse && !versions.empty() {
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
