package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/httpapi"
	"github.com/ferrylog/ferrylog/internal/jsonl"
)

func serveInfo(c *call) error {
	state, err := c.store.State(c.ctx)
	if err != nil {
		return err
	}
	return c.sendJSON(httpapi.Info{
		StoreID: state.StoreID, Position: state.Last,
		Subject: c.grant.Subject, Read: c.grant.Read, Write: c.grant.Write, Admin: c.grant.Admin, Expires: c.grant.Expires,
	})
}

func serveVerify(c *call) error {
	if err := c.needAdminOfAll(); err != nil {
		return err
	}
	report, err := c.store.Verify(c.ctx)
	if err != nil {
		c.report = report
		return err
	}
	return c.sendJSON(report)
}

func serveErase(c *call) error {
	if err := c.needAdminOfAny(); err != nil {
		return err
	}
	erasures, err := readErasures(c.body)
	if err != nil {
		return err
	}
	for _, erasure := range erasures {
		if !c.grant.Admin.Covers(erasure.Stream) {
			return forbidden(erasure.Stream, "erase")
		}
	}
	defer c.purger.schedule(true)
	if err := c.store.Erase(context.WithoutCancel(c.ctx), erasures...); err != nil {
		return err
	}
	return c.sendNothing()
}

func readErasures(body io.Reader) (erasures []core.Erasure, err error) {
	decoder := json.NewDecoder(body)
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&erasures); err == nil {
		if _, err = decoder.Token(); errors.Is(err, io.EOF) {
			return erasures, nil
		}
		err = cmp.Or(err, errors.New("more follows the array"))
	}
	if refusal, ok := errors.AsType[*core.Error](err); ok {
		return nil, refusal
	}
	return nil, core.Errorf(core.ErrMalformed, `the body is a JSON array of {"stream","before"} or {"stream","deleted":true}: %v`, err)
}

func serveErasures(c *call) error {
	path := c.query.text("path")
	if err := cmp.Or(c.needAdminOfAny(), core.CheckPath(path)); err != nil {
		return err
	}
	erasures := c.store.Erasures(c.ctx, c.grant.Admin.Intersect(core.Scope{path}))
	return sendLines(c, erasures, func(lines *jsonl.Writer, erasure *core.Erasure) error { return lines.Value(erasure) })
}

func servePurge(c *call) error {
	if err := c.needAdminOfAny(); err != nil {
		return err
	}
	if err := c.purger.purge(); err != nil {
		return err
	}
	return c.sendNothing()
}
