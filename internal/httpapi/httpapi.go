// Package httpapi has what the HTTP server and its clients agree on, apart from events and sync.
package httpapi

import (
	"encoding/hex"
	"time"

	"github.com/ferrylog/ferrylog/core"
)

// Every response has ProtocolHeader, so that a client can tell the server's answer from a proxy's.
const (
	ProtocolHeader = "Ferrylog-Protocol"
	Protocol       = "1"
)

// The media types of bodies.
const (
	TypeJSON  = "application/json"
	TypeLines = "application/x-ndjson"
	TypeChunk = "application/cbor-seq"
)

// Heartbeat is the longest that a subscription stays silent.
const Heartbeat = 15 * time.Second

// Failure is the body of an error. That of an import or a verify also has its report.
type Failure struct {
	*core.Error
	Report any `json:"report,omitempty"`
}

// Control is a line of a response that is no item of it. It has one of Error, End and Notice,
// which comes first in the line.
type Control struct {
	Error *core.Error `json:"error,omitempty"`
	// End is sent last where the client asks for it, since some proxies hide a broken connection.
	End bool `json:"end,omitempty"`
	// Notice follows the events that it is about.
	Notice  core.NoticeKind `json:"notice,omitempty"`
	Erasure *core.Erasure   `json:"erasure,omitempty"`
	Cursor  *core.Cursor    `json:"cursor,omitempty"`
}

// Info describes a server's store, and what the caller may do with it.
type Info struct {
	StoreID string `json:"storeId"`
	// Position is the highest one that the store has handed out.
	Position uint64     `json:"position"`
	Subject  string     `json:"subject"`
	Read     core.Scope `json:"read"`
	Write    core.Scope `json:"write"`
	Admin    core.Scope `json:"admin"`
	Expires  time.Time  `json:"expires,omitzero"`
}

// Appended is core.AppendResult with the names that it has in JSON.
type Appended struct {
	ID        string      `json:"id"`
	Heads     []core.Head `json:"heads"`
	Head      core.Head   `json:"head"`
	Position  uint64      `json:"position"`
	Pending   bool        `json:"pending,omitempty"`
	Duplicate bool        `json:"duplicate,omitempty"`
}

// Stream is core.StreamInfo as JSON.
type Stream struct {
	Stream  string    `json:"stream"`
	Version uint64    `json:"version"`
	Head    core.Head `json:"head"`
	// First is left out unless events were erased.
	First   uint64 `json:"first,omitempty"`
	Pending uint64 `json:"pending,omitempty"`
	Deleted bool   `json:"deleted,omitempty"`
}

// StreamOf gives a stream its JSON form.
func StreamOf(info core.StreamInfo) Stream {
	stream := Stream{Stream: info.Stream, Version: info.Head.Version, Head: info.Head, Pending: info.Pending, Deleted: info.Deleted}
	if info.First > 1 {
		stream.First = info.First
	}
	return stream
}

// Info undoes StreamOf.
func (s Stream) Info() core.StreamInfo {
	return core.StreamInfo{Stream: s.Stream, Head: s.Head, First: max(s.First, 1), Pending: s.Pending, Deleted: s.Deleted}
}

// Routing is the part of an import's route that can be put in a URL or on a command line.
type Routing struct {
	Prefix string
	HexIDs bool
}

// Route is a core.ImportOptions.Route.
func (r Routing) Route(origin []byte) (string, error) {
	if r.HexIDs {
		return r.Prefix + hex.EncodeToString(origin), nil
	}
	return r.Prefix + string(origin), nil
}
