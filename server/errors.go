package server

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/ferrylog/ferrylog/core"
)

// refusal marks an error that the handler made for the client to read, and gives it a status.
type refusal struct {
	status  int
	message string
}

func (r *refusal) Error() string { return r.message }

func refuse(status int, code core.Code, format string, args ...any) *core.Error {
	return core.Errorf(code, "%w", &refusal{status, fmt.Sprintf(format, args...)})
}

// clientFaults are the codes whose messages are about the request, and so may be sent.
var clientFaults = map[core.Code]int{
	core.ErrInvalid:         http.StatusBadRequest,
	core.ErrMalformed:       http.StatusBadRequest,
	core.ErrTruncated:       http.StatusBadRequest,
	core.ErrUpgrade:         http.StatusBadRequest,
	core.ErrUnauthenticated: http.StatusUnauthorized,
	core.ErrForbidden:       http.StatusForbidden,
	core.ErrConflict:        http.StatusConflict,
	core.ErrAborted:         http.StatusConflict,
	core.ErrInterrupted:     http.StatusConflict,
	core.ErrHistoryChanged:  http.StatusConflict,
	core.ErrWrongServer:     http.StatusConflict,
	core.ErrWrongUser:       http.StatusConflict,
	core.ErrDeleted:         http.StatusGone,
	core.ErrTooLarge:        http.StatusRequestEntityTooLarge,
}

// statusClientGone is what proxies log for a request that its client gave up.
const statusClientGone = 499

// publicError gives the form of an error that the subject may see, and logs what it holds back.
func (c *call) publicError(err error) (*core.Error, int) {
	failure := core.AsError(err)
	if own, ok := errors.AsType[*refusal](err); ok {
		return failure, own.status
	}
	if clientFaults[failure.Code] != 0 {
		failure = c.redact(failure)
		return failure, clientFaults[failure.Code]
	}
	if failure.Code == core.ErrCanceled && c.request.Context().Err() != nil {
		return core.Errorf(core.ErrCanceled, "the client has gone"), statusClientGone
	}
	c.options.Logger.Error("ferrylog: request failed", "route", c.served.Route, "subject", c.grant.Subject, "error", err.Error())
	switch failure.Code {
	case core.ErrCorrupt:
		public := core.Errorf(core.ErrCorrupt, "stored data is damaged; the server's log has the place")
		if c.grant.Read.Covers(failure.Stream) {
			public.Stream = failure.Stream
		}
		return public, http.StatusInternalServerError
	case core.ErrQuota:
		return core.Errorf(core.ErrQuota, "the server has no room to store more"), http.StatusInsufficientStorage
	case core.ErrOutcomeUnknown:
		return core.Errorf(core.ErrOutcomeUnknown, "the write may or may not have landed; repeat it with the same id"), http.StatusServiceUnavailable
	default:
		return core.Errorf(core.ErrUnavailable, "the server failed; its log has the cause"), http.StatusServiceUnavailable
	}
}

// redact takes out of a rejection what it says about a stream that the subject may not read.
func (c *call) redact(rejection *core.Error) *core.Error {
	telling := rejection.Code == core.ErrConflict || rejection.Code == core.ErrDeleted || rejection.Code == core.ErrAborted
	if !telling || c.grant.Read.Covers(rejection.Stream) {
		return rejection
	}
	return forbiddenRun(rejection.Run, rejection.Stream, "write")
}
