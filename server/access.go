package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"time"

	"github.com/ferrylog/ferrylog/core"
)

// Grant says who made a request, and which paths they may use. An empty scope allows nothing, and
// core.Scope{""} every stream. No scope implies another.
type Grant struct {
	// Subject is stamped on events as their author. It must not be empty.
	Subject string
	// Read is also needed for expectations, and Read with Write for imports.
	Read, Write core.Scope
	// Admin is for erasing. Backup and verify need it for every stream.
	Admin core.Scope
	// Expires, if set, also ends the subscriptions and other long requests that are running then.
	Expires time.Time
}

// Authorizer gives a request its Grant, and must not read the body. It denies with an error that is
// core.ErrUnauthenticated or core.ErrForbidden, and the client gets the message of a *core.Error.
// Any other error, or a panic, is logged and answered with core.ErrUnavailable.
type Authorizer func(*http.Request) (Grant, error)

// Validator checks the runs of one append, and must not change them. It rejects them for good with
// an error that is core.ErrInvalid or core.ErrForbidden, and the client gets the message of a
// *core.Error. Any other error, or a panic, is logged and answered with core.ErrUnavailable.
// It runs outside the append's transaction, and may see the same runs again.
type Validator func(ctx context.Context, grant Grant, runs []core.Run) error

// callHook runs the app's code, and tells its verdict, which has one of the codes, from its failure.
func callHook(name string, hook func() error, codes ...core.Code) (verdict *core.Error, failure error) {
	defer func() {
		if cause := recover(); cause != nil {
			failure = core.Errorf(core.ErrUnavailable, "the %s panicked: %v\n%s", name, cause, debug.Stack())
		}
	}()
	err := hook()
	if err == nil {
		return nil, nil
	}
	for _, code := range codes {
		if worded, ok := errors.AsType[*core.Error](err); ok && worded.Code == code {
			return worded, nil
		}
		if errors.Is(err, code) {
			return core.Errorf(code, "the server's %s refused the request", name), nil
		}
	}
	return nil, core.Errorf(core.ErrUnavailable, "the %s failed: %s", name, err.Error())
}

func (c *call) signIn() error {
	var grant Grant
	denial, err := callHook("authoriser", func() (err error) {
		if grant, err = c.authorize(c.request); err != nil {
			return err
		}
		return grant.check()
	}, core.ErrUnauthenticated, core.ErrForbidden)
	switch {
	case err != nil:
		return err
	case denial != nil:
		return denial
	case !grant.Expires.IsZero() && !time.Now().Before(grant.Expires):
		return errExpired
	}
	c.grant = Grant{grant.Subject, grant.Read.Normal(), grant.Write.Normal(), grant.Admin.Normal(), grant.Expires}
	return nil
}

func (g *Grant) check() error {
	// Without an author, core would keep the one that an imported event claims.
	if g.Subject == "" {
		return errors.New("its grant has no subject")
	}
	if err := errors.Join(g.Read.Check(), g.Write.Check(), g.Admin.Check()); err != nil {
		return fmt.Errorf("its grant has a bad path: %w", err)
	}
	return nil
}

func forbidden(stream, action string) *core.Error {
	err := core.Errorf(core.ErrForbidden, "the credentials do not allow you to %s %q", action, stream)
	err.Stream = stream
	return err
}

func forbiddenRun(run int, stream, action string) *core.Error {
	err := forbidden(stream, action)
	err.Run = run
	return err
}

// checkRuns holds a batch against the grant and the validator, without a look at the store.
// A rejection is the last word on the batch, and a failure is none.
func (c *call) checkRuns(runs []core.Run) (rejection *core.Error, failure error) {
	for i, run := range runs {
		if len(run.Events) > 0 && !c.grant.Write.Covers(run.Stream) {
			return forbiddenRun(i, run.Stream, "write"), nil
		}
		if (len(run.Events) == 0 || run.Expected != core.Any) && !c.grant.Read.Covers(run.Stream) {
			return forbiddenRun(i, run.Stream, "read, and so to have an expectation of,"), nil
		}
	}
	if c.options.Validate == nil {
		return nil, nil
	}
	return callHook("validator", func() error { return c.options.Validate(c.ctx, c.grant, runs) }, core.ErrInvalid, core.ErrForbidden)
}

// needRead refuses a request that could only get an empty answer, which would pass for the truth.
// It looks at the grant alone.
func (c *call) needRead(path string, streams ...string) error {
	for _, stream := range streams {
		if !c.grant.Read.Covers(stream) {
			return forbidden(stream, "read")
		}
	}
	if err := core.CheckPath(path); err != nil {
		return err
	}
	if len(c.grant.Read.Intersect(core.Scope{path})) == 0 {
		return core.Errorf(core.ErrForbidden, "the credentials do not allow you to read anything under the path %q", path)
	}
	return nil
}

func (c *call) needAdminOfAll() error {
	if !c.grant.Admin.Covers("") {
		return core.Errorf(core.ErrForbidden, "%s needs an admin of all streams", c.served.Route)
	}
	return nil
}

func (c *call) needAdminOfAny() error {
	if len(c.grant.Admin) == 0 {
		return core.Errorf(core.ErrForbidden, "%s needs an admin", c.served.Route)
	}
	return nil
}
