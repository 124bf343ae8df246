package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/urfave/cli/v3"

	"github.com/ferrylog/ferrylog/chunk"
	"github.com/ferrylog/ferrylog/client"
	"github.com/ferrylog/ferrylog/core"
)

func outputFlag() cli.Flag {
	return &cli.StringFlag{Name: "output", Aliases: []string{"o"}, Required: true, Usage: "write to `FILE`, or to stdout for -",
		Validator: func(name string) error {
			if name == "" {
				return errors.New("the name is empty")
			}
			return nil
		}}
}

// saveChunk lets write fill the output file, and prints how much it holds.
func saveChunk(cmd *cli.Command, doing string, write func(io.Writer, func(core.Progress)) error) error {
	bar := newProgress(doing)
	var last core.Progress
	err := writeOutput(cmd.String("output"), func(out io.Writer) error {
		return write(out, func(now core.Progress) {
			last = now
			bar.report(now)
		})
	})
	if bar.clear(); err != nil || cmd.String("output") == "-" {
		return err
	}
	return printJSON(struct {
		Events uint64 `json:"events"`
		Bytes  int64  `json:"bytes"`
	}{last.Events, last.Bytes})
}

func exportCommand() *cli.Command {
	return &cli.Command{
		Name: "export", ArgsUsage: "STORE [STREAM...]", Usage: "write all events, or those of some streams, as a chunk",
		Flags: []cli.Flag{
			outputFlag(), pathFlag(),
			numberFlag("from", "start at this `VERSION` of the one STREAM"),
			&cli.BoolFlag{Name: "by-stream", Usage: "go stream by stream: smaller, but the order across streams is lost"},
		},
		Action: onStore(func(ctx context.Context, cmd *cli.Command, s store) error {
			options := core.ExportOptions{Streams: cmd.Args().Tail(), Path: cmd.String("path"), From: cmd.Uint64("from"), ByStream: cmd.Bool("by-stream")}
			if err := needStreams(ctx, s, options.Streams...); err != nil {
				return err
			}
			return saveChunk(cmd, "exporting", func(out io.Writer, onProgress func(core.Progress)) error {
				options.OnProgress = onProgress
				return s.Export(ctx, out, &options)
			})
		}),
	}
}

func backupCommand() *cli.Command {
	return &cli.Command{
		Name: "backup", ArgsUsage: "STORE", Usage: "write a backup, which also keeps the store's id and positions",
		Flags: []cli.Flag{outputFlag()},
		Action: onStore(func(ctx context.Context, cmd *cli.Command, s store) error {
			return saveChunk(cmd, "backing up", func(out io.Writer, onProgress func(core.Progress)) error {
				return s.Backup(ctx, out, &core.BackupOptions{OnProgress: onProgress})
			})
		}),
	}
}

func importCommand() *cli.Command {
	return &cli.Command{
		Name: "import", ArgsUsage: "STORE FILE", Usage: "append a chunk's events, creating the store if need be",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "per-stream", Usage: "take any size, and land the good streams even if others are bad"},
			&cli.BoolFlag{Name: "skip-present", Usage: "pass over events that the store has already, as when resuming"},
			&cli.StringFlag{Name: "prefix", Usage: "put `TEXT`, such as old/, before each stream id"},
			&cli.BoolFlag{Name: "hex-ids", Usage: "turn stream ids into hexadecimal, for ids that are not text"},
			&cli.BoolFlag{Name: "apply-erasures", Usage: "let the chunk's erasure marks erase events that the store holds"},
		},
		Action: func(ctx context.Context, cmd *cli.Command) error {
			return withInput(cmd.Args().Get(1), "importing", func(in io.Reader, bar *progress) error {
				return withStore(ctx, cmd, mayCreate, func(s store) error { return runImport(ctx, cmd, s, in, bar) })
			})
		},
	}
}

func runImport(ctx context.Context, cmd *cli.Command, s store, in io.Reader, bar *progress) error {
	options := client.ImportOptions{
		SkipPresent: cmd.Bool("skip-present"), ApplyErasures: cmd.Bool("apply-erasures"), Prefix: cmd.String("prefix"), HexIDs: cmd.Bool("hex-ids"),
	}
	if cmd.Bool("per-stream") {
		options.Atomicity = core.PerStream
	}
	report, err := s.Import(ctx, in, &options)
	bar.clear()
	if errors.Is(err, core.ErrOutcomeUnknown) {
		return fmt.Errorf("%w\nRun it again with --skip-present", err)
	}
	if err == nil && !report.Complete() {
		err = errors.New(`some streams were halted: see those in the report whose outcome is not "complete"`)
	}
	if report.Streams == nil {
		report.Streams = []core.StreamReport{}
	}
	// An import that fails may have erased events all the same.
	if err = errors.Join(err, printJSON(report)); options.ApplyErasures && len(report.Streams) > 0 {
		return errors.Join(err, s.Purge(ctx))
	}
	return err
}

func restoreCommand() *cli.Command {
	return &cli.Command{
		Name: "restore", ArgsUsage: "STORE FILE", Usage: "fill a new store from a backup, all or nothing",
		Flags: []cli.Flag{&cli.BoolFlag{Name: "new-id", Usage: "make a copy with an id of its own, which the original's replicas will not follow"}},
		Action: func(ctx context.Context, cmd *cli.Command) error {
			return withInput(cmd.Args().Get(1), "restoring", func(in io.Reader, bar *progress) error {
				// The wrong file must not leave an empty store, which a server would start on.
				var start bytes.Buffer
				reader, err := chunk.NewReader(io.TeeReader(in, &start))
				if err == nil {
					err = core.CheckBackup(reader.Header)
				}
				if err != nil {
					return core.AsError(err)
				}
				target, err := openLocal(ctx, cmd.Args().First(), mayCreate)
				if err != nil {
					return err
				}
				info, err := target.Restore(ctx, io.MultiReader(&start, in), &core.RestoreOptions{NewID: cmd.Bool("new-id")})
				bar.clear()
				if err := errors.Join(err, target.Close()); err != nil {
					return err
				}
				return printJSON(info)
			})
		},
	}
}
