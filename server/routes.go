package server

import (
	"math"
	"net/http"
	"strings"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/wire"
)

// route is one path of the API. Its serve runs once the request is authorised and within the limits.
type route struct {
	method string
	serve  func(*call) error
	// query names the parameters that it takes, apart by spaces. Any other is refused.
	query string
	// maxBody bounds the request's body, in bytes.
	maxBody int64
	// waits says that it may wait for events, and so counts as a subscription.
	waits bool
}

var routes = map[string]route{
	"/v1/info":      {method: http.MethodGet, serve: serveInfo},
	"/v1/append":    {method: http.MethodPost, serve: serveAppend, query: "id", maxBody: maxAppendBody},
	"/v1/read":      {method: http.MethodGet, serve: serveRead, query: "stream from backward limit end"},
	"/v1/head":      {method: http.MethodGet, serve: serveHead, query: "stream"},
	"/v1/all":       {method: http.MethodGet, serve: serveAll, query: "stream path type after before backward limit end"},
	"/v1/streams":   {method: http.MethodGet, serve: serveStreams, query: "path after limit end"},
	"/v1/subscribe": {method: http.MethodGet, serve: serveSubscribe, query: "stream path type after fromNow", waits: true},
	"/v1/export":    {method: http.MethodGet, serve: serveExport, query: "stream from path byStream"},
	"/v1/import":    {method: http.MethodPost, serve: serveImport, query: "atomicity skipPresent applyErasures prefix hexIds", maxBody: math.MaxInt64},
	"/v1/erase":     {method: http.MethodPost, serve: serveErase, maxBody: core.MaxAppend},
	"/v1/erasures":  {method: http.MethodGet, serve: serveErasures, query: "path end"},
	"/v1/purge":     {method: http.MethodPost, serve: servePurge},
	"/v1/verify":    {method: http.MethodGet, serve: serveVerify},
	"/v1/backup":    {method: http.MethodGet, serve: serveBackup},
	"/v1/sync":      {method: http.MethodPost, serve: serveSync, maxBody: wire.MaxBytes, waits: true},
}

func findRoute(r *http.Request) (path string, found route, err error) {
	// http.StripPrefix takes the slash too, if the prefix ends in one.
	path = "/" + strings.TrimPrefix(r.URL.Path, "/")
	found, known := routes[path]
	if !known {
		return "", found, refuse(http.StatusNotFound, core.ErrInvalid, "there is no route %q", path)
	}
	if r.Method != found.method {
		err = refuse(http.StatusMethodNotAllowed, core.ErrInvalid, "%s takes %s", path, found.method)
	}
	return path, found, err
}
