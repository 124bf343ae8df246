package main

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/ferrylog/ferrylog/chunk"
	"github.com/ferrylog/ferrylog/core"
)

func verifyCommand() *cli.Command {
	return &cli.Command{
		Name: "verify", ArgsUsage: "STORE|FILE", Usage: "read all of a store or a chunk, and report any damage",
		Action: onFileOrStore(func(ctx context.Context, _ *cli.Command, s store) error {
			report, err := s.Verify(ctx)
			if err != nil && len(report.Problems) == 0 {
				return err
			}
			report.Problems = append([]*core.Error{}, report.Problems...)
			return errors.Join(err, printJSON(report))
		}),
	}
}

func infoCommand() *cli.Command {
	return &cli.Command{
		Name: "info", ArgsUsage: "STORE|FILE", Usage: "describe a store or a chunk",
		Action: onFileOrStore(describeStore),
	}
}

// onFileOrStore gives a file the one treatment that there is for it: a chunk is only described by
// reading all of it, which also checks it.
func onFileOrStore(action func(context.Context, *cli.Command, store) error) cli.ActionFunc {
	return func(ctx context.Context, cmd *cli.Command) error {
		name := cmd.Args().First()
		if info, err := os.Stat(name); name != "-" && (err != nil || info.IsDir()) {
			return onStore(action)(ctx, cmd)
		}
		return withInput(name, "reading", func(in io.Reader, bar *progress) error {
			summary, err := scanChunk(ctx, in)
			if bar.clear(); summary == nil {
				return err
			}
			return errors.Join(err, printJSON(summary))
		})
	}
}

type storeSummary struct {
	StoreID  string `json:"storeId"`
	Position uint64 `json:"position"`
	// The counts are left out for a token that may read nothing.
	Streams *uint64 `json:"streams,omitempty"`
	Events  *uint64 `json:"events,omitempty"`
	// The rest is what a server grants the token.
	Subject string     `json:"subject,omitempty"`
	Read    core.Scope `json:"read,omitzero"`
	Write   core.Scope `json:"write,omitzero"`
	Admin   core.Scope `json:"admin,omitzero"`
}

func describeStore(ctx context.Context, _ *cli.Command, s store) error {
	info, err := s.Info(ctx)
	if err != nil {
		return err
	}
	summary := storeSummary{StoreID: info.StoreID, Position: info.Position, Subject: info.Subject, Read: info.Read, Write: info.Write, Admin: info.Admin}
	if info.Subject != "" && len(info.Read) == 0 {
		return printJSON(summary)
	}
	summary.Streams, summary.Events = new(uint64), new(uint64)
	for stream, err := range s.ListStreams(ctx, nil) {
		if err != nil {
			return err
		}
		*summary.Streams++
		*summary.Events += stream.Head.Version + 1 - stream.First
	}
	return printJSON(summary)
}

type chunkSummary struct {
	Sealed   bool             `json:"sealed"`
	Backup   *core.BackupInfo `json:"backup,omitempty"`
	Streams  int              `json:"streams"`
	Events   uint64           `json:"events"`
	Bytes    int64            `json:"bytes"`
	Problems []*core.Error    `json:"problems"`

	// versions has each stream's last version, or 0 where the next may be any.
	versions map[string]uint64
}

const maxProblems = 1000

// scanChunk returns no summary if the input does not start as a chunk does.
func scanChunk(ctx context.Context, in io.Reader) (*chunkSummary, error) {
	reader, err := chunk.NewReader(in)
	if err != nil {
		return nil, core.AsError(err)
	}
	summary := &chunkSummary{Sealed: reader.Header.Sealed, Problems: []*core.Error{}, versions: map[string]uint64{}}
	backup, isBackup, err := core.DescribeBackup(reader.Header)
	if isBackup {
		summary.Backup = &backup
	}
	for err == nil {
		var kind chunk.Kind
		if kind, err = reader.Next(); err == nil {
			summary.take(kind, reader)
			err = ctx.Err()
		}
	}
	summary.Streams, summary.Bytes = len(summary.versions), reader.Offset()
	if err != io.EOF { //nolint:errorlint // a wrapped one is a failure of the input
		summary.Problems = append(summary.Problems, core.AsError(err))
	}
	if len(summary.Problems) > 0 {
		return summary, summary.Problems[0]
	}
	return summary, nil
}

func (s *chunkSummary) take(kind chunk.Kind, reader *chunk.Reader) {
	stream := string(reader.Heading.Stream)
	var problem *core.Error
	switch last := s.versions[stream]; kind {
	case chunk.KindHeading:
		if mark := reader.Heading.Mark; mark != (chunk.Mark{}) {
			s.versions[stream] = 0
		}
	case chunk.KindCorruptBlock:
		problem = core.Errorf(core.ErrCorrupt, "a block of stream %q fails its checksum", stream)
		s.versions[stream] = 0
	case chunk.KindBlock:
		if last != 0 && reader.Body.Version != last+1 {
			problem = core.Errorf(core.ErrCorrupt, "in stream %q, version %d follows version %d", stream, reader.Body.Version, last)
		}
		s.versions[stream] = reader.Body.Version
		s.Events++
	}
	if problem != nil && len(s.Problems) < maxProblems {
		problem.Stream, problem.Offset = stream, reader.Offset()
		s.Problems = append(s.Problems, problem)
	}
}
