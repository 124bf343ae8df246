package core

import (
	"context"
	"errors"
	"fmt"

	"github.com/ferrylog/ferrylog/chunk"
)

// Code says what kind of failure an error is. The same codes appear over HTTP, in the CLI and in
// JavaScript. Test for one with errors.Is(err, core.ErrConflict).
type Code string

func (c Code) Error() string { return string(c) }

// The error codes.
const (
	ErrConflict        Code = "conflict"        // an expectation does not hold
	ErrAborted         Code = "aborted"         // a whole-chunk import landed nothing; see Error.Reason
	ErrMalformed       Code = "malformed"       // the input is not a chunk, or not a valid message
	ErrTruncated       Code = "truncated"       // a chunk ends too early
	ErrCorrupt         Code = "corrupt"         // stored data is damaged
	ErrInvalid         Code = "invalid"         // an argument breaks a rule
	ErrTooLarge        Code = "tooLarge"        // an input is past a limit
	ErrDeleted         Code = "deleted"         // the stream was deleted for good
	ErrQuota           Code = "quota"           // there is no room to store more
	ErrClosed          Code = "closed"          // the store is closed
	ErrOutcomeUnknown  Code = "outcomeUnknown"  // the commit may or may not have landed; repeat it with the same id
	ErrInterrupted     Code = "interrupted"     // an erasure or a reset came between the pages of a read; start it again
	ErrHistoryChanged  Code = "historyChanged"  // a cursor belongs to another history
	ErrStoreReplaced   Code = "storeReplaced"   // the stored data was cleared or swapped while the store was open
	ErrUpgrade         Code = "upgrade"         // the data or the peer needs another version of Ferrylog
	ErrBlocked         Code = "blocked"         // another process or tab holds the store
	ErrUnavailable     Code = "unavailable"     // the storage, the network or a hook failed; try again later
	ErrUnauthenticated Code = "unauthenticated" // the request has no valid credentials
	ErrForbidden       Code = "forbidden"       // the subject lacks the grant
	ErrCanceled        Code = "canceled"        // the caller's context ended
	ErrUnsent          Code = "unsent"          // a replica holds work that its server does not have
	ErrServerLost      Code = "serverLost"      // a restored server no longer has events that it had accepted
	ErrWrongServer     Code = "wrongServer"     // the server holds another store than the one that the replica follows
	ErrWrongUser       Code = "wrongUser"       // the credentials are not those of the replica's user
)

// Error is a failure with its code and details. Fields that do not apply are zero.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Stream  string `json:"stream,omitempty"`
	// Run is the index of the run that an append failed on.
	Run int `json:"run,omitempty"`
	// Expected and Actual are versions: of the head in a conflict, of the block in an import.
	Expected uint64 `json:"expected,omitempty"`
	Actual   uint64 `json:"actual,omitempty"`
	// Reason says why an import was aborted: ImportCorrupt or ImportMismatch.
	Reason ImportOutcome `json:"reason,omitempty"`
	// Offset is the place in a chunk, in bytes.
	Offset int64 `json:"offset,omitempty"`

	cause error
}

// Errorf makes an Error. Like fmt.Errorf, it wraps the operand of a %w verb.
func Errorf(code Code, format string, args ...any) *Error {
	formatted := fmt.Errorf(format, args...)
	return &Error{Code: code, Message: formatted.Error(), cause: errors.Unwrap(formatted)}
}

func (e *Error) Error() string { return string(e.Code) + ": " + e.Message }

// Is matches the error's own code.
func (e *Error) Is(target error) bool { return target == e.Code }

func (e *Error) Unwrap() error { return e.cause }

func (e *Error) in(stream string) *Error {
	e.Stream = stream
	return e
}

var chunkCodes = [...]Code{chunk.Malformed: ErrMalformed, chunk.Truncated: ErrTruncated, chunk.TooLarge: ErrTooLarge}

// AsError gives any non-nil error a code. One that Ferrylog does not know is ErrUnavailable.
func AsError(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	if bad, ok := errors.AsType[*chunk.Error](err); ok {
		converted := Errorf(chunkCodes[bad.Kind], "%w", err)
		converted.Offset = bad.Offset
		return converted
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return Errorf(ErrCanceled, "%w", err)
	}
	return Errorf(ErrUnavailable, "%w", err)
}
