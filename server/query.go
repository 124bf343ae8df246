package server

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrylog/ferrylog/core"
)

// query reads a request's parameters, and keeps the first error for the route to check.
type query struct {
	values url.Values
	err    error
}

func parseQuery(raw, known string) (query, error) {
	values, err := url.ParseQuery(raw)
	if err != nil {
		return query{}, core.Errorf(core.ErrInvalid, "the query cannot be read: %v", err)
	}
	for name := range values {
		if !slices.Contains(strings.Fields(known), name) {
			return query{}, core.Errorf(core.ErrInvalid, "unknown parameter %q; this route takes: %s", name, cmp.Or(known, "none"))
		}
	}
	return query{values: values}, nil
}

func (q *query) note(err error) {
	if q.err == nil {
		q.err = err
	}
}

func (q *query) text(name string) string {
	if len(q.values[name]) > 1 {
		q.note(core.Errorf(core.ErrInvalid, "the parameter %q is given more than once", name))
	}
	return q.values.Get(name)
}

func (q *query) number(name string) uint64 {
	text := cmp.Or(q.text(name), "0")
	number, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		q.note(core.Errorf(core.ErrInvalid, "the parameter %q is a whole number, not %q", name, text))
	}
	return number
}

func (q *query) limit() int { return int(min(q.number("limit"), 1<<(strconv.IntSize-1)-1)) }

// flag is true for "name=true", and for the name alone.
func (q *query) flag(name string) bool {
	text := q.text(name)
	if text != "" && text != "true" && text != "false" {
		q.note(core.Errorf(core.ErrInvalid, "the parameter %q is true or false, not %q", name, text))
	}
	return q.values.Has(name) && text != "false"
}
