package browsertests

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/ferrylog/ferrylog/browsertests/browser"
)

var demoBuild = buildOnce("demo", func(dir string) error {
	if _, err := command(nil, "npm", "run", "build:demo", "--", filepath.Join(dir, "page")); err != nil {
		return err
	}
	_, err := command(nil, "go", "build", "-o", filepath.Join(dir, "serve"), "./web-demo/serve")
	return err
})

// startDemo runs the program behind `make demo` on a new store, and returns the address that it prints.
func startDemo(t *testing.T, port string) (address string, stop func()) {
	dir := demoBuild(t)
	cmd := exec.Command(filepath.Join(dir, "serve"), "-port", port, "-store", t.TempDir(), "-page", filepath.Join(dir, "page"))
	cmd.Stderr = os.Stderr
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	stop = sync.OnceFunc(func() {
		if err := errors.Join(cmd.Process.Signal(os.Interrupt), cmd.Wait()); err != nil {
			t.Errorf("stop the demo: %v", err)
		}
	})
	t.Cleanup(stop)
	line, err := bufio.NewReader(stdout).ReadString('\n')
	must(t, err)
	return strings.TrimSpace(line[strings.LastIndex(line, " "):]), stop
}

// demoPanel is a part of the demo's page, used as a person would: by mouse, keyboard and labels.
type demoPanel struct {
	t   *testing.T
	tab *browser.Tab
	id  string
}

// openDemo opens the demo with both devices in sync. Anything on the console fails the test.
func openDemo(t *testing.T) (tab *browser.Tab, laptop, phone demoPanel) {
	address, _ := startDemo(t, "0")
	tab = openTab(t, startBrowser(t, browser.Options{}), address)
	t.Cleanup(func() {
		if console := tab.Console(); len(console) > 0 {
			t.Errorf("the console is not empty: %q", console)
		}
	})
	tab.Timeout = 40 * time.Second
	must(t, tab.SetViewport(1360, 900))
	laptop, phone = demoPanel{t, tab, "laptop"}, demoPanel{t, tab, "phone"}
	laptop.expect(".state", "In sync")
	phone.expect(".state", "In sync")
	return tab, laptop, phone
}

func (p demoPanel) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	must(p.t, p.tab.Do(steps...))
}

// control finds a button or field by its label or its text.
func (p demoPanel) control(name string) string {
	return fmt.Sprintf(`//*[@id="%s"]//*[self::button or self::input][@aria-label="%s" or normalize-space()="%[2]s"]`, p.id, name)
}

func (p demoPanel) click(name string) {
	p.t.Helper()
	p.do(chromedp.Click(p.control(name)))
}

func (p demoPanel) add(title string) {
	p.t.Helper()
	p.do(chromedp.SendKeys(p.control("New card"), title+kb.Enter))
	p.expect(".outcome", "You added “"+title+"”.")
}

func (p demoPanel) rename(title, to string) {
	p.t.Helper()
	p.click(title)
	p.do(chromedp.SendKeys(p.control("Title"), to+kb.Enter))
	p.expect(".outcome", "You renamed “"+title+"” to “"+to+"”.")
}

func (p demoPanel) texts(selector string) []string {
	return eval[[]string](p.t, p.tab, `s => [...document.querySelectorAll(s)].map(e => e.textContent.trim())`, "#"+p.id+" "+selector)
}

func (p demoPanel) waitFor(selector string, want any, matches func([]string) bool) {
	p.t.Helper()
	for deadline := time.Now().Add(p.tab.Timeout); !matches(p.texts(selector)); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("%s %s shows %q, want %q", p.id, selector, p.texts(selector), want)
		}
	}
}

// expect waits until the elements that match the selector have exactly these texts.
func (p demoPanel) expect(selector string, want ...string) {
	p.t.Helper()
	p.waitFor(selector, want, func(got []string) bool { return slices.Equal(got, want) })
}

func (p demoPanel) expectPart(selector, want string) {
	p.t.Helper()
	p.waitFor(selector, want, func(got []string) bool { return strings.Contains(strings.Join(got, "\n"), want) })
}

func (p demoPanel) expectColumn(column string, titles ...string) {
	p.t.Helper()
	p.expect(fmt.Sprintf(`[aria-label=%q] .title`, column), titles...)
}
