package app_test

import (
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"math/big"
	"testing"
	"time"

	"github.com/ferrylog/ferrylog/app"
	"github.com/ferrylog/ferrylog/core"
)

var oldAdded = core.NewEvent{Type: "Added", Payload: []byte(`"old"`)}

func TestUpcastersApplyToReadsProjectionsAndBatches(t *testing.T) {
	store := open(t)
	must(store.Append(ctx, "a", []core.NewEvent{oldAdded}, nil))
	add(store, "a", "new")
	var read []listEvent
	for event, err := range listEvents.Read(store.ReadStream(ctx, "a", nil)) {
		equal(t, must(event, err).SchemaVersion, 2)
		read = append(read, event.Data)
	}
	equal(t, read, []listEvent{added{"old"}, added{"new"}})
	equal(t, must(must(app.Project(store, listFold(nil), app.Source{})).Get(ctx)), list{"old": 1, "new": 1})
	parked := must(listEvents.DecodeRuns([]core.Run{{Stream: "a", Events: []core.NewEvent{oldAdded}}}))
	equal[listEvent](t, parked[0].Data, added{"old"})
}

func TestBadEventsAreRefused(t *testing.T) {
	failsWith(t, errorOf(listEvents.Encode(&added{})), core.ErrInvalid)
	failsWith(t, errorOf(listEvents.Encode(added{"\xff"})), core.ErrInvalid)
	must(listEvents.Encode(added{`\ufffd` + "\ufffd"}))
	failsWith(t, errorOf(listEvents.Decode(core.Event{Type: "Added", SchemaVersion: 2, Payload: []byte("[")})), core.ErrMalformed)
}

func declares[T any]() (accepted bool) {
	defer func() { accepted = recover() == nil }()
	app.Declare[T](app.Type[T]("Only"))
	return true
}

func TestAnEventTypeWithAFieldThatJSONWouldDropIsRefused(t *testing.T) {
	equal(t, declares[struct{ sku string }](), false)
	equal(t, declares[struct{ Lines []struct{ count int } }](), false)
	equal(t, declares[struct{ Totals map[string]big.Int }](), false)
	equal(t, declares[struct {
		_      struct{}
		At     time.Time
		Extra  map[string]any       `json:",omitempty"`
		Cached struct{ hidden int } `json:"-"`
	}](), true)
}

func TestRawJSONMayHoldAnEscapedReplacementCharacter(t *testing.T) {
	type raw struct{ Value json.RawMessage }
	equal(t, string(must(app.Declare[raw](app.Type[raw]("Raw")).Encode(raw{[]byte(`"\ufffd"`)}))[0].Payload), `{"Value":"\ufffd"}`)
}

func TestAJSONFormOnAPointerIsUsed(t *testing.T) {
	type amount struct{ Cents big.Int }
	store, paid := open(t), app.Declare[amount](app.Type[amount]("Paid"))
	must(paid.Append(ctx, store, "a", core.Any, amount{*big.NewInt(7)}))
	last := must(app.Project(store, app.Fold[amount, amount]{Name: "last", Events: paid, Cases: []app.Case[amount]{
		app.On(func(_ amount, e app.Event[amount]) amount { return e.Data }),
	}}, app.Source{}))
	state := must(last.Get(ctx))
	equal(t, state.Cents.Int64(), 7)
	check(projectInto[map[string][]amount](store))
	failsWith(t, projectInto[map[string]amount](store), core.ErrInvalid)
}

func TestFoldNeedsOneCaseForEachType(t *testing.T) {
	whole := listFold(nil).Cases
	for name, cases := range map[string][]app.Case[list]{
		"missing":    whole[:1],
		"twice":      {whole[0], whole[1], app.Ignore[list, added]()},
		"undeclared": {whole[0], whole[1], app.Ignore[list, int]()},
	} {
		t.Run(name, func(t *testing.T) {
			fold := listFold(nil)
			fold.Cases = cases
			failsWith(t, errorOf(app.Project(open(t), fold, app.Source{})), core.ErrInvalid)
		})
	}
}

// streamed has a JSON form through the methods that encoding/json/v2 prefers.
type streamed struct{ text string }

func (s *streamed) MarshalJSONTo(out *jsontext.Encoder) error {
	return jsonv2.MarshalEncode(out, s.text)
}

func (s *streamed) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	return jsonv2.UnmarshalDecode(in, &s.text)
}

func TestAStreamedJSONFormCountsAsTheTypesOwn(t *testing.T) {
	events := app.Declare[streamed](app.Type[streamed]("Said"))
	equal(t, string(must(events.Encode(streamed{"hello"}))[0].Payload), `"hello"`)
	check(projectInto[[]streamed](open(t)))
	failsWith(t, projectInto[map[string]streamed](open(t)), core.ErrInvalid)
}

func projectInto[S any](store *core.Store) error {
	return errorOf(app.Project(store, app.Fold[any, S]{Name: "state", Events: app.Declare[any]()}, app.Source{}))
}

func TestStateThatJSONWouldChangeIsRefused(t *testing.T) {
	type tree struct {
		At       time.Time
		Children []*tree
	}
	store := open(t)
	check(projectInto[tree](store))
	failsWith(t, projectInto[[]struct{ hidden int }](store), core.ErrInvalid)
	failsWith(t, projectInto[map[string]any](store), core.ErrInvalid)
	failsWith(t, projectInto[struct {
		Skipped int `json:"-"`
	}](store), core.ErrInvalid)
	failsWith(t, projectInto[struct {
		Items list `json:",omitempty"`
	}](store), core.ErrInvalid)
}
