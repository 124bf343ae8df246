package core

import (
	"context"
	"iter"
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
	rows, err := viewOf(ctx, s, func(v *View) (rows []Row, err error) {
		rows, head, err = v.loadRows(stream, 1)
		return rows, err
	})
	if err != nil {
		return nil, Head{}, err
	}
	return eventReader{inHand: rows, next: reading{done: true}}.rawEvents(ctx), head, nil
}

// Load returns a stream's events from a version on, pending ones included, and its head.
func (v *View) Load(stream string, from uint64) ([]Event, Head, error) {
	rows, head, err := v.loadRows(stream, from)
	if err != nil {
		return nil, Head{}, err
	}
	events, err := eventsOf(rows, nil)
	if err != nil {
		return nil, Head{}, err
	}
	return events, head, nil
}

func (v *View) loadRows(stream string, from uint64) (all []Row, head Head, err error) {
	info, err := v.Stream(stream)
	if err != nil {
		return nil, Head{}, err
	}
	versions := Window{Low: max(from, info.First), High: info.Head.Version - info.Pending, Bytes: pageBytes}
	for !versions.empty() {
		rows, err := v.streamRows(stream, versions)
		if err != nil {
			return nil, Head{}, err
		}
		all = appendRows(all, rows)
		versions.advancePast(rows[len(rows)-1].Version)
	}
	if info.Pending > 0 {
		versions.High = info.Head.Version
		rows, err := v.pendingRows(pendingQuery{stream: stream, versions: versions})
		if err != nil {
			return nil, Head{}, err
		}
		all = appendRows(all, rows)
	}
	return all, info.Head, nil
}
