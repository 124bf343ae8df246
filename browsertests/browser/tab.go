package browser

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/chromedp/cdproto/inspector"
	"github.com/chromedp/chromedp"
)

// Tab is one page of a Browser. Its methods may be called concurrently.
type Tab struct {
	// Timeout bounds each call on the tab. It starts at two minutes.
	Timeout time.Duration

	ctx     context.Context
	close   context.CancelFunc
	crashed context.Context

	mu         sync.Mutex
	console    []string
	exceptions []string
}

var errCrashed = errors.New("the tab crashed")

// NewTab opens url in a new tab and waits for it to load.
func (b *Browser) NewTab(url string) (*Tab, error) {
	ctx, cancel := chromedp.NewContext(b.ctx)
	crashed, crash := context.WithCancel(context.Background())
	t := &Tab{Timeout: 2 * time.Minute, ctx: ctx, close: cancel, crashed: crashed}
	err := chromedp.Listen(ctx, func(event any) {
		if _, ok := event.(*inspector.EventTargetCrashed); ok {
			crash()
		}
	})
	if err == nil {
		t.record()
		err = t.Navigate(url)
	}
	if err != nil {
		cancel()
		return nil, fmt.Errorf("open %s: %w", url, err)
	}
	return t, nil
}

func (t *Tab) record() {
	messages := chromedp.Console(t.ctx)
	go func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			t.mu.Lock()
			t.console = append(t.console, message.Text)
			if message.IsException() {
				t.exceptions = append(t.exceptions, message.String())
			}
			t.mu.Unlock()
		}
	}()
}

// Context is the tab's chromedp context, for DevTools commands through chromedp.Call.
func (t *Tab) Context() context.Context { return t.ctx }

// Close closes the tab.
func (t *Tab) Close() { t.close() }

// Console returns what the page has logged so far, uncaught exceptions included.
func (t *Tab) Console() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.console)
}

// Exceptions returns the page's uncaught exceptions and unhandled rejections so far.
func (t *Tab) Exceptions() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.exceptions)
}

// Run runs a chromedp action in the tab. It fails if the tab crashes or its Timeout passes.
func Run[T any](t *Tab, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(t.ctx, t.Timeout)
	defer cancel()
	defer context.AfterFunc(t.crashed, cancel)()
	result, err := chromedp.Run(ctx, action)
	if err != nil && t.crashed.Err() != nil {
		err = errCrashed
	}
	return result, err
}

// Do runs chromedp steps, such as clicks and key presses, in order.
func (t *Tab) Do(steps ...chromedp.Action[chromedp.Void]) error {
	_, err := Run(t, chromedp.Steps(steps...))
	return err
}

// Navigate loads url in the tab.
func (t *Tab) Navigate(url string) error { return t.Do(chromedp.Navigate(url)) }

// SetViewport sets the size of the page in CSS pixels.
func (t *Tab) SetViewport(width, height int) error {
	return t.Do(chromedp.EmulateViewport(int64(width), int64(height)))
}

// Screenshot returns the whole page as a PNG image.
func (t *Tab) Screenshot() ([]byte, error) { return Run(t, chromedp.FullScreenshot(100)) }

// ScriptError is what a function given to Eval threw.
type ScriptError struct {
	Name    string
	Message string
	// Code is the error's code property, if that is a string.
	Code  string
	Stack string
}

func (e *ScriptError) Error() string {
	return fmt.Sprintf("%s: %s\n%s", e.Name, e.Message, e.Stack)
}

const evalTemplate = `(async () => {
	try {
		return JSON.stringify({ value: await (%s
		)(...(JSON.parse(%s) ?? [])) })
	} catch (e) {
		const code = typeof e?.code === 'string' ? e.code : ''
		return JSON.stringify({ error: { name: e?.name, message: String(e?.message ?? e), code, stack: e?.stack } })
	}
})()`

// Eval calls a JavaScript function, which may be async, in the page. Arguments and the result
// travel as JSON, and result may be nil. What the function throws comes back as a *ScriptError.
//
//	var sum int
//	err := tab.Eval(&sum, `async (a, b) => a + b`, 1, 2)
func (t *Tab) Eval(result any, function string, args ...any) error {
	encoded, err := json.Marshal(args)
	if err != nil {
		return err
	}
	literal, err := json.Marshal(string(encoded))
	if err != nil {
		return err
	}
	answer, err := Run(t, chromedp.Evaluate[string](fmt.Sprintf(evalTemplate, function, literal), chromedp.EvalAwaitPromise))
	if err != nil {
		return err
	}
	outcome := struct {
		Value any
		Error *ScriptError
	}{Value: result}
	if err := json.Unmarshal([]byte(answer), &outcome); err != nil {
		return fmt.Errorf("decode the script's result: %w", err)
	}
	if outcome.Error != nil {
		return outcome.Error
	}
	return nil
}
