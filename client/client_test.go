package client_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/ferrylog/ferrylog/client"
	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/memstore"
	"github.com/ferrylog/ferrylog/server"
)

type fixture struct {
	*client.Client
	store *core.Store
	web   *httptest.Server
}

// proxy stands between the client and the handler, and is told the request's number, from 1.
type proxy func(number int, handler http.Handler, w http.ResponseWriter, r *http.Request)

func start(t *testing.T, between proxy) fixture {
	store := memstore.Open()
	handler, err := server.New(store, func(r *http.Request) (server.Grant, error) {
		grant := server.Grant{Subject: "ann", Read: core.Scope{""}, Write: core.Scope{""}, Admin: core.Scope{""}}
		switch r.Header.Get("Authorization") {
		case "Bearer brief":
			grant.Expires = time.Now().Add(time.Second)
		case "":
			return grant, core.ErrUnauthenticated
		}
		return grant, nil
	}, nil)
	must(t, err)
	var requests atomic.Int32
	web := httptest.NewServer(http.StripPrefix("/api", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if between == nil {
			handler.ServeHTTP(w, r)
		} else {
			between(int(requests.Add(1)), handler, w, r)
		}
	})))
	c, err := client.New(web.URL+"/api/", &client.Options{Token: "good", Attempts: 2})
	must(t, err)
	t.Cleanup(func() {
		must(t, errors.Join(c.Close(), handler.Close(), store.Close()))
		web.Close()
	})
	return fixture{c, store, web}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectCode(t *testing.T, err error, code core.Code) {
	t.Helper()
	if failure, ok := errors.AsType[*core.Error](err); !ok || failure.Code != code {
		t.Fatalf("got %v, want %s", err, code)
	}
}

func collect[T any](items iter.Seq2[T, error]) (all []T, _ error) {
	for item, err := range items {
		if err != nil {
			return all, err
		}
		all = append(all, item)
	}
	return all, nil
}

// agree checks that two calls gave the same, and that it was not nothing.
func agree[T any](t *testing.T, got T, gotErr error) func(T, error) {
	return func(want T, wantErr error) {
		t.Helper()
		if must(t, errors.Join(gotErr, wantErr)); !reflect.DeepEqual(got, want) || reflect.ValueOf(want).IsZero() {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
	}
}

func agreeAll[T any](t *testing.T, got, want iter.Seq2[T, error]) {
	t.Helper()
	all, err := collect(got)
	agree(t, all, err)(collect(want))
}

var events = []core.NewEvent{
	{Type: "A", Payload: []byte(`{"n":12345678901234567890}`), Metadata: []byte{0xff}},
	{Type: "B", SchemaVersion: 3, Payload: []byte("{\n}"), Time: time.UnixMilli(5)},
	{Type: "A"},
}

func TestItAnswersAsTheStoreDoes(t *testing.T) {
	f, ctx := start(t, nil), t.Context()
	const odd = "a/?&=# +%/é"
	runs := []core.Run{{Stream: odd, Events: events}, {Stream: odd, Expected: core.AtVersion(3), Events: events}, {Stream: "b", Events: events}, {Stream: "c", Events: events}}
	_, err := f.AppendMany(ctx, runs, &core.AppendOptions{ID: "one"})
	must(t, errors.Join(err, f.TruncateStream(ctx, odd, 2), f.DeleteStream(ctx, "c"), f.Purge(ctx)))
	again, err := f.AppendMany(ctx, runs, &core.AppendOptions{ID: "one"})
	agree(t, again, err)(f.store.AppendMany(ctx, runs, &core.AppendOptions{ID: "one", Author: "ann"}))

	for _, o := range []*core.ReadOptions{nil, {From: 4}, {From: 5, Backward: true, Limit: 2}} {
		agreeAll(t, f.ReadStream(ctx, odd, o), f.store.ReadStream(ctx, odd, o))
	}
	for _, o := range []*core.ReadAllOptions{nil, {After: 3, Before: 8}, {Backward: true, Limit: 2}, {Path: "a", Types: []string{"B", "C"}}, {Stream: "b"}} {
		agreeAll(t, f.ReadAll(ctx, o), f.store.ReadAll(ctx, o))
	}
	for _, o := range []*core.ListOptions{nil, {Path: "b"}, {After: odd}, {Limit: 1}} {
		agreeAll(t, f.ListStreams(ctx, o), f.store.ListStreams(ctx, o))
	}
	for _, scope := range []core.Scope{nil, {"c"}} {
		agreeAll(t, f.Erasures(ctx, scope), f.store.Erasures(ctx, scope))
	}
	for _, stream := range []string{odd, "c", "missing"} {
		info, err := f.Stream(ctx, stream)
		agree(t, info, err)(f.store.Stream(ctx, stream))
	}
	loaded, head, err := f.Load(ctx, odd)
	agree(t, loaded, err)(collect(f.store.ReadStream(ctx, odd, nil)))
	agree(t, head, err)(f.store.Head(ctx, odd))
	report, err := f.Verify(ctx)
	agree(t, report, err)(f.store.Verify(ctx))
	for _, o := range []*core.ExportOptions{nil, {Streams: []string{"b", odd}}, {Streams: []string{"b"}, From: 2}, {Path: "a", ByStream: true}} {
		var got, want bytes.Buffer
		err, wantErr := f.Export(ctx, &got, o), f.store.Export(ctx, &want, o)
		agree(t, got.String(), err)(want.String(), wantErr)
	}
	stale := &core.AppendOptions{Expected: core.AtVersion(1)}
	_, got := f.Append(ctx, "b", events, stale)
	_, want := f.store.Append(ctx, "b", events, stale)
	agree(t, got, nil)(want, nil)
	_, err = f.Append(ctx, "\xff", events, nil)
	expectCode(t, err, core.ErrInvalid)
	_, err = collect(f.ReadAll(ctx, &core.ReadAllOptions{Within: core.Scope{}}))
	expectCode(t, err, core.ErrInvalid)
}

func TestImportReportsWhatLanded(t *testing.T) {
	f, ctx := start(t, nil), t.Context()
	_, err := f.Append(ctx, "s", events, nil)
	var whole bytes.Buffer
	must(t, errors.Join(err, f.ExportStream(ctx, &whole, "s", 0)))
	report, err := f.Import(ctx, bytes.NewReader(whole.Bytes()[:whole.Len()-1]), &client.ImportOptions{Atomicity: core.PerStream, Prefix: "x/", HexIDs: true})
	if expectCode(t, err, core.ErrTruncated); report.Imported != 3 || report.Streams[0].Stream != "x/73" {
		t.Errorf("got %+v", report)
	}
	_, err = f.Import(ctx, bytes.NewReader(whole.Bytes()), nil)
	expectCode(t, err, core.ErrAborted)
	cause := errors.New("the disk failed")
	if _, err = f.Import(ctx, io.MultiReader(&whole, iotest.ErrReader(cause)), &client.ImportOptions{Prefix: "y/"}); !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
	// The refusal comes while most of the body is still unsent.
	_, err = f.Import(ctx, strings.NewReader(strings.Repeat("not a chunk", 3<<20)), nil)
	expectCode(t, err, core.ErrMalformed)
}

func loseTheAnswer(handler http.Handler, r *http.Request) {
	handler.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

func TestAnAppendLandsOnceAndItsFateIsNeverMisstated(t *testing.T) {
	for name, c := range map[string]struct {
		second  func(http.Handler, http.ResponseWriter, *http.Request)
		unknown bool
	}{
		"then answered": {second: http.Handler.ServeHTTP},
		"lost again":    {unknown: true, second: func(h http.Handler, _ http.ResponseWriter, r *http.Request) { loseTheAnswer(h, r) }},
		"then a proxy":  {unknown: true, second: func(_ http.Handler, w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("{}")) }},
		"then refused": {unknown: true, second: func(h http.Handler, w http.ResponseWriter, r *http.Request) {
			r.Header.Del("Authorization")
			h.ServeHTTP(w, r)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, func(number int, handler http.Handler, w http.ResponseWriter, r *http.Request) {
				switch number {
				case 1:
					loseTheAnswer(handler, r)
				case 2:
					c.second(handler, w, r)
				default:
					handler.ServeHTTP(w, r)
				}
			})
			result, err := f.Append(t.Context(), "s", events, &core.AppendOptions{Expected: core.NoStream})
			if c.unknown {
				expectCode(t, err, core.ErrOutcomeUnknown)
				result, err = f.Append(t.Context(), "s", events, &core.AppendOptions{ID: result.ID})
			}
			must(t, err)
			if head, _ := f.store.Head(t.Context(), "s"); head != result.Head || head.Version != 3 {
				t.Errorf("the result is %+v, and the head %v", result, head)
			}
		})
	}
}

func TestAnAppendThatNeverLeftIsNotInDoubt(t *testing.T) {
	f := start(t, nil)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := f.Append(ended, "s", events, nil)
	expectCode(t, err, core.ErrCanceled)
	f.web.Close()
	_, err = f.Append(t.Context(), "s", events, nil)
	expectCode(t, err, core.ErrUnavailable)
}

func TestRedirectsAndOtherProtocolsAreRefused(t *testing.T) {
	f := start(t, func(_ int, _ http.Handler, w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/v1/info":
			http.Redirect(w, r, "/api/elsewhere", http.StatusTemporaryRedirect)
		case "/v1/head":
			w.Header().Set("Ferrylog-Protocol", "2")
		default:
			t.Error("the redirect was followed")
		}
	})
	_, err := f.Info(t.Context())
	expectCode(t, err, core.ErrUnavailable)
	_, err = f.Head(t.Context(), "s")
	expectCode(t, err, core.ErrUpgrade)
}

func TestAResponseCutAnywhereIsNoticed(t *testing.T) {
	var keep atomic.Int32
	var whole atomic.Bool
	f := start(t, func(_ int, handler http.Handler, w http.ResponseWriter, r *http.Request) {
		recorder := httptest.NewRecorder()
		r.Header.Del("Accept-Encoding")
		handler.ServeHTTP(recorder, r)
		w.Header().Set("Ferrylog-Protocol", "1")
		body := bytes.TrimSuffix(recorder.Body.Bytes(), []byte("}\n"))
		whole.Store(int(keep.Load()) >= min(len(body), recorder.Body.Len()-1))
		_, _ = w.Write(body[:keep.Load()])
	})
	_, err := f.store.Append(t.Context(), "s", events, nil)
	must(t, err)
	for _, read := range []func() error{
		func() error { return f.Export(t.Context(), io.Discard, nil) },
		func() error { _, err := collect(f.ReadAll(t.Context(), nil)); return err },
	} {
		whole.Store(false)
		for keep.Store(0); !whole.Load(); keep.Add(1) {
			expectCode(t, read(), core.ErrUnavailable)
		}
	}
}

func TestASubscriptionResumesWithoutGapOrRepeat(t *testing.T) {
	f, ctx := start(t, nil), t.Context()
	tokens := make(chan string, 2)
	tokens <- "good"
	tokens <- "brief"
	close(tokens)
	renewed := make(chan struct{})
	c, err := client.New(f.web.URL+"/api", &client.Options{TokenFunc: func(context.Context) (string, error) {
		if token, left := <-tokens; left {
			return token, nil
		}
		close(renewed)
		return "good", nil
	}})
	must(t, err)
	add := func() {
		_, err := f.store.Append(ctx, "s", events[:1], nil)
		must(t, err)
	}
	add()
	var seen []any
	for notice, err := range c.Subscribe(ctx, &core.SubscribeOptions{FromNow: true}) {
		must(t, err)
		if notice.Kind == core.NoticeErasure {
			seen = append(seen, notice.Erasure.Before)
			break
		}
		if seen = append(seen, notice.Kind); notice.Kind == core.NoticeCaughtUp {
			f.web.CloseClientConnections()
			add()
			continue
		}
		seen = append(seen, notice.Events[0].Version)
		go func() {
			<-renewed
			_ = f.store.TruncateStream(ctx, "s", 2)
		}()
	}
	agree(t, seen, nil)([]any{core.NoticeCaughtUp, core.NoticeEvents, uint64(2), uint64(2)}, nil)
}
