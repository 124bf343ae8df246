package doctest

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ferrylog/ferrylog/browsertests/browser"
	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/memstore"
	"github.com/ferrylog/ferrylog/server"
)

var sampleMarker = regexp.MustCompile(`(?m)^[ \t]*// sample: (\S+)\n`)

// fillFrames copies the frames in a directory of testdata to a new one, with the samples in their places.
func fillFrames(t *testing.T, frames string, languages ...string) (dir string, names []string) {
	var waiting []sample
	for _, p := range readPages(t) {
		waiting = append(waiting, slices.DeleteFunc(p.samples, func(s sample) bool { return !slices.Contains(languages, s.language) })...)
	}
	dir = t.TempDir()
	entries, err := os.ReadDir(frames)
	must(t, err)
	for _, entry := range entries {
		frame, err := os.ReadFile(filepath.Join(frames, entry.Name()))
		must(t, err)
		filled := sampleMarker.ReplaceAllStringFunc(string(frame), func(marker string) string {
			place := sampleMarker.FindStringSubmatch(marker)[1]
			i := slices.IndexFunc(waiting, func(s sample) bool { return s.place == place })
			if i < 0 {
				t.Fatalf("%s wants a sample at %s, and there is none left", entry.Name(), place)
			}
			s := waiting[i]
			waiting = slices.Delete(waiting, i, i+1)
			return s.code
		})
		must(t, os.WriteFile(filepath.Join(dir, entry.Name()), []byte(filled), 0o600))
		names = append(names, entry.Name())
	}
	for _, s := range waiting {
		t.Errorf("the sample at line %d needs a frame in %s with the line // sample: %s", s.line, frames, s.place)
	}
	return dir, names
}

func run(t *testing.T, dir, program string, args ...string) {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
}

func TestGoSamples(t *testing.T) {
	frames := filepath.Join(root, "internal/doctest/testdata/go")
	dir, names := fillFrames(t, frames, "go")
	replace := map[string]string{}
	for _, name := range names {
		replace[filepath.Join(frames, name)] = filepath.Join(dir, name)
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replace})
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o600))
	run(t, frames, "go", "test", "-count=1", "-timeout=2m", "-vet=off", "-overlay", filepath.Join(dir, "overlay.json"))
}

// TestJavaScriptSamples checks the types of each frame, and then loads it in a page of an origin of its own.
func TestJavaScriptSamples(t *testing.T) {
	dir, names := fillFrames(t, "testdata/js", "js", "javascript", "jsx", "ts", "typescript", "tsx")
	names = slices.DeleteFunc(names, func(name string) bool { return name == "tsconfig.json" || name == "support.ts" })
	must(t, os.Mkdir(filepath.Join(dir, "node_modules"), 0o700))
	must(t, os.Symlink(root, filepath.Join(dir, "node_modules/ferrylog")))
	for _, name := range []string{"react", "react-dom", "@types"} {
		must(t, os.Symlink(filepath.Join(root, "node_modules", name), filepath.Join(dir, "node_modules", name)))
	}
	run(t, dir, filepath.Join(root, "node_modules/.bin/tsc"))
	bundle := []string{"--bundle", "--format=esm", "--outdir=out", "--loader:.wasm=copy", "worker=ferrylog/worker.js", "ferrylog=ferrylog/ferrylog.wasm"}
	for _, name := range names {
		bundle = append(bundle, name+"="+name)
	}
	run(t, dir, filepath.Join(root, "node_modules/.bin/esbuild"), bundle...)

	b, err := browser.Start(context.Background(), browser.Options{})
	must(t, err)
	defer b.Close()
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			store := memstore.Open()
			defer store.Close()
			handler, err := server.New(store, tokenIsSubject, nil)
			must(t, err)
			site := browser.Serve(browser.Site{
				Dirs:     map[string]string{"/out/": filepath.Join(dir, "out")},
				Handlers: map[string]http.Handler{"/events/": http.StripPrefix("/events", handler)},
			})
			defer site.Close()
			defer handler.Close()
			tab, err := b.NewTab(site.URL)
			must(t, err)
			defer tab.Close()
			must(t, tab.Eval(nil, `async (url) => { await import(url) }`, fmt.Sprintf("/out/%s.js", name)))
			for _, exception := range tab.Exceptions() {
				t.Errorf("uncaught: %s", exception)
			}
		})
	}
}

func tokenIsSubject(r *http.Request) (server.Grant, error) {
	subject, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !ok {
		return server.Grant{}, core.ErrUnauthenticated
	}
	return server.Grant{Subject: subject, Read: core.Scope{""}, Write: core.Scope{""}}, nil
}
