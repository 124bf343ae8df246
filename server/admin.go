package server

import (
	"github.com/ferrylog/ferrylog/internal/httpapi"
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
