// Package inspector serves the page that looks into a running server. The page holds no data: it
// calls the HTTP API beside it with the token that its user gives.
package inspector

import (
	"embed"
	"io/fs"
	"net/http"
)

//go:embed page
var files embed.FS

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Handler serves the page's files.
func Handler() http.Handler {
	page, _ := fs.Sub(files, "page")
	serveFile := http.FileServerFS(page)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-cache")
		serveFile.ServeHTTP(w, r)
	})
}
