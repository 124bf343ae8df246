package packed

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/ferrylog/ferrylog/chunk"
	"github.com/ferrylog/ferrylog/core"
)

// errStale says that a newer state has replaced the one being read. It never leaves the package.
var errStale = errors.New("the state is out of date")

// reader fetches the pages of one state.
type reader struct {
	ctx     context.Context //nolint:containedctx // a reader lives within one call
	backend *Backend
	state   *state
	// unconfirmed says that another tab may have moved on. The first fetch then also checks the root.
	unconfirmed bool
	// stale is set once the state is known to be out of date, and missed when a page had gone,
	// which is damage unless the state has changed since.
	stale, missed bool
	// maySpill lets an edit of this state use a SpillingEngine.
	maySpill bool
}

func (r *reader) get(keys []Key, scratch *core.Scratch) ([][]byte, error) {
	if r.unconfirmed {
		keys = append(keys, RootKey)
	}
	values, err := r.backend.engine.Get(r.ctx, keys, scratch)
	if err == nil && r.unconfirmed {
		if r.stale = !bytes.Equal(values[len(keys)-1], r.state.rootValue); r.stale {
			return nil, errStale
		}
		r.unconfirmed = false
	}
	return values, err
}

// destination says where fetched pages go: into the cache, a scratch or, with neither, the caller's hands.
type destination struct {
	cache   bool
	scratch *core.Scratch
}

// landings hold compressed pages from their fetch until they are expanded.
var landings = sync.Pool{New: func() any { return new(core.Scratch) }}

// fetch gets the pages that are not cached in one request, into the scratch if that is not nil.
func (r *reader) fetch(partition Partition, refs []ref, scratch *core.Scratch) ([]storedPage, error) {
	stored := make([]storedPage, len(refs))
	var keys []Key
	for i, ref := range refs {
		s := &stored[i]
		if s.cached = r.backend.cache.get(ref.Number); s.cached.count == 0 {
			s.key, s.size = Key{partition, ref.Number}, int(ref.Size)
			keys = append(keys, s.key)
		}
	}
	if len(keys) == 0 {
		return stored, nil
	}
	values, err := r.get(keys, scratch)
	if err != nil {
		return nil, err
	}
	for i, ref := range refs {
		s := &stored[i]
		if s.cached.count > 0 {
			continue
		}
		if s.value, values = values[0], values[1:]; s.value == nil {
			r.missed = true
			return nil, damaged(s.key, "is missing")
		}
		if chunk.Checksum(s.value) != ref.Sum {
			return nil, damaged(s.key, "fails its checksum")
		}
		s.borrowed = scratch.Takes(len(s.value))
	}
	return stored, nil
}

// pages fetches the pages of the refs, and opens them.
func (r *reader) pages(partition Partition, refs []ref, to destination) ([]page, error) {
	landing := to.scratch
	if r.backend.options.compresses(partition) {
		landing = landings.Get().(*core.Scratch).Emptied()
		defer landings.Put(landing)
	}
	stored, err := r.fetch(partition, refs, landing)
	pages := make([]page, len(stored))
	for i := 0; i < len(stored) && err == nil; i++ {
		s := &stored[i]
		if landing != to.scratch && s.borrowed && len(s.value) == s.size {
			s.value, s.borrowed = append(to.scratch.Room(s.size), s.value...), to.scratch.Takes(s.size)
		}
		if pages[i], err = s.open(to.scratch); err == nil && to.cache && s.value != nil {
			r.backend.cache.put(s.key.Number, &pages[i])
		}
	}
	return pages, err
}

func damaged(key Key, how string) error {
	return core.Errorf(core.ErrCorrupt, "record %d of partition %s %s", key.Number, key.Partition, how)
}

func (r *reader) indexes(partition Partition, refs []ref) ([]index, error) {
	pages, err := r.pages(partition, refs, destination{cache: true})
	indexes := make([]index, len(pages))
	for i := range pages {
		if indexes[i] = (index{pages[i]}); pages[i].count < 2 {
			return nil, damaged(Key{partition, refs[i].Number}, "is not an index")
		}
	}
	return indexes, err
}

func (r *reader) index(partition Partition, s *segment) (index, error) {
	indexes, err := r.indexes(partition, []ref{s.Index})
	if err != nil {
		return index{}, err
	}
	return indexes[0], nil
}

// probe is a key that lookup has not found yet.
type probe struct {
	key  string
	hash uint64
	// place is the key's index in the caller's list.
	place int
}

// lookupPages bounds the pages that a lookup holds at once.
const lookupPages = 64

// lookup calls found with the value of each probe's key that the table has.
func (r *reader) lookup(partition Partition, t table, probes []probe, found func(place int, value []byte) error) (err error) {
	if len(t) == 0 {
		return nil
	}
	for i := range probes {
		probes[i].hash = filterHash(probes[i].key)
	}
	// In order, the probes of one page come together.
	if len(probes) > 1 {
		probes = sortedByKey(probes, func(i int32) string { return probes[i].key })
	}
	for i := len(t) - 1; i >= 0 && len(probes) > 0 && err == nil; i-- {
		probes, err = r.lookupInRun(partition, &t[i], probes, found)
	}
	return err
}

// lookupInRun returns the probes that the run does not have, in the memory of the given ones.
func (r *reader) lookupInRun(partition Partition, run *run, probes []probe, found func(int, []byte) error) ([]probe, error) {
	type candidate struct{ probe, page int }
	var candidates []candidate
	var refs []ref
	search := func() error {
		pages, err := r.pages(partition, refs, destination{cache: true})
		for i := 0; i < len(candidates) && err == nil; i++ {
			p, page := &probes[candidates[i].probe], &pages[candidates[i].page]
			if at := page.search(p.key); at < page.count {
				if key, value := page.entry(at); key == p.key {
					err, p.place = found(p.place, value), -1
				}
			}
		}
		candidates, refs = candidates[:0], refs[:0]
		return err
	}
	var current *segment
	var x index
	var err error
	for i := 0; i < len(probes) && err == nil; i++ {
		p := &probes[i]
		if current == nil || p.key > current.Last {
			if current = run.segmentFor(p.key); current == nil {
				continue
			}
			if x, err = r.index(partition, current); err != nil {
				break
			}
		}
		if !x.filter().mayHave(p.hash) {
			continue
		}
		if ref := x.slot(min(x.slotFor(p.key), x.count-1)).ref; len(refs) == 0 || refs[len(refs)-1] != ref {
			if len(refs) == lookupPages {
				err = search()
			}
			refs = append(refs, ref)
		}
		candidates = append(candidates, candidate{i, len(refs) - 1})
	}
	if err == nil && len(refs) > 0 {
		err = search()
	}
	return slices.DeleteFunc(probes, func(p probe) bool { return p.place < 0 }), err
}
