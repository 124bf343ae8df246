package core

import "runtime"

// fetchAhead calls fetch on a goroutine of its own until that has no more, one page ahead of take.
// The caller must call stop, and must not take a page after the last. By taking a page it gives up
// the one before, which fetch gets for its memory.
func fetchAhead[Page any](fetch func(spent Page) (page Page, more bool)) (take func() Page, stop func()) {
	pages, stopped := make(chan Page), make(chan struct{})
	go func() {
		var spent, inUse Page
		for more := true; more; {
			var page Page
			page, more = fetch(spent)
			select {
			case pages <- page:
				spent, inUse = inUse, page
			case <-stopped:
				return
			}
		}
	}()
	return func() Page {
		page := <-pages
		if runtime.GOMAXPROCS(0) == 1 {
			// As in a browser, the next request would otherwise not be sent until the caller waits.
			runtime.Gosched()
		}
		return page
	}, func() { close(stopped) }
}
