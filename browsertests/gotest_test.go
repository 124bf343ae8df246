package browsertests

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/storage"
	"github.com/chromedp/chromedp"

	"github.com/ferrylog/ferrylog/browsertests/browser"
)

var idbstoreTestBinary = buildOnce("idbstore", func(dir string) error {
	wasm := []string{"GOOS=js", "GOARCH=wasm"}
	binary := filepath.Join(dir, "test.wasm")
	if _, err := command(wasm, "go", "test", "-c", "-o", binary, "./idbstore"); err != nil {
		return err
	}
	// The suite runs on code that was rewritten as the package's is.
	const optimize = `import fs from 'node:fs'; import { optimize } from './wasm/optimize/index.js'
		fs.writeFileSync(process.argv[1], optimize(fs.readFileSync(process.argv[1]), { withLines: true }))`
	if _, err := command(nil, "node", "--input-type=module", "-e", optimize, binary); err != nil {
		return err
	}
	goRoot, err := command(nil, "go", "env", "GOROOT")
	if err != nil {
		return err
	}
	loader, err := os.ReadFile(filepath.Join(goRoot, "lib", "wasm", "wasm_exec.js"))
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "wasm_exec.js"), loader, 0o600)
})

// stage is a browser and an origin that serves idbstore's test binary.
type stage struct {
	*browser.Browser
	t      *testing.T
	origin string
	host   *http.ServeMux
}

func newStage(t *testing.T, engine browser.Engine) *stage {
	s := &stage{t: t, host: http.NewServeMux()}
	s.origin = serve(t, browser.Site{
		Dirs:     map[string]string{"/wasm/": idbstoreTestBinary(t), "/gotest/": "gotest"},
		Handlers: map[string]http.Handler{"/host/": s.host},
	}).URL
	s.Browser = startBrowser(t, browser.Options{Engine: engine})
	return s
}

// offer lets the test binary ask for an action, with at most one number as its argument.
func (s *stage) offer(action string, do func(number int) (answer string, err error)) {
	s.host.HandleFunc("POST /host/"+action, func(w http.ResponseWriter, r *http.Request) {
		_, argument, _ := strings.Cut(r.URL.RawQuery, "=")
		number, _ := strconv.Atoi(argument)
		answer, err := do(number)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		_, _ = io.WriteString(w, answer)
	})
}

// offerDevTools lets the test binary clear the origin's data and set its quota.
func (s *stage) offerDevTools(tab *browser.Tab) {
	s.offer("clear", func(int) (string, error) {
		_, err := chromedp.Call(tab.Context(), storage.ClearDataForOrigin,
			storage.ClearDataForOriginParams{Origin: s.origin, StorageTypes: "indexeddb"})
		return "", err
	})
	s.offer("quota", func(bytes int) (string, error) {
		_, err := chromedp.Call(tab.Context(), storage.OverrideQuotaForOrigin,
			storage.OverrideQuotaForOriginParams{Origin: s.origin, QuotaSize: new(float64(bytes))})
		return "", err
	})
}

func (s *stage) tab() *browser.Tab {
	tab := openTab(s.t, s.Browser, s.origin)
	tab.Timeout = 6 * time.Minute
	return tab
}

// exitError is a run of the test binary that failed, or passed no test.
type exitError struct {
	Code   int
	Output string
}

func (e *exitError) Error() string {
	return fmt.Sprintf("the test binary failed or ran no tests (exit code %d):\n%s", e.Code, e.Output)
}

const runInWorker = `args => new Promise(resolve => {
	const worker = new Worker('/gotest/worker.js')
	let output = ''
	worker.onmessage = ({ data }) => {
		output += data.output ?? ''
		if ('code' in data) resolve({ code: data.code, output })
	}
	worker.onerror = event => {
		event.preventDefault()
		resolve({ code: -1, output: output + event.message })
	}
	worker.postMessage(args)
})`

// goTest runs the test binary in a worker of the tab, and returns what it printed.
func goTest(tab *browser.Tab, flags ...string) (string, error) {
	var run exitError
	if err := tab.Eval(&run, runInWorker, append(flags, "-test.v", "-test.timeout=5m")); err != nil {
		return "", err
	}
	if run.Code != 0 || !strings.Contains(run.Output, "--- PASS: ") {
		return "", &run
	}
	return run.Output, nil
}

// play runs one test of the binary, named without its TestStaged prefix.
func play(tab *browser.Tab, part string) error {
	_, err := goTest(tab, "-test.run=^TestStaged"+part+"$")
	return err
}
