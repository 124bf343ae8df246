package server

import (
	"cmp"
	"slices"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/httpapi"
)

func serveExport(c *call) error {
	options := core.ExportOptions{
		Streams: c.query.values["stream"], From: c.query.number("from"), Path: c.query.text("path"),
		ByStream: c.query.flag("byStream"), Within: c.grant.Read,
	}
	if err := cmp.Or(c.query.err, c.needRead(options.Path, options.Streams...)); err != nil {
		return err
	}
	c.setType(httpapi.TypeChunk)
	return c.store.Export(c.ctx, c, &options)
}

func serveBackup(c *call) error {
	if err := c.needAdminOfAll(); err != nil {
		return err
	}
	c.setType(httpapi.TypeChunk)
	return c.store.Backup(c.ctx, c, nil)
}

func serveImport(c *call) error {
	routing := httpapi.Routing{Prefix: c.query.text("prefix"), HexIDs: c.query.flag("hexIds")}
	options := core.ImportOptions{
		Atomicity: core.Atomicity(c.query.text("atomicity")), SkipPresent: c.query.flag("skipPresent"),
		ApplyErasures: c.query.flag("applyErasures"), Route: c.routeWithinGrant(routing),
	}
	if err := cmp.Or(c.query.err, c.admitImport(&options)); err != nil {
		return err
	}
	if options.Atomicity == core.PerStream {
		c.body.window = min(core.MaxAppend, c.options.MaxBodyMemory/4)
	} else if c.request.ContentLength > core.MaxWholeChunk {
		return core.Errorf(core.ErrTooLarge, "a whole-chunk import takes at most %d MiB; import per stream instead", core.MaxWholeChunk>>20)
	}
	report, err := c.store.Import(c.ctx, c.body, &options)
	if !options.RefuseErasures {
		c.purger.schedule(options.ApplyErasures)
	}
	if err != nil {
		c.report = report
		return err
	}
	return c.sendJSON(report)
}

// admitImport takes as an admin one who is so for all that they may write, since a chunk's streams
// are not known before it is read.
func (c *call) admitImport(options *core.ImportOptions) error {
	targets := c.grant.Write.Intersect(c.grant.Read)
	switch {
	case len(targets) == 0:
		return core.Errorf(core.ErrForbidden, "an import needs credentials that allow you to read and to write")
	case slices.Equal(targets.Intersect(c.grant.Admin), targets):
		return nil
	case c.options.Validate != nil:
		return core.Errorf(core.ErrForbidden, "this server validates what is written, so only an admin may import")
	case options.ApplyErasures:
		return core.Errorf(core.ErrForbidden, "only an admin may apply a chunk's erasures")
	}
	options.Author, options.RefuseErasures = c.grant.Subject, true
	return nil
}

// routeWithinGrant asks for read access too, since an import compares versions and reports them.
func (c *call) routeWithinGrant(routing httpapi.Routing) func([]byte) (string, error) {
	return func(origin []byte) (string, error) {
		target, err := routing.Route(origin)
		if err == nil && (!c.grant.Write.Covers(target) || !c.grant.Read.Covers(target)) {
			return "", forbidden(target, "import into")
		}
		return target, err
	}
}
