package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/storage"
	"github.com/chromedp/chromedp"

	"github.com/ferrylog/ferrylog/browsertests/browser"
)

// site serves the pages' scripts and the workloads. All origins share it.
func (e *env) site() *http.ServeMux {
	return fixture(e, "site", func(e *env) *http.ServeMux {
		site := http.NewServeMux()
		serveDir(site, "/web/", "web")
		serveDir(site, "/dist/", e.dist)
		serveDir(site, "/dexie/", "node_modules/dexie/dist/modern")
		return site
	})
}

func serveDir(site *http.ServeMux, prefix, dir string) {
	files := http.StripPrefix(prefix, http.FileServer(http.Dir(dir)))
	site.HandleFunc(prefix, func(w http.ResponseWriter, r *http.Request) {
		// Without a cache, an origin that holds events starts as coldly as a new one.
		w.Header().Set("Cache-Control", "no-store")
		files.ServeHTTP(w, r)
	})
}

// publish offers a workload to the pages in one of its forms, and returns its name there.
func (e *env) publish(w workload, form string) string {
	return fixture(e, "published "+w.key()+" "+form, func(e *env) string {
		path := "/workloads/" + w.key() + "/" + form
		var content []byte
		switch form {
		case "server":
			return e.publishServer(w.key(), e.openCopy(w))
		case "chunk":
			content = e.chunkOf(w)
		case "json":
			content = w.asJSON()
		case "streams":
			content = must(json.Marshal(e.shuffled(w)))
		}
		e.site().HandleFunc(path, func(out http.ResponseWriter, r *http.Request) {
			out.Header().Set("Cache-Control", "no-store")
			http.ServeContent(out, r, "", time.Time{}, bytes.NewReader(content))
		})
		return w.key()
	})
}

func (e *env) publishServer(name string, store ferrylogStore) string {
	path := "/workloads/" + name + "/server"
	e.site().Handle(path+"/", http.StripPrefix(path, e.handler(store.Store)))
	return name
}

func (e *env) publishEmptyServer() string {
	dir := e.tempDir()
	return e.publishServer(filepath.Base(dir), e.keepOpen(dir))
}

func (w workload) asJSON() []byte {
	events := make([]map[string]any, 0, w.count)
	for v := range w.events {
		events = append(events, map[string]any{"stream": v.stream, "version": v.version, "type": v.kind, "data": json.RawMessage(v.data)})
	}
	return must(json.Marshal(events))
}

// command runs a program, and returns what it printed.
func (e *env) command(program string, args ...string) []byte {
	return output(exec.CommandContext(e.ctx, program, args...))
}

func output(cmd *exec.Cmd) []byte {
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	printed, err := cmd.Output()
	if err != nil {
		check(fmt.Errorf("%s: %w\n%s", cmd, err, &complaints))
	}
	return printed
}

// origin is a place with its own storage. Chromium keeps each in separate files, so one store's
// garbage and compactions are not another's.
type origin struct {
	chromium *browser.Browser
	url      string
}

func (e *env) newOrigin(engine browser.Engine) origin {
	chromium := fixture(e, "chromium "+string(engine), func(e *env) *browser.Browser {
		flags := map[string]any{"js-flags": "--expose-gc"}
		chromium := must(browser.Start(e.ctx, browser.Options{Profile: e.tempDir(), Engine: engine, Flags: flags}))
		e.cleanup(chromium.Close)
		return chromium
	})
	site := e.site()
	server := browser.Serve(browser.Site{Handlers: map[string]http.Handler{"/{dir}/": site}})
	e.cleanup(func() error { server.CloseClientConnections(); server.Close(); return nil })
	return origin{chromium, server.URL}
}

// page is a tab that runs the scripts in web/.
type page struct {
	origin
	tab *browser.Tab
}

func (o origin) openPage(e *env) page {
	tab := must(o.chromium.NewTab(o.url))
	tab.Timeout = 10 * time.Minute
	e.cleanup(func() error { tab.Close(); return nil })
	// Otherwise DevTools keeps a copy of every response.
	must(chromedp.Call(tab.Context(), network.Disable, struct{}{}))
	return page{o, tab}
}

// run calls a function that a script exports.
func (p page) run(script, function string, args ...any) sample {
	var answer struct {
		Values []float64
		Tally  tally
	}
	const call = `async (script, name, args) => (await import('/web/' + script + '.js'))[name](...(args ?? []))`
	check(p.tab.Eval(&answer, call, script, function, args))
	return sample{answer.Values, answer.Tally}
}

// wipe deletes the origin's IndexedDB files.
func (p page) wipe() {
	must(chromedp.Call(p.tab.Context(), storage.ClearDataForOrigin, storage.ClearDataForOriginParams{Origin: p.url, StorageTypes: "indexeddb"}))
}
