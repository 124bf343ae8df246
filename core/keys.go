package core

import "encoding/binary"

// The namespaces of core's own records. Other packages use a whole word, such as "conflict/".
const (
	outcomeKeys    = "a/" // author, append id: the outcome of an accepted append
	derivedKeys    = "d/" // path, name: see DerivedKey
	pendingKeys    = "h/" // stream: the sum of its pending events
	receiptKeys    = "i/" // append id: what became of a replica's batch
	outboxKeys     = "o/" // sequence: a queued batch
	pendingRunKeys = "p/" // stream, sequence, run: the run's events
	outboxStateKey = "q/"
	tagKeys        = "t/" // position: the random tag of the commit that ended there
	rejectionKeys  = "x/" // author, append id, attempt: why it was rejected
)

// DerivedKey is the key for a record that is computed from the events under a path, where "" is all
// events. An erasure under that path purges it, and so does a reset of the log.
func DerivedKey(path, name string) string { return derivedKeys + path + "\x00" + name }

// KeyNumber encodes a number for use in a key, so that keys sort by it.
func KeyNumber(n uint64) string {
	var encoded [8]byte
	binary.BigEndian.PutUint64(encoded[:], n)
	return string(encoded[:])
}

// Prefixed is the range of the keys that start with prefix, whose last byte must be below 0xff.
func Prefixed(prefix string) Range {
	end := []byte(prefix)
	end[len(end)-1]++
	return Range{prefix, string(end)}
}

// keyAfter is the least key that is greater than key.
func keyAfter(key string) string { return key + "\x00" }

// under moves a range of stream ids into a namespace.
func (r Range) under(namespace string) Range {
	if r.To == "" {
		return Range{namespace + r.From, Prefixed(namespace).To}
	}
	return Range{namespace + r.From, namespace + r.To}
}
