package main

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/httpapi"
	"github.com/ferrylog/ferrylog/internal/jsonl"
)

func pathFlag() cli.Flag {
	return &cli.StringFlag{Name: "path", Usage: "only the streams under `PATH`"}
}

func limitOf(cmd *cli.Command) (int, error) {
	if cmd.IsSet("limit") && cmd.Uint64("limit") == 0 {
		return 0, usage(cmd, "--limit is at least 1")
	}
	return int(min(cmd.Uint64("limit"), math.MaxInt)), nil
}

func readCommand() *cli.Command {
	return &cli.Command{
		Name: "read", ArgsUsage: "STORE [STREAM]", Usage: "print a stream, or all events in order, as JSON Lines",
		Flags: []cli.Flag{
			pathFlag(),
			&cli.StringSliceFlag{Name: "type", Usage: "only events of this `TYPE`"},
			numberFlag("from", "start at this `VERSION` of STREAM"),
			numberFlag("after", "only events after this `POSITION`"),
			numberFlag("limit", "stop after `N` events"),
			&cli.BoolFlag{Name: "backward", Usage: "newest first"},
			&cli.BoolFlag{Name: "follow", Aliases: []string{"f"}, Usage: "then wait for new events, until interrupted"},
		},
		Action: onStore(runRead),
	}
}

func runRead(ctx context.Context, cmd *cli.Command, s store) error {
	limit, err := limitOf(cmd)
	filter := core.Filter{Stream: cmd.Args().Get(1), Path: cmd.String("path"), Types: cmd.StringSlice("type")}
	byPosition := filter.Stream == "" || len(filter.Types) > 0 || cmd.IsSet("after")
	switch {
	case err != nil:
		return err
	case filter.Stream != "" && filter.Path != "":
		return usage(cmd, "give STREAM or --path, not both")
	case cmd.IsSet("from") && byPosition:
		return usage(cmd, "--from needs STREAM, and does not go with --type or --after")
	case cmd.Bool("follow") && cmd.Bool("backward"):
		return usage(cmd, "--follow does not go with --backward")
	case cmd.Bool("follow"):
		return follow(ctx, s, filter, cmd.Uint64("after"), cmd.Uint64("from"), limit)
	case filter.Stream != "":
		if err := needStreams(ctx, s, filter.Stream); err != nil {
			return err
		}
	}
	events := s.ReadStream(ctx, filter.Stream, &core.ReadOptions{From: cmd.Uint64("from"), Backward: cmd.Bool("backward"), Limit: limit})
	if byPosition {
		events = s.ReadAll(ctx, &core.ReadAllOptions{Filter: filter, After: cmd.Uint64("after"), Backward: cmd.Bool("backward"), Limit: limit})
	}
	return printLines(events, (*jsonl.Writer).Event)
}

func printLines[T any](items iter.Seq2[T, error], write func(*jsonl.Writer, *T) error) error {
	lines := jsonl.NewWriter(os.Stdout)
	return cmp.Or(jsonl.WriteAll(lines, items, write), lines.Flush())
}

// follow ends without an error when it is interrupted, since that is how it is meant to end.
func follow(ctx context.Context, s store, filter core.Filter, after, from uint64, limit int) error {
	cursor, err := cursorAt(ctx, s, filter, after)
	if err != nil {
		return err
	}
	lines := jsonl.NewWriter(os.Stdout)
	for notice, err := range s.Subscribe(ctx, &core.SubscribeOptions{Filter: filter, After: cursor}) {
		if ctx.Err() != nil {
			return nil
		}
		for i := 0; i < len(notice.Events) && err == nil; i++ {
			if event := &notice.Events[i]; event.Version >= from && event.Position > after {
				if err, limit = lines.Event(event), limit-1; limit == 0 {
					return cmp.Or(err, lines.Flush())
				}
			}
		}
		if err := cmp.Or(err, lines.Flush()); err != nil {
			return err
		}
		if erasure := notice.Erasure; notice.Kind == core.NoticeErasure {
			fmt.Fprintf(os.Stderr, "ferrylog: the events of %q before version %d were erased\n", erasure.Stream, erasure.Before)
		}
	}
	return nil
}

// cursorAt lowers a cursor of the present to a position.
func cursorAt(ctx context.Context, s store, filter core.Filter, position uint64) (cursor core.Cursor, err error) {
	if position == 0 {
		return cursor, nil
	}
	for notice, failure := range s.Subscribe(ctx, &core.SubscribeOptions{Filter: filter, FromNow: true}) {
		cursor, err = notice.Cursor, failure
		break
	}
	cursor.Position = min(cursor.Position, position)
	return cursor, err
}

func streamsCommand() *cli.Command {
	return &cli.Command{
		Name: "streams", ArgsUsage: "STORE", Usage: "list the streams with their versions, as JSON Lines",
		Flags: []cli.Flag{
			pathFlag(),
			&cli.StringFlag{Name: "after", Usage: "only ids that sort after `STREAM`"},
			numberFlag("limit", "stop after `N` streams"),
		},
		Action: onStore(func(ctx context.Context, cmd *cli.Command, s store) error {
			limit, err := limitOf(cmd)
			if err != nil {
				return err
			}
			return printLines(s.ListStreams(ctx, &core.ListOptions{Path: cmd.String("path"), After: cmd.String("after"), Limit: limit}),
				func(lines *jsonl.Writer, info *core.StreamInfo) error { return lines.Value(httpapi.StreamOf(*info)) })
		}),
	}
}
