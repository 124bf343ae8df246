package replica

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/memstore"
)

var (
	simStreams = []string{"a/1", "a/2", "ab", "b/1"}
	simScopes  = []core.Scope{{""}, {""}, {"a"}, {"a", "b"}, {"b/1", "ab"}, {}}
)

type step struct {
	weight int
	take   func(*world, *device, *tab)
}

var steps = []step{
	{20, (*world).append},
	{4, (*world).readHead},
	{14, func(w *world, d *device, t *tab) {
		w.note("%s sends", d.name)
		w.network = append(w.network, w.send(d, t))
	}},
	{28, (*world).deliver},
	{12, func(w *world, d *device, t *tab) { w.note("%s syncs", d.name); w.roundTrip(d, t) }},
	{5, (*world).resolve},
	{2, (*world).appendOnServer},
	// Each run leaves out some of the rest, so that the others get further.
	{2, (*world).crashTab},
	{2, (*world).failDisk},
	{1, (*world).copyDevice},
	{2, (*world).changeScope},
	{2, (*world).changeGrant},
	{1, func(w *world, _ *device, _ *tab) { w.hookDown = w.rng.IntN(3) == 0 }},
	{4, (*world).backUpOrRestore},
	{2, (*world).erase},
}

const everydaySteps = 7

func (w *world) run(count int) {
	var enabled []step
	for i, s := range steps {
		if i < everydaySteps || w.rng.IntN(3) > 0 {
			enabled = append(enabled, slices.Repeat([]step{s}, s.weight)...)
		}
	}
	for range count {
		w.now = w.now.Add(time.Duration(w.rng.IntN(5000)) * time.Millisecond)
		d := pick(w, w.devices)
		pick(w, enabled).take(w, d, pick(w, d.tabs))
		w.checkServer()
		w.checkDevice(pick(w, []*device{d, pick(w, w.devices)}))
	}
}

func (w *world) newEvents() []core.NewEvent {
	events := make([]core.NewEvent, 1+w.rng.IntN(3)*w.rng.IntN(2))
	for i := range events {
		w.serial++
		events[i] = core.NewEvent{Type: "Good", Payload: fmt.Appendf(nil, "<payload %d>", w.serial)}
	}
	return events
}

func load(v *core.View, stream string) history {
	events, head, err := v.Load(stream, 1)
	check(err)
	seen := history{head, map[uint64]string{}}
	for _, event := range events {
		seen.ids[event.Version] = event.ID.String()
	}
	return seen
}

func (t *tab) load(stream string) (seen history) {
	look(t.Store, func(v *core.View) {
		seen = load(v, stream)
	})
	return seen
}

func (w *world) readHead(_ *device, t *tab) {
	stream := pick(w, simStreams)
	t.heads[stream] = t.load(stream)
}

func (w *world) append(d *device, t *tab) {
	var runs []core.Run
	seen := map[string]history{}
	for _, i := range w.rng.Perm(len(simStreams))[:1+w.rng.IntN(2)*w.rng.IntN(3)] {
		run := core.Run{Stream: simStreams[i], Events: w.newEvents()}
		if earlier, ok := t.heads[run.Stream]; ok && w.rng.IntN(8) == 0 {
			seen[run.Stream] = earlier
		} else if w.rng.IntN(2) == 0 {
			seen[run.Stream] = t.load(run.Stream)
		}
		if history, exact := seen[run.Stream]; exact {
			run.Expected = core.AtHead(history.head)
		}
		runs = append(runs, run)
	}
	if w.rng.IntN(25) == 0 {
		runs[0].Events[0].Type = "Bad"
	}
	id := core.NewID(w.rng.Uint64)
	w.seen[id] = append(w.seen[id], seen)
	_, err := t.AppendMany(background, runs, &core.AppendOptions{ID: id, Note: []byte(id)})
	w.note("%s appends %s %v: %v", d.name, id, (&core.Batch{Runs: runs}).Shape(), err)
	if tolerate(err, core.ErrConflict, core.ErrDeleted) {
		d.acknowledge(id, runs)
	}
}

func (d *device) acknowledge(id string, runs []core.Run) {
	var streams []string
	for _, run := range runs {
		streams = append(streams, run.Stream)
	}
	d.acknowledged[id] = acknowledged{streams}
}

// deliver moves any one message on, or loses it, and may leave a copy of a request behind.
func (w *world) deliver(*device, *tab) {
	if len(w.network) == 0 {
		return
	}
	i := w.rng.IntN(len(w.network))
	m := w.network[i]
	if m.response != nil || w.rng.IntN(5) > 0 {
		w.network = slices.Delete(w.network, i, i+1)
	}
	switch {
	case w.rng.IntN(7) == 0:
		w.note("a message is lost")
	case m.response != nil:
		w.note("a response arrives: %+v", w.receive(m))
	default:
		w.note("a request of %s arrives", m.user)
		if answered := w.serve(m); answered != nil {
			w.network = append(w.network, answered)
		}
	}
}

func (w *world) resolve(d *device, t *tab) {
	conflicts := must(t.Conflicts(background))
	if len(conflicts) == 0 {
		return
	}
	conflict := pick(w, conflicts)
	choice := w.rng.IntN(4)
	w.note("%s resolves %s by choice %d", d.name, conflict.ID, choice)
	if choice > 1 && !conflict.ReadOnly {
		seen := map[string]history{}
		for _, run := range conflict.Runs {
			if run.Expected.Exact() {
				seen[run.Stream] = t.load(run.Stream)
			}
		}
		w.seen[conflict.ID] = append(w.seen[conflict.ID], seen)
		tolerate(t.Retry(background, conflict.ID), core.ErrDeleted)
		return
	}
	// Whatever comes of it, the app has given the batch up.
	delete(d.acknowledged, conflict.ID)
	if choice == 0 {
		tolerate(t.Discard(background, conflict.ID))
		return
	}
	runs := []core.Run{{Stream: pick(w, simStreams), Events: w.newEvents()}}
	if result, err := t.Replace(background, conflict.ID, runs, nil); tolerate(err, core.ErrDeleted) {
		d.acknowledge(result.ID, runs)
	}
}

func (w *world) appendOnServer(*device, *tab) {
	_, err := w.store.Append(background, pick(w, simStreams), w.newEvents(), nil)
	w.note("the server appends: %v", err)
	tolerate(err, core.ErrDeleted)
}

func (w *world) crashTab(d *device, t *tab) {
	w.note("a tab of %s crashes", d.name)
	t.round = nil
	d.tabs[slices.Index(d.tabs, t)] = w.openTab(d)
}

func (w *world) failDisk(d *device, _ *tab) {
	before := w.rng.IntN(2) == 0
	*pick(w, []*flakyDisk{d.disk, w.disk}).next = diskFault{before, !before}
}

func (w *world) copyDevice(d *device, _ *tab) {
	if len(w.devices) < 4 {
		w.note("%s is copied", d.name)
		w.addDevice(&device{name: d.name + "'", user: d.user, disk: newDisk(d.disk.Clone()), acknowledged: maps.Clone(d.acknowledged)})
	}
}

func (w *world) changeScope(d *device, t *tab) {
	scope := pick(w, simScopes)
	w.note("%s wants %q", d.name, scope)
	tolerate(t.SetScope(background, scope))
}

func (w *world) changeGrant(d *device, _ *tab) {
	grant := w.grants[d.user]
	grant.Read, grant.Write = pick(w, simScopes), pick(w, simScopes)
	w.note("%s may read %q and write %q", d.user, grant.Read, grant.Write)
	w.grants[d.user] = grant
}

// backUpOrRestore takes, or goes back to, a copy of the server's files or a backup.
func (w *world) backUpOrRestore(*device, *tab) {
	switch choice := w.rng.IntN(5); {
	case choice < 2 && len(w.restores) > 0:
		i := w.rng.IntN(len(w.restores))
		w.note("the server is restored to copy %d", i)
		w.startServer(w.restores[i]())
	case choice%2 == 0:
		w.note("the server's files become copy %d", len(w.restores))
		w.restores = append(w.restores, w.disk.Clone().Clone)
	default:
		w.note("a backup becomes copy %d", len(w.restores))
		var backup bytes.Buffer
		check(w.store.Backup(background, &backup, nil))
		w.restores = append(w.restores, func() *memstore.Engine {
			disk := newDisk(memstore.NewEngine())
			must(w.open(disk).Restore(background, bytes.NewReader(backup.Bytes()), nil))
			return disk.Engine
		})
	}
}

func (w *world) erase(*device, *tab) {
	stream := pick(w, simStreams)
	erasure := core.Erasure{Stream: stream, Before: 1 + w.rng.Uint64N(must(w.store.Head(background, stream)).Version+1), Deleted: w.rng.IntN(6) == 0}
	w.note("the server erases %+v", erasure)
	w.erased[stream] = true
	tolerate(w.store.Erase(background, erasure))
}

// heal lets the network and the disks behave, until every device has nothing left to do.
func (w *world) heal() {
	w.note("healing")
	w.hookDown, *w.disk.next = false, diskFault{}
	for range 2 {
		for _, d := range w.devices {
			*d.disk.next = diskFault{}
			t := pick(w, d.tabs)
			for rounds := 0; !w.roundTrip(d, t).caughtUp || must(t.outboxState(background)).Batches > 0; rounds++ {
				if rounds > 2000 {
					failf("%s never catches up", d.name)
				}
			}
		}
	}
}
