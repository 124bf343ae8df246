package replica

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/lz/lztest"
)

// The promises that the checks hold the world to. A failure wraps one of them.
var (
	errDropped   = errors.New("an acknowledged append was dropped")
	errTwice     = errors.New("an event is there twice")
	errBlinked   = errors.New("reads do not show an own append")
	errUnseen    = errors.New("an exact append landed on a history that its caller did not see")
	errDiverged  = errors.New("a replica's log is not the server's")
	errNotErased = errors.New("an erased event is still stored")
)

func readAll(store *core.Store) (events []core.Event) {
	ids := map[core.EventID]bool{}
	for event, err := range store.ReadAll(background, nil) {
		if check(err); ids[event.ID] {
			failf("%w: %s", errTwice, event.ID)
		}
		ids[event.ID], events = true, append(events, event)
	}
	return events
}

// checkServer checks that every event is there once, and after the history that its writer saw.
func (w *world) checkServer() []core.Event {
	events := readAll(w.store)
	before := map[string][]core.Event{}
	for _, event := range events {
		earlier := before[event.Stream]
		before[event.Stream] = append(earlier, event)
		attempts := w.seen[event.ID.Append]
		// The first event that a truncation left need not be the first of its run.
		cut := len(earlier) == 0 && event.Version > 1
		if attempts == nil || cut || len(earlier) > 0 && earlier[len(earlier)-1].ID.Append == event.ID.Append {
			continue
		}
		if !slices.ContainsFunc(attempts, func(seen map[string]history) bool {
			history, exact := seen[event.Stream]
			return !exact || history.head.Version+1 == event.Version && !slices.ContainsFunc(earlier, func(e core.Event) bool {
				id, read := history.ids[e.Version]
				return read && id != e.ID.String()
			})
		}) {
			failf("%w: %s in %s", errUnseen, event.ID, event.Stream)
		}
	}
	return events
}

// checkDevice checks that each acknowledged append is somewhere, and that reads show it.
func (w *world) checkDevice(d *device) {
	t := pick(w, d.tabs)
	shown := map[string]map[string]bool{}
	versions := map[string]uint64{}
	for _, event := range readAll(t.Store) {
		if last, ok := versions[event.Stream]; ok && event.Version != last+1 {
			failf("%s shows version %d of %s after %d", d.name, event.Version, event.Stream, last)
		}
		if versions[event.Stream] = event.Version; shown[event.ID.Append] == nil {
			shown[event.ID.Append] = map[string]bool{}
		}
		shown[event.ID.Append][event.Stream] = true
	}
	parked := map[string]bool{}
	for _, conflict := range must(t.Conflicts(background)) {
		parked[conflict.ID] = true
		if note := string(conflict.Note); note != "" && note != conflict.ID {
			failf("conflict %s has the note %s", conflict.ID, note)
		}
	}
	look(t.Store, func(v *core.View) {
		state := must(readState(v))
		queued := map[string]bool{}
		for _, batch := range must(v.Outbox(1<<20, 1<<30)) {
			queued[batch.ID] = true
		}
		for id, append := range d.acknowledged {
			if !parked[id] && !queued[id] && !w.serverHas(d, id, state.Shown.Cursor) {
				failf("%w: %s of %s", errDropped, id, d.name)
			}
			for _, stream := range append.streams {
				if due := queued[id] || !parked[id] && state.Shown.Scope.Covers(stream) && !w.erased[stream]; due && !shown[id][stream] {
					failf("%w: %s in %s of %s", errBlinked, id, stream, d.name)
				}
			}
		}
	})
}

// serverHas also says yes for what a restore took, as long as the device is still to notice that.
func (w *world) serverHas(d *device, id string, shown core.Cursor) (has bool) {
	look(w.store, func(v *core.View) {
		_, err := v.Cursor(shown)
		has = errors.Is(err, core.ErrHistoryChanged) || must(v.Acceptances([]core.AppendRef{{Author: d.user, ID: id}}))[0].Accepted
	})
	return has
}

func describe(events []core.Event, scope core.Scope) (lines []string) {
	for _, e := range events {
		if scope.Covers(e.Stream) {
			lines = append(lines, fmt.Sprint(e.Stream, " ", e.Version, " ", e.ID, " ", e.Author, " ", e.Pending, " ", e.Time.UnixMilli(), " ", string(e.Payload)))
		}
	}
	return lines
}

// checkConverged is for after healing.
func (w *world) checkConverged() {
	onServer := w.checkServer()
	must(w.store.Verify(background))
	for _, d := range w.devices {
		t := d.tabs[0]
		var state syncState
		look(t.Store, func(v *core.View) { state = must(readState(v)) })
		scope := state.Wanted.Intersect(w.grants[d.user].Read)
		if got, want := describe(readAll(t.Store), core.Scope{""}), describe(onServer, scope); !slices.Equal(got, want) {
			failf("%w: %s has\n%q\nand not\n%q", errDiverged, d.name, got, want)
		}
		for _, stream := range simStreams {
			want := core.StreamInfo{Stream: stream, First: 1}
			if scope.Covers(stream) {
				want = must(w.store.Stream(background, stream))
			}
			if got := must(t.Stream(background, stream)); got != want {
				failf("%w: %s has %+v, not %+v", errDiverged, d.name, got, want)
			}
		}
		w.checkDevice(d)
		must(t.Verify(background))
	}
}

// checkErasure deletes a stream that every device can read, and looks for its events in their disks.
func (w *world) checkErasure() {
	stream := pick(w, simStreams)
	events, _, err := w.store.Load(background, stream)
	check(err)
	check(w.store.DeleteStream(background, stream))
	w.heal()
	for _, d := range w.devices {
		t := d.tabs[0]
		if !must(t.Stream(background, stream)).Deleted {
			continue
		}
		// A rejected batch stays with its writer, even where a copy of the device got it accepted.
		rejected := map[string]bool{}
		for _, conflict := range must(t.Conflicts(background)) {
			rejected[conflict.ID] = conflict.Reason.Code != core.ErrServerLost
		}
		for key, value := range d.disk.Dump() {
			value = lztest.Searchable(value)
			for _, event := range events {
				if !rejected[event.ID.Append] && bytes.Contains(value, event.Payload) {
					failf("%w: %s of %s, in %v of %s", errNotErased, event.Payload, event.ID, key, d.name)
				}
			}
		}
	}
}
