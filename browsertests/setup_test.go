package browsertests

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/ferrylog/ferrylog/browsertests/browser"
)

// projectRoot is the checkout, as seen from this package's directory.
const projectRoot = ".."

// soaking asks for the long versions of tests.
var soaking = os.Getenv("FERRYLOG_SOAK") != ""

// scratch holds what is built once for the whole run.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "ferrylog-browsertests-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

// command runs a program in the checkout, with env added to its environment, and returns its output.
func command(env []string, name string, args ...string) (string, error) {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = projectRoot, append(os.Environ(), env...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd, err, output, &stderr)
	}
	return strings.TrimSpace(string(output)), nil
}

// buildOnce returns a function that gives a directory which build has filled, on first use only.
func buildOnce(name string, build func(dir string) error) func(testing.TB) string {
	once := sync.OnceValues(func() (string, error) {
		dir := filepath.Join(scratch, name)
		if err := os.Mkdir(dir, 0o700); err != nil {
			return "", err
		}
		return dir, build(dir)
	})
	return func(t testing.TB) string {
		t.Helper()
		dir, err := once()
		must(t, err)
		return dir
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// serve serves the site until the test ends.
func serve(t testing.TB, site browser.Site) *httptest.Server {
	server := browser.Serve(site)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server
}

// startBrowser starts Chromium, which runs until the test ends.
func startBrowser(t testing.TB, options browser.Options) *browser.Browser {
	t.Helper()
	b, err := browser.Start(context.Background(), options)
	must(t, err)
	t.Cleanup(func() {
		if err := b.Close(); err != nil {
			t.Error(err)
		}
	})
	return b
}

// openTab opens a page. An uncaught exception in it fails the test, and a failed test shows its console.
func openTab(t testing.TB, b *browser.Browser, url string) *browser.Tab {
	t.Helper()
	tab, err := b.NewTab(url)
	must(t, err)
	t.Cleanup(func() {
		for _, exception := range tab.Exceptions() {
			t.Errorf("uncaught in the page: %s", exception)
		}
		if console := tab.Console(); t.Failed() && len(console) > 0 {
			t.Logf("console of %s:\n%s", url, strings.Join(console, "\n"))
		}
	})
	return tab
}

// eval calls a JavaScript function in the tab and returns its result. If it throws, the test ends.
func eval[T any](t testing.TB, tab *browser.Tab, function string, args ...any) T {
	t.Helper()
	var result T
	must(t, tab.Eval(&result, function, args...))
	return result
}

// onEachEngine runs test once for each of Chromium's IndexedDB engines.
func onEachEngine(t *testing.T, test func(t *testing.T, engine browser.Engine)) {
	for _, engine := range browser.Engines {
		t.Run(string(engine), func(t *testing.T) { test(t, engine) })
	}
}
