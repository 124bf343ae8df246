package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/httpapi"
	"github.com/ferrylog/ferrylog/internal/jsonl"
)

func deleteCommand() *cli.Command {
	return &cli.Command{
		Name: "delete", ArgsUsage: "STORE [STREAM]", Usage: "erase a stream for good, or its older events, and purge the store's files",
		Flags: []cli.Flag{
			numberFlag("before", "keep the stream, and erase its events before `VERSION`"),
			&cli.StringFlag{Name: "path", Usage: "in place of STREAM, erase every stream under `PATH` for good"},
		},
		Action: onStore(func(ctx context.Context, cmd *cli.Command, s store) error {
			erasures, err := chooseErasures(ctx, cmd, s)
			if errors.Is(err, core.ErrForbidden) {
				return fmt.Errorf("%w\nNothing was erased: delete needs read access too, to notice a mistyped name", err)
			} else if err != nil {
				return err
			}
			if err := eraseAndPurge(ctx, s, erasures); err != nil {
				return err
			}
			for _, erasure := range erasures {
				info, err := s.Stream(ctx, erasure.Stream)
				if err == nil {
					err = printJSON(httpapi.StreamOf(info))
				}
				if err != nil {
					return err
				}
			}
			return nil
		}),
	}
}

// chooseErasures refuses a name that matches nothing, whose erasure would look like success.
func chooseErasures(ctx context.Context, cmd *cli.Command, s store) (erasures []core.Erasure, err error) {
	stream, path := cmd.Args().Get(1), cmd.String("path")
	if stream != "" && !cmd.IsSet("path") {
		return []core.Erasure{{Stream: stream, Before: cmd.Uint64("before"), Deleted: !cmd.IsSet("before")}}, needStreams(ctx, s, stream)
	}
	if stream != "" || path == "" || cmd.IsSet("before") {
		return nil, usage(cmd, "give either a STREAM, perhaps with --before, or a --path that is not empty")
	}
	for info, err := range s.ListStreams(ctx, &core.ListOptions{Path: path}) {
		if err != nil {
			return nil, err
		}
		erasures = append(erasures, core.Erasure{Stream: info.Stream, Deleted: true})
	}
	if len(erasures) == 0 {
		return earlierErasures(ctx, s, path)
	}
	return erasures, nil
}

// earlierErasures lets a run that ended before its purge be repeated, though it left no stream to list.
func earlierErasures(ctx context.Context, s store, path string) (erasures []core.Erasure, _ error) {
	for erasure, err := range s.Erasures(ctx, core.Scope{path}) {
		if err != nil {
			return nil, err
		}
		erasures = append(erasures, erasure)
	}
	if len(erasures) == 0 {
		return nil, core.Errorf(core.ErrInvalid, "there is no stream under the path %q", path)
	}
	return erasures, nil
}

// erasuresPerCommit keeps a request within what a server takes.
const erasuresPerCommit = 10_000

func eraseAndPurge(ctx context.Context, s store, erasures []core.Erasure) error {
	for some := range slices.Chunk(erasures, erasuresPerCommit) {
		if err := s.Erase(ctx, some...); err != nil {
			return err
		}
	}
	if err := s.Purge(ctx); err != nil {
		return fmt.Errorf("%w\nThe events are erased, but their bytes may still be in the store's files: run the command again", err)
	}
	return nil
}

func erasuresCommand() *cli.Command {
	return &cli.Command{
		Name: "erasures", ArgsUsage: "STORE", Usage: "list what has been erased, as JSON Lines, or apply such a list after a restore",
		Flags: []cli.Flag{&cli.StringFlag{Name: "apply", Usage: "erase what `FILE` lists, or stdin for -, and purge"}},
		Action: onStore(func(ctx context.Context, cmd *cli.Command, s store) error {
			if !cmd.IsSet("apply") {
				return printLines(s.Erasures(ctx, nil), func(lines *jsonl.Writer, erasure *core.Erasure) error { return lines.Value(erasure) })
			}
			return withInput(cmd.String("apply"), "erasing", func(in io.Reader, bar *progress) error {
				erasures, err := readErasures(asText(in))
				if err == nil {
					err = eraseAndPurge(ctx, s, erasures)
				}
				if bar.clear(); err != nil {
					return err
				}
				return printJSON(map[string]int{"applied": len(erasures)})
			})
		}),
	}
}

func readErasures(in io.Reader) (erasures []core.Erasure, err error) {
	lines := jsonl.NewReader(in)
	for {
		text, err := lines.Next()
		if errors.Is(err, io.EOF) {
			return erasures, nil
		} else if err != nil {
			return nil, err
		}
		erasures = append(erasures, core.Erasure{})
		if err := jsonl.DecodeStrictly(bytes.NewReader(text), &erasures[len(erasures)-1]); err != nil {
			return nil, lines.Blame(err)
		}
	}
}
