package main

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/server"
)

var (
	board    = core.Scope{"cards", "imported"}
	archive  = core.Scope{"archive"}
	readings = core.Scope{"readings"}
)

var grants = map[string]server.Grant{
	"laptop":  {Subject: "laptop", Read: board, Write: board},
	"phone":   {Subject: "phone", Read: board, Write: board},
	"archive": {Subject: "archive", Read: archive, Write: archive, Admin: archive},
	"guest":   {Subject: "guest", Read: readings},
}

func newEventServer(store *core.Store) (*server.Handler, error) {
	// Pages are smaller than by default, so that the progress bar has more steps.
	return server.New(store, authorize, &server.Options{Validate: validate, SyncPageBytes: 512 << 10})
}

// authorize takes a user's name as their token, which only a demo on loopback can afford.
// A real app checks a session or a signed token here.
func authorize(r *http.Request) (server.Grant, error) {
	grant, known := grants[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]
	if !known {
		return grant, core.ErrUnauthenticated
	}
	return grant, nil
}

// validate keeps a chunk from another app off the board: one event that the page does not know
// would stop the projection on every device.
func validate(_ context.Context, _ server.Grant, runs []core.Run) error {
	for _, run := range runs {
		for _, event := range run.Events {
			if (core.Scope{"cards"}).Covers(run.Stream) && !isCardEvent(event) {
				return core.Errorf(core.ErrInvalid, "this %q is not an event of a card", event.Type)
			}
		}
	}
	return nil
}

func isCardEvent(event core.NewEvent) bool {
	var data map[string]string
	if event.SchemaVersion > 1 || len(event.Payload) > 0 && json.Unmarshal(event.Payload, &data) != nil {
		return false
	}
	switch event.Type {
	case "CardAdded", "CardRenamed":
		return data["title"] != ""
	case "CardMoved":
		return slices.Contains([]string{"To do", "Doing", "Done"}, data["to"])
	}
	return event.Type == "CardDeleted" || event.Type == "CardRestored"
}
