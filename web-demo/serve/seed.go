package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/ferrylog/ferrylog/core"
)

// seed writes the first cards and the 100,000 events of the long history, unless they are there.
func seed(ctx context.Context, store *core.Store) error {
	for _, run := range append(firstCards(), longHistory()...) {
		_, err := store.Append(ctx, run.Stream, run.Events, &core.AppendOptions{Expected: core.AtVersion(0), Author: "server"})
		if err != nil && !errors.Is(err, core.ErrConflict) && !errors.Is(err, core.ErrDeleted) {
			return err
		}
	}
	return nil
}

func firstCards() (runs []core.Run) {
	for i, card := range []struct{ title, column string }{
		{"Check the tide tables", "Done"},
		{"Load the cargo", "Doing"},
		{"Print the timetable", "To do"},
		{"Count the life jackets", "To do"},
	} {
		events := []core.NewEvent{{Type: "CardAdded", Payload: fmt.Appendf(nil, `{"title":%q}`, card.title)}}
		if card.column != "To do" {
			events = append(events, core.NewEvent{Type: "CardMoved", Payload: fmt.Appendf(nil, `{"to":%q}`, card.column)})
		}
		runs = append(runs, core.Run{Stream: fmt.Sprintf("cards/sample-%d", i+1), Events: events})
	}
	return runs
}

func longHistory() (runs []core.Run) {
	for buoy := range 100 {
		events := make([]core.NewEvent, 1000)
		for minute := range events {
			payload := fmt.Appendf(nil, `{"buoy":%d,"minute":%d,"waveHeightCm":%d}`, buoy, minute, 40+(buoy*31+minute*17)%160)
			events[minute] = core.NewEvent{Type: "WaveMeasured", Payload: payload}
		}
		runs = append(runs, core.Run{Stream: fmt.Sprintf("readings/buoy-%d", buoy), Events: events})
	}
	return runs
}
