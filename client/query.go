package client

import (
	"net/url"
	"strconv"

	"github.com/ferrylog/ferrylog/core"
)

// query builds a request's parameters, and leaves out those that are zero.
type query url.Values

func (q query) text(name, value string) query {
	if value != "" {
		q[name] = []string{value}
	}
	return q
}

func (q query) list(name string, values []string) query {
	q[name] = values
	return q
}

func (q query) number(name string, value uint64) query {
	if value != 0 {
		q.text(name, strconv.FormatUint(value, 10))
	}
	return q
}

func (q query) limit(limit int) query {
	if limit != 0 {
		q.text("limit", strconv.Itoa(limit))
	}
	return q
}

func (q query) flag(name string, set bool) query {
	if set {
		q.text(name, "true")
	}
	return q
}

func (q query) filter(filter core.Filter) query {
	return q.text("stream", filter.Stream).text("path", filter.Path).list("type", filter.Types)
}

func (q query) values() url.Values { return url.Values(q) }

func orZero[T any](options *T) (value T) {
	if options != nil {
		value = *options
	}
	return value
}

// refuseWithin keeps a caller's restriction from being dropped in silence.
func refuseWithin(within core.Scope) error {
	if within != nil {
		return core.Errorf(core.ErrInvalid, "a client cannot set Within; the server sets it from the grant")
	}
	return nil
}
