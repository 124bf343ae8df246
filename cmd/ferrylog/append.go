package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/ferrylog/ferrylog/core"
)

func appendCommand() *cli.Command {
	return &cli.Command{
		Name: "append", ArgsUsage: "STORE [FILE]", Usage: "append events from JSON Lines, creating the store if need be",
		Description: `Each line is {"stream","type","data"}, and may have "metadata", "time", "schemaVersion" and "expected".` +
			"\nAt a bad line it stops: every line before that one has landed, and none from it on.",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "atomic", Usage: "land all lines in one transaction, or none (at most 32 MiB)"},
			&cli.BoolFlag{Name: "ack", Usage: "print the totals after each commit, not only at the end"},
		},
		Action: func(ctx context.Context, cmd *cli.Command) error {
			return withInput(cmd.Args().Get(1), "appending", func(in io.Reader, bar *progress) error {
				return withStore(ctx, cmd, mayCreate, func(s store) error {
					a := appender{store: s, atomic: cmd.Bool("atomic"), ack: cmd.Bool("ack"), bar: bar}
					return a.run(ctx, asText(in))
				})
			})
		},
	}
}

type appender struct {
	store       store
	atomic, ack bool
	bar         *progress
	landed      landed
	// inDoubt is the last line of a commit whose outcome is unknown.
	inDoubt int
}

// landed is what is durable so far.
type landed struct {
	Appended int `json:"appended"`
	// Line is the number of the last line that has landed.
	Line     int    `json:"line"`
	Position uint64 `json:"position"`
}

func (a *appender) run(ctx context.Context, in io.Reader) error {
	if a.ack {
		a.bar.clear()
	}
	err := a.appendAll(ctx, readAhead(ctx, in, a.atomic))
	a.bar.clear()
	if !a.ack || a.landed.Line == 0 {
		err = errors.Join(err, printJSON(a.landed))
	}
	if err != nil {
		return fmt.Errorf("%w\n%s", err, a.whatLanded())
	}
	return nil
}

func (a *appender) appendAll(ctx context.Context, queue *lineQueue) error {
	for {
		lines, ended := queue.take()
		if a.atomic && !errors.Is(ended, io.EOF) {
			return ended
		}
		// An interrupt waits for the commit, so that what has landed is known.
		if err := a.commit(context.WithoutCancel(ctx), lines); err != nil || errors.Is(ended, io.EOF) {
			return err
		}
		if ended != nil {
			return ended
		}
	}
}

// rejections are the codes that one line can be the cause of.
var rejections = []core.Code{core.ErrConflict, core.ErrDeleted, core.ErrForbidden, core.ErrInvalid, core.ErrTooLarge}

// commit halves a batch that is rejected, until it has landed all before the line that is to blame.
func (a *appender) commit(ctx context.Context, lines []numberedLine) error {
	if len(lines) == 0 {
		return nil
	}
	var runs []core.Run
	var firstLines []int
	events := 0
	for i := range lines {
		if runs = lines[i].AddTo(runs); len(runs) > len(firstLines) {
			firstLines = append(firstLines, lines[i].number)
		}
		if lines[i].HasEvent {
			events++
		}
	}
	result, err := a.store.AppendMany(ctx, runs, nil)
	if err == nil {
		a.landed = landed{a.landed.Appended + events, lines[len(lines)-1].number, cmp.Or(result.Position, a.landed.Position)}
		if a.ack {
			return printJSON(a.landed)
		}
		return nil
	}
	failure := core.AsError(err)
	switch blamed := min(failure.Run, len(runs)-1); {
	case failure.Code == core.ErrOutcomeUnknown:
		a.inDoubt = lines[len(lines)-1].number
	case !slices.Contains(rejections, failure.Code):
	case len(lines) == 1 || a.atomic && failure.Stream == runs[blamed].Stream:
		return core.Errorf(failure.Code, "line %d: %s", firstLines[blamed], failure.Message)
	case !a.atomic:
		if err := a.commit(ctx, lines[:len(lines)/2]); err != nil {
			return err
		}
		return a.commit(ctx, lines[len(lines)/2:])
	}
	return err
}

func (a *appender) whatLanded() string {
	done := fmt.Sprintf("Everything up to line %d has landed (events: %d).", a.landed.Line, a.landed.Appended)
	switch {
	case a.inDoubt > 0 && a.landed.Line == 0:
		return fmt.Sprintf("Lines 1 to %d have all landed or not at all: read the store to see which. Nothing after them has.", a.inDoubt)
	case a.inDoubt > 0:
		return fmt.Sprintf("%s Lines %d to %d have all landed or not at all: read the store to see which. Nothing after them has.",
			done, a.landed.Line+1, a.inDoubt)
	case a.landed.Line == 0:
		return "Nothing has landed."
	default:
		return fmt.Sprintf("%s Nothing after it has: go on from line %d.", done, a.landed.Line+1)
	}
}
