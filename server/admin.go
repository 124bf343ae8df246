package server

import (
	"cmp"
	"context"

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
	var erasures []core.Erasure
	err := jsonl.DecodeStrictly(c.body, &erasures)
	if err == nil {
		err = c.erase(erasures)
	}
	if err != nil {
		return err
	}
	return c.sendNothing()
}

func (c *call) erase(erasures []core.Erasure) error {
	for _, erasure := range erasures {
		if !c.grant.Admin.Covers(erasure.Stream) {
			return forbidden(erasure.Stream, "erase")
		}
	}
	defer c.purger.schedule(true)
	return c.store.Erase(context.WithoutCancel(c.ctx), erasures...)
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
