package server

import (
	"net/http"
	"strings"

	"github.com/ferrylog/ferrylog/core"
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
	"/v1/info": {method: http.MethodGet, serve: serveInfo},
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
