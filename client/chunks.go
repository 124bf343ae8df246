package client

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/ferrylog/ferrylog/chunk"
	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/httpapi"
)

// Export writes events that the subject may read as a sealed chunk. It checks the chunk on its way,
// so that nil means that all of it has been written.
func (c *Client) Export(ctx context.Context, out io.Writer, options *core.ExportOptions) error {
	o := orZero(options)
	if err := refuseWithin(o.Within); err != nil {
		return err
	}
	q := query{}.list("stream", o.Streams).number("from", o.From).text("path", o.Path).flag("byStream", o.ByStream)
	return c.download(ctx, "/v1/export", q, out, o.OnProgress)
}

// ExportStream writes one stream, from a version on, as a sealed chunk.
func (c *Client) ExportStream(ctx context.Context, out io.Writer, stream string, from uint64) error {
	return c.Export(ctx, out, &core.ExportOptions{Streams: []string{stream}, From: from})
}

// Backup writes a backup of the server's store, and checks it as Export does.
func (c *Client) Backup(ctx context.Context, out io.Writer, options *core.BackupOptions) error {
	return c.download(ctx, "/v1/backup", query{}, out, orZero(options).OnProgress)
}

// tap is a writer whose failure can be told from that of the network.
type tap struct {
	out io.Writer
	err error
}

func (t *tap) Write(data []byte) (n int, _ error) {
	n, t.err = t.out.Write(data)
	return n, t.err
}

const progressBytes = 1 << 20

func (c *Client) download(ctx context.Context, path string, q query, out io.Writer, onProgress func(core.Progress)) error {
	response, err := c.get(ctx, path, q.values())
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if onProgress == nil {
		onProgress = func(core.Progress) {}
	}
	sink := &tap{out: out}
	var progress core.Progress
	reader, err := chunk.NewReader(io.TeeReader(response.Body, sink))
	for err == nil {
		var kind chunk.Kind
		switch kind, err = reader.Next(); kind {
		case chunk.KindBlock:
			progress.Events++
		case chunk.KindCorruptBlock:
			return core.Errorf(core.ErrCorrupt, "a block of stream %q was damaged on its way", reader.Heading.Stream)
		}
		if reader.Offset() >= progress.Bytes+progressBytes {
			progress.Bytes = reader.Offset()
			onProgress(progress)
		}
	}
	switch {
	case sink.err != nil:
		return core.AsError(sink.err)
	case err != io.EOF || reader == nil: //nolint:errorlint // a wrapped one is a failure of the network
		return brokeOff(ctx, err)
	}
	progress.Bytes, progress.Fraction = reader.Offset(), 1
	onProgress(progress)
	return nil
}

// ImportOptions are those of core.ImportOptions that can travel to a server.
type ImportOptions struct {
	Atomicity                  core.Atomicity
	SkipPresent, ApplyErasures bool
	// HexIDs turns each stream id of the chunk into hexadecimal, and Prefix is then put before it.
	HexIDs bool
	Prefix string
	// OnProgress, if set, is told how many bytes have been sent.
	OnProgress func(core.Progress)
}

// Import sends a chunk. The report says what landed, also when there is an error, unless that is
// core.ErrOutcomeUnknown: then run it again with SkipPresent.
func (c *Client) Import(ctx context.Context, in io.Reader, options *ImportOptions) (report core.ImportReport, err error) {
	o := orZero(options)
	q := query{}.text("atomicity", string(o.Atomicity)).flag("skipPresent", o.SkipPresent).
		flag("applyErasures", o.ApplyErasures).flag("hexIds", o.HexIDs).text("prefix", o.Prefix)
	// A transport may read a body after it has returned, so the caller's reader stays on this side of a pipe.
	body, pipe := io.Pipe()
	answered := make(chan error)
	go func() {
		r := request{method: http.MethodPost, path: "/v1/import", query: q.values(), bodyType: httpapi.TypeChunk, body: body, report: &report}
		err := c.exchange(ctx, r, &report)
		_ = body.Close()
		answered <- err
	}()
	_, copyErr := io.Copy(&meter{out: pipe, onProgress: o.OnProgress}, in)
	_ = pipe.CloseWithError(copyErr)
	switch err = <-answered; {
	case !isUnanswered(err):
		return report, err
	case copyErr != nil && !errors.Is(copyErr, io.ErrClosedPipe) && o.Atomicity != core.PerStream:
		return report, core.AsError(copyErr) // the server never saw the end of the chunk
	default:
		return report, outcomeUnknown(err)
	}
}

type meter struct {
	out        io.Writer
	onProgress func(core.Progress)
	progress   core.Progress
}

func (m *meter) Write(data []byte) (int, error) {
	n, err := m.out.Write(data)
	if m.progress.Bytes += int64(n); m.onProgress != nil {
		m.onProgress(m.progress)
	}
	return n, err
}
