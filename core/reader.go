package core

import (
	"context"
	"iter"
)

// eventReader goes through a reading event by event. Once that proves long, it fetches a page ahead.
type eventReader struct {
	store *Store
	// The rows in hand come before those that are left of readPage.
	inHand []Row
	readPage
	opener  opener
	limited bool
	// raw says that the caller passes events on: it wants more than the first page, and keeps none.
	raw bool
	// take and stop are those of fetchAhead, once that has begun.
	take func() readPage
	stop func()
}

// readPage is some rows, and where their read stands after them.
type readPage struct {
	fetched
	next reading
	err  error
}

func (p *readPage) more() bool { return p.err == nil && !p.next.done }

func (s *Store) newReader(start reading, err error) eventReader {
	if start.limit < 0 {
		err = Errorf(ErrInvalid, "the limit is negative")
	}
	start.window.Bytes = firstPageBytes
	if start.limit > 0 && len(start.types) == 0 {
		start.window.Bytes = min(start.limit, firstPageBytes/256) * 256
	}
	return eventReader{store: s, next: start, err: err, limited: start.limit > 0}
}

func (r eventReader) events(ctx context.Context) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		r := r
		var raw RawEvent
		var copies copier
		var event Event
		defer r.close()
		for r.advance(ctx, &raw) {
			if copies.fill(&event, &raw, len(r.inHand)); !yield(event, nil) {
				return
			}
		}
		if r.err != nil {
			yield(Event{}, r.err)
		}
	}
}

func (r eventReader) rawEvents(ctx context.Context) iter.Seq2[*RawEvent, error] {
	r.raw = true
	return func(yield func(*RawEvent, error) bool) {
		r := r
		var raw RawEvent
		defer r.close()
		for r.advance(ctx, &raw) {
			if !yield(&raw, nil) {
				return
			}
		}
		if r.err != nil {
			yield(nil, r.err)
		}
	}
}

// advance fills event with the next one. At the end, or after an error in r.err, it returns false.
func (r *eventReader) advance(ctx context.Context, event *RawEvent) bool {
	for !r.limited || r.next.limit > 0 {
		for len(r.inHand) == 0 {
			if !r.takeRows(ctx) {
				return false
			}
		}
		picked, err := event.take(&r.inHand[0], r.next.types)
		if r.inHand = r.inHand[1:]; err != nil {
			r.err = err
			break
		}
		if picked {
			r.next.limit = max(r.next.limit-1, 0)
			return true
		}
	}
	return false
}

// takeRows may leave no rows in hand, and says whether the read goes on.
func (r *eventReader) takeRows(ctx context.Context) bool {
	if r.empty() && r.more() {
		r.turnPage(ctx)
	}
	if r.empty() {
		return r.more()
	}
	r.inHand, r.err = r.opener.take(&r.fetched)
	return r.err == nil
}

func (r *eventReader) turnPage(ctx context.Context) {
	if r.take != nil {
		r.readPage = r.take()
		return
	}
	r.readPage = r.store.nextPage(ctx, r.next, readPage{})
	if r.more() && !r.limited && (r.raw || r.next.window.Bytes == pageBytes) {
		store, page, reuse := r.store, r.readPage, r.raw || copyNames
		if reuse {
			r.opener.scratch = new(Scratch)
		}
		r.take, r.stop = fetchAhead(func(spent readPage) (readPage, bool) {
			if reuse {
				spent.scratch = spent.scratch.Emptied()
			}
			page = store.nextPage(ctx, page.next, spent)
			return page, page.more()
		})
	}
}

func (r *eventReader) close() {
	if r.stop != nil {
		r.stop()
	}
}

// nextPage reads into the memory of a spent page.
func (s *Store) nextPage(ctx context.Context, from reading, spent readPage) (page readPage) {
	from.window.Spare, from.window.Scratch = spent.rows, spent.scratch
	page.fetched, page.err = viewOf(ctx, s, func(v *View) (fetched, error) {
		page.next = from
		return page.next.page(v)
	})
	if page.scratch = spent.scratch; page.err != nil {
		page.fetched = fetched{}
	}
	return page
}
