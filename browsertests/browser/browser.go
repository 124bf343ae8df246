// Package browser drives a real headless Chromium for the browser tests and the benchmarks.
package browser

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/chromedp/chromedp"
)

// Engine is one of the databases that Chromium keeps IndexedDB in.
type Engine string

// The engines. LevelDB is what Chromium has long used, and SQLite is what it is moving to.
const (
	LevelDB Engine = "leveldb"
	SQLite  Engine = "sqlite"
)

// Engines lists every Engine.
var Engines = []Engine{LevelDB, SQLite}

const closeTimeout = 20 * time.Second

// Options says how to start Chromium.
type Options struct {
	// Profile is the directory of the on-disk profile. If it is empty, the browser gets a
	// temporary one, which lasts across Restart and which Close removes.
	Profile string
	// Engine is LevelDB unless set.
	Engine Engine
	// Flags are further command-line switches, without their dashes: a string or true each.
	Flags map[string]any
}

// Browser is a Chromium process and its profile.
type Browser struct {
	parent      context.Context
	options     Options
	ownsProfile bool

	ctx     context.Context
	release context.CancelFunc // nil while no process runs
}

// Find returns the program named by FERRYLOG_CHROMIUM, or else a Chromium or Chrome on PATH.
func Find() (string, error) {
	if chosen := os.Getenv("FERRYLOG_CHROMIUM"); chosen != "" {
		path, err := exec.LookPath(chosen)
		if err != nil {
			return "", fmt.Errorf("FERRYLOG_CHROMIUM: %w", err)
		}
		return path, nil
	}
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("no Chromium on PATH: run `sudo apt-get install -y chromium`, or set FERRYLOG_CHROMIUM to its path")
}

// Start starts Chromium. It runs until Close, Kill or the end of ctx.
func Start(ctx context.Context, options Options) (*Browser, error) {
	b := &Browser{parent: ctx, options: options}
	if options.Profile == "" {
		profile, err := os.MkdirTemp("", "ferrylog-chromium-")
		if err != nil {
			return nil, err
		}
		b.options.Profile, b.ownsProfile = profile, true
	}
	if err := b.launch(); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (b *Browser) launch() error {
	path, err := Find()
	if err != nil {
		return err
	}
	// chromedp's defaults turn off background networking, sync and the first-run page, and add
	// --no-sandbox for root alone.
	flags := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(path),
		chromedp.UserDataDir(b.options.Profile),
		chromedp.ModifyCmdFunc(ownProcessGroup),
		chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-quic", true),
	)
	// Chromium's own toolbar has web pages, whose loading would slow each start.
	disabled := "Translate,WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,InitialWebUI,WebUIReloadButton,PreloadTopChromeWebUI"
	if b.options.Engine == SQLite {
		flags = append(flags, chromedp.Flag("enable-features", "IdbSqliteBackingStore"))
	} else {
		disabled += ",IdbSqliteBackingStore"
	}
	flags = append(flags, chromedp.Flag("disable-features", disabled))
	for name, value := range b.options.Flags {
		flags = append(flags, chromedp.Flag(name, value))
	}
	allocator, release := chromedp.NewExecAllocator(b.parent, flags...)
	ctx, cancel := chromedp.NewContext(allocator)
	stop := func() { cancel(); release() }
	if err := chromedp.Do(ctx); err != nil {
		stop()
		return fmt.Errorf("start %s: %w", path, err)
	}
	b.ctx, b.release = ctx, stop
	return nil
}

// Profile returns the directory of the browser's profile.
func (b *Browser) Profile() string { return b.options.Profile }

// Kill ends all of the browser's processes at once, as kill -9 does. Restart brings it back.
func (b *Browser) Kill() {
	if b.release != nil {
		b.release()
		b.release = nil
	}
}

// Quit shuts the browser down in good order and keeps its profile. Restart brings it back.
func (b *Browser) Quit() error {
	if b.release == nil {
		return nil
	}
	defer b.Kill()
	if b.ctx.Err() != nil {
		return nil // it has already gone
	}
	ctx, cancel := context.WithTimeout(b.ctx, closeTimeout)
	defer cancel()
	return chromedp.Cancel(ctx)
}

// Restart quits the browser if it is running, and starts it on the same profile with no tabs.
func (b *Browser) Restart() error {
	if err := b.Quit(); err != nil {
		return err
	}
	return b.launch()
}

// Close quits the browser and removes its profile if that is a temporary one.
func (b *Browser) Close() error {
	if !b.ownsProfile {
		return b.Quit()
	}
	b.Kill()
	// Processes that were just killed can add a last file while the directory is being removed.
	var err error
	for range 20 {
		if err = os.RemoveAll(b.options.Profile); err == nil {
			break
		}
		time.Sleep(50 * time.Millisecond)
	}
	return err
}
