// Package wire has the two messages of the sync protocol. docs/sync-protocol.md specifies them.
package wire

import (
	"io"

	"github.com/fxamacker/cbor/v2"

	"github.com/ferrylog/ferrylog/core"
)

// Version is that of the protocol. It is key 0 of both messages, in every version.
const Version = 1

// MediaType is that of both messages over HTTP.
const MediaType = "application/cbor"

// Limits on a request.
const (
	MaxBatches = 2000
	MaxPaths   = 1000
	// MaxBytes leaves room for the framing of the largest append.
	MaxBytes = 3 * core.MaxAppend
	maxItems = 1 << 20
)

// Request pushes batches, asks what became of appends, and pulls one page, in that order.
type Request struct {
	Version uint64 `cbor:"0,keyasint"`
	// StoreID and Subject are those that the replica is bound to. If either is not the server's,
	// it does nothing but name its own. A request that writes must have both.
	StoreID string `cbor:"1,keyasint,omitempty"`
	Subject string `cbor:"2,keyasint,omitempty"`

	// Scope is the paths that the replica wants, and Held those that Cursor was read with.
	Scope  core.Scope `cbor:"3,keyasint,omitempty"`
	Held   core.Scope `cbor:"4,keyasint,omitempty"`
	Cursor string     `cbor:"5,keyasint,omitempty"`
	// Shown is the cursor of the log that the replica shows. It differs from Cursor during a rebuild.
	Shown string `cbor:"6,keyasint,omitempty"`
	// WaitMillis is how long the server may hold a request that only pulls, while there is nothing new.
	WaitMillis uint64 `cbor:"7,keyasint,omitempty"`

	Batches []Batch `cbor:"8,keyasint,omitempty"`
	// Events is a chunk with the events of all batches, in order.
	Events []byte         `cbor:"9,keyasint,omitempty"`
	Ask    []Question     `cbor:"10,keyasint,omitempty"`
	Erase  []core.Erasure `cbor:"11,keyasint,omitempty"`
}

// Batch is a core.Batch without its events and its local parts.
type Batch struct {
	_       struct{} `cbor:",toarray"`
	ID      string
	Attempt uint64
	Shape   []core.RunShape
}

// Question asks whether an append was accepted. One of the subject's own has only an ID. Another's
// needs its Author and a Stream that it wrote to, which the subject may read.
type Question struct {
	_      struct{} `cbor:",toarray"`
	ID     string
	Author string
	Stream string
}

// Answer is to the Question with the same index.
type Answer struct {
	_     struct{} `cbor:",toarray"`
	State AnswerState
	// Position and Digest are given for the subject's own appends.
	Position, Digest uint64
}

// AnswerState says what a server knows of an append.
type AnswerState uint8

// The states of an Answer.
const (
	NotAccepted AnswerState = iota
	Accepted
	// Withheld says that the subject may not know.
	Withheld
)

// Rejection is the last word on one attempt of the batch with this index.
type Rejection struct {
	_      struct{} `cbor:",toarray"`
	Batch  int
	Reason *core.Error
}

// Response answers a Request. Its Answers, Cursor and Page are of one moment.
type Response struct {
	Version uint64 `cbor:"0,keyasint"`
	StoreID string `cbor:"1,keyasint"`
	Subject string `cbor:"2,keyasint"`

	// Scope is what the subject may read of the paths that it wants.
	Scope core.Scope `cbor:"3,keyasint,omitempty"`
	// Restart says that Page starts from the beginning, because the scope or the history changed.
	Restart bool   `cbor:"4,keyasint,omitempty"`
	Cursor  string `cbor:"5,keyasint,omitempty"`
	// ShownLost says that Request.Shown is not of the server's history.
	ShownLost bool `cbor:"6,keyasint,omitempty"`

	Rejections []Rejection `cbor:"8,keyasint,omitempty"`
	// Page is a chunk, or empty.
	Page    Borrowed `cbor:"9,keyasint,omitempty"`
	Answers []Answer `cbor:"10,keyasint,omitempty"`
}

// Borrowed is bytes that are decoded without a copy: they stay in their message, which nothing changes.
type Borrowed []byte

// UnmarshalBinary keeps the data.
func (b *Borrowed) UnmarshalBinary(data []byte) error {
	*b = data
	return nil
}

// Encode writes a Request or a Response.
func Encode(message any) []byte {
	encoded, err := cbor.Marshal(message)
	if err != nil {
		panic(err) // all of their types have an encoding
	}
	return encoded
}

// Write is Encode without a copy of the message.
func Write(out io.Writer, message any) error { return cbor.NewEncoder(out).Encode(message) }

var decoding, _ = cbor.DecOptions{MaxArrayElements: maxItems, DupMapKey: cbor.DupMapKeyEnforcedAPF}.DecMode()

// Decode reads a Request or a Response. One of another version is core.ErrUpgrade.
func Decode(encoded []byte, message any) error {
	var versioned struct {
		Version uint64 `cbor:"0,keyasint"`
	}
	err := decoding.Unmarshal(encoded, &versioned)
	if err == nil && versioned.Version != Version {
		return core.Errorf(core.ErrUpgrade, "the sync protocol's versions differ (%d here, %d in the message): upgrade the older side",
			Version, versioned.Version)
	}
	if err == nil {
		err = decoding.Unmarshal(encoded, message)
	}
	if err != nil {
		return core.Errorf(core.ErrMalformed, "this is not a sync message: %w", err)
	}
	return nil
}
