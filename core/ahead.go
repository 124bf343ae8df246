package core

import "runtime"

// fetchAhead calls fetch on a goroutine of its own until that has no more, one page ahead of take.
// The caller must call stop, and must not take a page after the last.
func fetchAhead[Page any](fetch func() (page Page, more bool)) (take func() Page, stop func()) {
	pages, stopped := make(chan Page), make(chan struct{})
	go func() {
		for more := true; more; {
			var page Page
			page, more = fetch()
			select {
			case pages <- page:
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
