package jsbridge

import (
	"cmp"
	"io"
	"slices"

	"github.com/ferrylog/ferrylog/chunk"
	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/wire"
)

func init() {
	handle("export", export)
	handle("import", importChunk)
}

func (c *call) tellProgress(progress core.Progress) {
	c.tell("progress", []any{progress.Events, progress.Bytes, progress.Fraction})
	c.session.host.flush()
}

// itemWriter emits what is written to it, in pieces that keep the page's tasks short.
type itemWriter struct{ call *call }

func (w itemWriter) Write(data []byte) (int, error) {
	for piece := range slices.Chunk(data, 2*pageBytes) {
		if err := w.call.emit(piece); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

func export(c *call, arguments struct {
	Streams  []string
	From     uint64
	Path     string
	ByStream bool
	Progress bool
}) (any, error) {
	options := core.ExportOptions{Streams: arguments.Streams, From: arguments.From, Path: arguments.Path, ByStream: arguments.ByStream}
	if arguments.Progress {
		options.OnProgress = c.tellProgress
	}
	return nil, c.store.Export(c.ctx, itemWriter{c}, &options)
}

// hookInput has what the "read" hook gives, which is no bytes at the end. It asks one piece ahead.
type hookInput struct {
	call *call
	next *question
}

func (in *hookInput) nextPiece() ([]byte, error) {
	var piece wire.Borrowed
	if err := in.next.await(in.call.ctx, &piece); err != nil || len(piece) == 0 {
		return nil, cmp.Or(err, io.EOF)
	}
	in.next = in.call.ask("read", nil)
	in.call.session.host.flush()
	return piece, nil
}

func (c *call) route(origins [][]byte) (targets []string, err error) {
	for some := range slices.Chunk(origins, pageValues) {
		var routed []string
		if err := c.ask("route", some).await(c.ctx, &routed); err != nil {
			return nil, err
		}
		targets = append(targets, routed...)
	}
	return targets, nil
}

func importChunk(c *call, arguments struct {
	Atomicity                  core.Atomicity
	SkipPresent, ApplyErasures bool
	Route, Progress            bool
	// AtHand says that the input will not keep the import waiting.
	AtHand bool
}) (any, error) {
	options := core.ImportOptions{Atomicity: arguments.Atomicity, SkipPresent: arguments.SkipPresent, ApplyErasures: arguments.ApplyErasures}
	if arguments.Route {
		options.RouteMany = c.route
	}
	if arguments.Progress {
		options.OnProgress = c.tellProgress
	}
	if arguments.AtHand && options.Atomicity != core.PerStream {
		defer collectSparingly()()
	}
	in := &hookInput{call: c, next: c.ask("read", nil)}
	report, err := c.store.Import(c.ctx, chunk.NewPieces(nil, in.nextPiece), &options)
	in.next.drop()

	type streamReport struct {
		_            struct{} `cbor:",toarray"`
		Stream       string
		Outcome      core.ImportOutcome
		Version, Got uint64
	}
	var page []streamReport
	for streams := range slices.Chunk(report.Streams, 4*pageValues) {
		page = page[:0]
		for _, s := range streams {
			page = append(page, streamReport{Stream: s.Stream, Outcome: s.Outcome, Version: s.Version, Got: s.Got})
		}
		c.tell("streams", page)
	}
	summary := []any{report.Sealed, report.Complete(), report.Imported, report.Skipped}
	return reported{summary, c.failure(err)}, nil
}
