package browsertests

import (
	"bytes"
	"errors"
	"image/png"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/ferrylog/ferrylog/browsertests/browser"
)

func TestHarnessReportsWhatThePageDoes(t *testing.T) {
	site := serve(t, browser.Site{})
	tab, err := startBrowser(t, browser.Options{}).NewTab(site.URL)
	must(t, err)

	const text = "a\"`${b}\u2028</script>"
	if got := eval[[]string](t, tab, `async (a, b) => [b, a]`, text, "x"); !slices.Equal(got, []string{"x", text}) {
		t.Errorf("arguments came back as %q", got)
	}
	err = tab.Eval(nil, `async () => { throw Object.assign(new RangeError('no'), { code: 'quota' }) }`)
	if thrown, ok := errors.AsType[*browser.ScriptError](err); !ok || thrown.Code != "quota" || thrown.Name != "RangeError" {
		t.Errorf("a thrown error came back as %v", err)
	}

	must(t, tab.SetViewport(390, 700))
	shot, err := tab.Screenshot()
	must(t, err)
	if size, err := png.DecodeConfig(bytes.NewReader(shot)); err != nil || size.Width != 390 {
		t.Errorf("the screenshot is %d wide: %v", size.Width, err)
	}

	must(t, tab.Eval(nil, `() => { console.log('hello'); setTimeout(() => { throw new Error('loose') }) }`))
	for deadline := time.Now().Add(time.Minute); len(tab.Exceptions()) == 0; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the uncaught exception was not captured")
		}
	}
	if !slices.Contains(tab.Console(), "hello") {
		t.Errorf("the console holds %q", tab.Console())
	}
}

func TestHarnessUsesTheChosenEngine(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine browser.Engine) {
		site := serve(t, browser.Site{})
		b := startBrowser(t, browser.Options{Engine: engine})
		const version = `version => new Promise(resolve => {
			indexedDB.open('kept', version ?? undefined).onsuccess = event => resolve(event.target.result.version)
		})`
		eval[int](t, openTab(t, b, site.URL), version, 7)
		must(t, b.Restart())
		eval[int](t, openTab(t, b, site.URL), version, 8)
		b.Kill()
		must(t, b.Restart())
		if got := eval[int](t, openTab(t, b, site.URL), version, nil); got < 7 {
			t.Errorf("after two restarts the database has version %d", got)
		}
		levelDB, err := fs.Glob(os.DirFS(filepath.Join(b.Profile(), "Default", "IndexedDB")), "*.leveldb")
		must(t, err)
		if (len(levelDB) > 0) != (engine == browser.LevelDB) {
			t.Errorf("the profile's LevelDB directories are %q", levelDB)
		}
	})
}

func TestHarnessRefusesAMissingChromium(t *testing.T) {
	t.Setenv("FERRYLOG_CHROMIUM", filepath.Join(t.TempDir(), "absent"))
	if _, err := browser.Start(t.Context(), browser.Options{}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}
