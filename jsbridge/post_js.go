package jsbridge

import (
	"context"
	"syscall/js"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/httpapi"
)

// post sends a request through wasm/src/post.ts, which calls back exactly once.
func post(ctx context.Context, r request) (response, error) {
	outcomes := make(chan js.Value, 1)
	var done js.Func
	done = js.FuncOf(func(_ js.Value, args []js.Value) any {
		done.Release()
		outcomes <- args[0]
		return nil
	})
	body := js.Global().Get("Uint8Array").New(len(r.body))
	js.CopyBytesToJS(body, r.body)
	controller := js.Global().Call("ferrylogPost", r.url, r.mediaType, r.cookies, r.headers, body, httpapi.ProtocolHeader, done)
	select {
	case outcome := <-outcomes:
		return responseOf(outcome, r.url)
	case <-ctx.Done():
		controller.Call("abort")
		return response{}, core.AsError(ctx.Err())
	}
}

func responseOf(outcome js.Value, url string) (response, error) {
	if failure := outcome.Get("failure"); !failure.IsUndefined() {
		return response{}, core.Errorf(core.ErrUnavailable, "no answer from %s: %s", url, failure.String())
	}
	body := outcome.Get("body")
	r := response{status: outcome.Get("status").Int(), protocol: outcome.Get("protocol").String(), body: make([]byte, body.Length())}
	js.CopyBytesToGo(r.body, body)
	if refusal := outcome.Get("refusal"); !refusal.IsUndefined() {
		r.refusal = &core.Error{
			Code: core.Code(refusal.Get("code").String()), Message: refusal.Get("message").String(), Stream: refusal.Get("stream").String(),
		}
	}
	return r, nil
}
