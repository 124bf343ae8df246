package main

import (
	"context"
	"errors"
	"io"
	"iter"
	"os"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/ferrylog/ferrylog/client"
	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/httpapi"
	"github.com/ferrylog/ferrylog/pebblestore"
	"github.com/ferrylog/ferrylog/pgstore"
)

// store is what the commands need of a *core.Store or a *client.Client.
type store interface {
	AppendMany(context.Context, []core.Run, *core.AppendOptions) (core.AppendResult, error)
	Stream(context.Context, string) (core.StreamInfo, error)
	ReadStream(context.Context, string, *core.ReadOptions) iter.Seq2[core.Event, error]
	ReadAll(context.Context, *core.ReadAllOptions) iter.Seq2[core.Event, error]
	ListStreams(context.Context, *core.ListOptions) iter.Seq2[core.StreamInfo, error]
	Subscribe(context.Context, *core.SubscribeOptions) iter.Seq2[core.Notice, error]
	Export(context.Context, io.Writer, *core.ExportOptions) error
	Import(context.Context, io.Reader, *client.ImportOptions) (core.ImportReport, error)
	Backup(context.Context, io.Writer, *core.BackupOptions) error
	Verify(context.Context) (core.VerifyReport, error)
	Erase(context.Context, ...core.Erasure) error
	Erasures(context.Context, core.Scope) iter.Seq2[core.Erasure, error]
	Purge(context.Context) error
	Info(context.Context) (client.Info, error)
	Close() error
}

// local is a store that this process has open itself.
type local struct{ *core.Store }

func (l local) Import(ctx context.Context, in io.Reader, o *client.ImportOptions) (core.ImportReport, error) {
	options := core.ImportOptions{Atomicity: o.Atomicity, SkipPresent: o.SkipPresent, ApplyErasures: o.ApplyErasures, OnProgress: o.OnProgress}
	if routing := (httpapi.Routing{Prefix: o.Prefix, HexIDs: o.HexIDs}); routing != (httpapi.Routing{}) {
		options.Route = routing.Route
	}
	return l.Store.Import(ctx, in, &options)
}

func (l local) Info(ctx context.Context) (client.Info, error) {
	state, err := l.State(ctx)
	return client.Info{StoreID: state.StoreID, Position: state.Last}, err
}

// opening says what to do where there is no store yet.
type opening bool

const (
	mayCreate opening = false
	mustExist opening = true
)

func schemeOf(address string) string {
	if scheme, _, isURL := strings.Cut(address, "://"); isURL {
		return strings.ToLower(scheme)
	}
	return ""
}

func isServer(address string) bool {
	return schemeOf(address) == "http" || schemeOf(address) == "https"
}

func openLocal(ctx context.Context, address string, how opening) (*core.Store, error) {
	switch scheme := schemeOf(address); scheme {
	case "":
		return pebblestore.Open(address, &pebblestore.Options{MustExist: bool(how)})
	case "postgres", "postgresql":
		return pgstore.Open(ctx, address, &pgstore.Options{MustExist: bool(how)})
	case "http", "https":
		return nil, core.Errorf(core.ErrInvalid, "this command needs a directory or a postgres:// URL, not a server")
	default:
		return nil, core.Errorf(core.ErrInvalid, "a store is a directory, or a postgres://, http:// or https:// URL, not %s://", scheme)
	}
}

func openStore(ctx context.Context, address string, how opening) (store, error) {
	if isServer(address) {
		return client.New(address, &client.Options{Token: strings.TrimSpace(os.Getenv(tokenVariable))})
	}
	opened, err := openLocal(ctx, address, how)
	return local{opened}, err
}

// withStore runs use on the store that the first argument names.
func withStore(ctx context.Context, cmd *cli.Command, how opening, use func(store) error) error {
	opened, err := openStore(ctx, cmd.Args().First(), how)
	if err != nil {
		return err
	}
	return errors.Join(use(opened), opened.Close())
}

// onStore makes the action of a command that needs a store to be there.
func onStore(action func(context.Context, *cli.Command, store) error) cli.ActionFunc {
	return func(ctx context.Context, cmd *cli.Command) error {
		return withStore(ctx, cmd, mustExist, func(s store) error { return action(ctx, cmd, s) })
	}
}

// needStreams refuses a stream that has never had an event, which is most likely a typing error.
func needStreams(ctx context.Context, s store, streams ...string) error {
	for _, stream := range streams {
		info, err := s.Stream(ctx, stream)
		if err != nil {
			return err
		}
		if info.Head.Version == 0 && !info.Deleted {
			return core.Errorf(core.ErrInvalid, "there is no stream %q", stream)
		}
	}
	return nil
}
