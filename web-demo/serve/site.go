package main

import (
	"io/fs"
	"net/http"
	"net/url"
)

const contentSecurityPolicy = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; worker-src 'self'; " +
	"connect-src 'self'; style-src 'self'; img-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// newSite serves the page, and the event server under /events. That server itself keeps other
// origins from reading and writing.
func newSite(page fs.FS, events http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/events/", http.StripPrefix("/events", events))
	mux.Handle("/", http.FileServerFS(page))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A site that points its own name at 127.0.0.1 (DNS rebinding) is the same origin to the
		// browser, and only the Host header gives it away.
		if host := (&url.URL{Host: r.Host}).Hostname(); host != "127.0.0.1" && host != "localhost" {
			http.Error(w, "The demo answers only at 127.0.0.1 and localhost.", http.StatusForbidden)
			return
		}
		header := w.Header()
		header.Set("Content-Security-Policy", contentSecurityPolicy)
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-cache")
		mux.ServeHTTP(w, r)
	})
}
