package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"time"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/httpapi"
	"github.com/ferrylog/ferrylog/internal/jsonl"
)

// items yields the lines of a response, and an error unless the server says that they are all.
func items[T any](ctx context.Context, c *Client, path string, q query, refusal error, parse func(*jsonl.Reader, []byte) (T, error)) iter.Seq2[T, error] {
	values := q.flag("end", true).values()
	each := func(yield func(T, error) bool) error {
		if refusal != nil {
			return refusal
		}
		response, err := c.get(ctx, path, values)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		lines := jsonl.NewReader(response.Body)
		for {
			text, control, err := nextLine(ctx, lines)
			if err != nil {
				return err
			}
			if control != nil {
				_, _ = lines.Next() // reaching the end frees the connection for the next request
				return nil
			}
			item, err := parse(lines, text)
			if err != nil {
				return brokeOff(ctx, errors.New(err.Error()))
			}
			if !yield(item, nil) {
				return nil
			}
		}
	}
	return func(yield func(T, error) bool) {
		if err := each(yield); err != nil {
			yield(*new(T), err)
		}
	}
}

// nextLine returns an item's line or a control line, and turns the server's error line into an error.
func nextLine(ctx context.Context, lines *jsonl.Reader) (text []byte, control *httpapi.Control, err error) {
	text, err = lines.Next()
	switch {
	case errors.Is(err, io.EOF):
		return nil, nil, brokeOff(ctx, io.ErrUnexpectedEOF)
	case err != nil:
		return nil, nil, brokeOff(ctx, err)
	case bytes.HasPrefix(text, []byte(`{"stream":`)):
		return text, nil, nil
	}
	control = &httpapi.Control{}
	switch err := json.Unmarshal(text, control); {
	case control.Error != nil && err == nil:
		return nil, nil, control.Error
	case err != nil || !control.End && control.Cursor == nil:
		return nil, nil, brokeOff(ctx, errors.New("a line that the protocol does not have"))
	}
	return nil, control, nil
}

func parseEvent(lines *jsonl.Reader, text []byte) (core.Event, error) {
	var line jsonl.Line
	err := lines.Parse(text, &line)
	return line.Event, err
}

// watchedBody gives up on a read that gets nothing, not even a heartbeat.
type watchedBody struct {
	io.ReadCloser
}

func (b watchedBody) Read(into []byte) (int, error) {
	defer time.AfterFunc(3*httpapi.Heartbeat, func() { _ = b.Close() }).Stop()
	return b.ReadCloser.Read(into)
}
