package browsertests

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/ferrylog/ferrylog/browsertests/browser"
	"github.com/ferrylog/ferrylog/client"
	"github.com/ferrylog/ferrylog/core"
)

type inspectorPage struct {
	*browser.Tab
	t      *testing.T
	server *client.Client
}

// expect waits until an element that can be seen has the text in it.
func (p inspectorPage) expect(selector, text string) {
	p.t.Helper()
	eval[any](p.t, p.Tab, `async (selector, text) => {
		const texts = () => [...document.querySelectorAll(selector)].filter((e) => e.checkVisibility()).map((e) => e.textContent)
		for (let tries = 0; !texts().some((found) => found.includes(text)); tries++) {
			if (tries > 1500) throw new Error(selector + ' lacks ' + text + ': ' + texts().slice(0, 5))
			await new Promise((resolve) => setTimeout(resolve, 20))
		}
	}`, selector, text)
}

func (p inspectorPage) click(selector, text string) {
	p.t.Helper()
	p.expect(selector, text)
	eval[any](p.t, p.Tab, `(selector, text) => [...document.querySelectorAll(selector)].find((e) => e.textContent.includes(text)).click()`, selector, text)
}

func (p inspectorPage) append(stream, eventType, payload string) {
	p.t.Helper()
	_, err := p.server.Append(p.t.Context(), stream, []core.NewEvent{{Type: eventType, Payload: []byte(payload)}}, nil)
	must(p.t, err)
}

const inspectorMarkup = `<img src=x onerror=alert(1)>`

func TestInspector(t *testing.T) {
	address, _ := startServe(t, filepath.Join(t.TempDir(), "store"))
	server, err := client.New(address.String(), &client.Options{Token: serveToken})
	must(t, err)
	p := inspectorPage{openTab(t, startBrowser(t, browser.Options{}), address.String()), t, server}
	for i := range 150 {
		p.append("cart/"+string(rune('a'+i/26))+string(rune('a'+i%26)), "ItemAdded", `{"sku":"rope-12mm","quantity":3,"note":"for the morning crossing"}`)
	}
	p.append("notes/"+inspectorMarkup, inspectorMarkup, `{"text":"`+inspectorMarkup+`","big":12345678901234567890}`)
	p.append("scans", "Uploaded", "\xff\x00")

	must(t, p.Do(chromedp.SendKeys("#token", "wrong"+kb.Enter)))
	p.expect("#problem", "unauthenticated")
	must(t, p.Do(chromedp.SendKeys("#token", serveToken+kb.Enter)))
	p.expect("#status", "Live")
	p.expect("#events li:first-child", "base64 /wA=")
	p.click("#events summary", inspectorMarkup)
	p.expect("#events pre", `"big": 12345678901234567890`)
	p.click("#older", "Older")
	p.expect("#events li:nth-child(100)", "#53")

	p.append("cart/aa", "CheckedOut", `{}`)
	p.expect("#events li:first-child", "CheckedOut")
	p.expect("#peak", "1")
	p.checkLooks()
	p.browseAndErase()
	p.exportAndImport()

	if eval[int](t, p.Tab, `() => document.querySelectorAll('main img').length`) > 0 {
		t.Error("an event's text became markup")
	}
	if p.Eval(nil, `() => { document.body.innerHTML = '<b>' }`) == nil {
		t.Error("the page's policy lets text become markup")
	}
	p.click("#sign-out", "Sign out")
	p.expect("#sign-in", "Sign in")
	must(t, p.Navigate(address.String()+"/?again#token="+serveToken))
	p.expect("#status", "Live")
	if fragment := eval[string](t, p.Tab, `() => location.hash`); fragment != "" {
		t.Errorf("the address keeps %s", fragment)
	}
}

// checkLooks also saves screenshots into FERRYLOG_SCREENSHOTS, if that names a directory.
func (p inspectorPage) checkLooks() {
	for name, width := range map[string]int{"phone": 375, "desktop": 1280} {
		must(p.t, p.SetViewport(width, 800))
		if eval[bool](p.t, p.Tab, `() => document.documentElement.scrollWidth > innerWidth`) {
			p.t.Errorf("the page scrolls sideways on a %s", name)
		}
		if dir := os.Getenv("FERRYLOG_SCREENSHOTS"); dir != "" {
			image, err := p.Screenshot()
			must(p.t, err)
			must(p.t, os.WriteFile(filepath.Join(dir, "inspector-"+name+".png"), image, 0o600))
		}
	}
}

func (p inspectorPage) browseAndErase() {
	p.expect("#streams li:nth-child(3)", "scans")
	p.click("#streams button", "cart/")
	p.click("#more-streams", "More")
	p.expect("#streams li:nth-child(150)", "ft")
	p.click("#streams button", "aa")
	p.expect("#events li:last-child", "#1cart/aa v1")
	must(p.t, p.server.TruncateStream(p.t.Context(), "cart/aa", 2))
	p.expect("#events li:only-child", "CheckedOut")
}

func (p inspectorPage) exportAndImport() {
	dir := p.t.TempDir()
	_, err := chromedp.CallBrowser(p.Context(), cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: dir})
	must(p.t, err)
	must(p.t, p.Do(chromedp.Click("#export")))
	file := filepath.Join(dir, "cart-aa.nxch")
	for range 1500 {
		if info, err := os.Stat(file); err == nil && info.Size() > 0 {
			break
		}
		time.Sleep(20 * time.Millisecond)
	}
	must(p.t, p.Do(chromedp.SetUploadFiles("#file", []string{file}), chromedp.Click("#send")))
	p.expect("#report", "aborted")
	must(p.t, p.Do(chromedp.Click("#per-stream"), chromedp.Click("#send")))
	p.expect("#report", "cart/aa: mismatch")
	must(p.t, p.Do(chromedp.SendKeys("#prefix", "copy/"), chromedp.Click("#send")))
	p.expect("#report", "Imported 1 event")
	p.click("#crumbs button", "$all")
	p.expect("#streams", "copy/")
}
