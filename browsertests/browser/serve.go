package browser

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
)

// Site is what Serve serves. Unless it has something at "/", that is an empty page.
type Site struct {
	// Dirs maps a URL prefix that ends in a slash, such as "/dist/", to a directory.
	Dirs map[string]string
	// Handlers maps http.ServeMux patterns to their handlers.
	Handlers map[string]http.Handler
}

// Serve serves the site on a free loopback port. Each server is an origin with storage of its own.
func Serve(site Site) *httptest.Server {
	mux := http.NewServeMux()
	for prefix, dir := range site.Dirs {
		mux.Handle(prefix, http.StripPrefix(strings.TrimSuffix(prefix, "/"), http.FileServer(http.Dir(dir))))
	}
	for pattern, handler := range site.Handlers {
		mux.Handle(pattern, handler)
	}
	if site.Dirs["/"] == "" && site.Handlers["/"] == nil && site.Handlers["/{$}"] == nil {
		mux.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, `<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,"><title>Ferrylog</title>`)
		})
	}
	return httptest.NewServer(mux)
}
