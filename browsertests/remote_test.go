package browsertests

import (
	"encoding/json"
	"io"
	"net/http"
	"testing"
	"time"
)

// remotePage runs statements in a browser that has no driver: the page asks for them, and posts
// what came of them.
type remotePage struct {
	orders  chan []any
	results chan remoteResult
}

type remoteResult struct {
	Value json.RawMessage
	Error string
}

const remoteHTML = `<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,"><script type="module">
const AsyncFunction = (async () => {}).constructor
for (;;) {
	const [statements, ...args] = await (await fetch('/remote/order', { method: 'POST' })).json()
	const result = await Promise.resolve()
		.then(() => new AsyncFunction('...args', statements)(...args))
		.then((value) => ({ value }), (error) => ({ error: error + '\n' + error?.stack }))
	await fetch('/remote/result', { method: 'POST', body: JSON.stringify(result) })
}
</script>`

func (p *remotePage) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/remote/order":
		select {
		case order := <-p.orders:
			_ = json.NewEncoder(w).Encode(order)
		case <-r.Context().Done():
		}
	case "/remote/result":
		var result remoteResult
		if err := json.NewDecoder(r.Body).Decode(&result); err != nil {
			result.Error = err.Error()
		}
		p.results <- result
	default:
		_, _ = io.WriteString(w, remoteHTML)
	}
}

func newRemotePage() *remotePage {
	return &remotePage{orders: make(chan []any), results: make(chan remoteResult, 1)}
}

// abandonOrders answers the request that a killed page has left, which would take the next order.
func (p *remotePage) abandonOrders() {
	select {
	case p.orders <- nil:
	case <-time.After(100 * time.Millisecond):
	}
}

// run is inPage for this page. It returns the JSON of what the statements return.
func (p *remotePage) run(t *testing.T, statements string, args ...any) json.RawMessage {
	t.Helper()
	timeout := time.After(2 * time.Minute)
	select {
	case p.orders <- append([]any{statements}, args...):
	case <-timeout:
		t.Fatal("the page does not ask for work")
	}
	select {
	case result := <-p.results:
		if result.Error != "" {
			t.Fatal(result.Error)
		}
		return result.Value
	case <-timeout:
		t.Fatal("the page does not answer")
		return nil
	}
}
