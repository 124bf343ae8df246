package browsertests

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/ferrylog/ferrylog/browsertests/browser"
	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/memstore"
)

// The cards that the demo's server starts with.
const (
	demoTimetable = "Print the timetable"
	demoJackets   = "Count the life jackets"
	demoCargo     = "Load the cargo"
	demoTides     = "Check the tide tables"
)

const demoPending = ".card:has(.pending) .title"

func TestDemoStory(t *testing.T) {
	tab, laptop, phone := openDemo(t)
	both := []demoPanel{laptop, phone}

	t.Log("a card reaches the other device, and markup stays text")
	const markup = "<img src=x onerror=alert(1)>"
	laptop.add(markup)
	phone.expectColumn("To do", demoTimetable, demoJackets, markup)
	phone.expectPart(".feed tbody tr:first-child", `CardAdded{"title":"`+markup+`"}laptop`)
	phone.expectPart(".feed tbody tr:first-child td:first-child", "cards/")
	phone.click("Delete “" + markup + "”")
	laptop.expectColumn("To do", demoTimetable, demoJackets)

	t.Log("offline edits on both devices are pending, also after a reload")
	laptop.click("Laptop offline")
	phone.click("Phone offline")
	laptop.expect(".state", "Offline")
	phone.expect(".state", "Offline")
	laptop.click("Delete “" + demoTimetable + "”")
	laptop.rename(demoCargo, "Load the mail")
	phone.rename(demoTimetable, "Post the timetable")
	phone.click("Move “Post the timetable” to Doing")
	phone.expect(".state", "Offline · 2 pending")
	laptop.do(chromedp.Reload())
	laptop.expect(".state", "Offline · 2 pending")
	laptop.expect(demoPending, "Load the mail")
	phone.expect(demoPending, "Post the timetable")

	t.Log("the device that comes back second has a conflict, and keeps its side")
	laptop.click("Laptop offline")
	laptop.expect(".state", "In sync")
	laptop.expect(demoPending)
	phone.click("Phone offline")
	phone.expect(".conflict p",
		"You renamed “Print the timetable” to “Post the timetable”, then moved “Post the timetable” to Doing.", "They deleted it.")
	phone.click("Keep mine")
	for _, device := range both {
		device.expectColumn("Doing", "Load the mail", "Post the timetable")
		device.expect(".state", "In sync")
	}

	t.Log("in another conflict it keeps the other side, by keyboard, and the focus goes to the board")
	phone.click("Phone offline")
	phone.expect(".state", "Offline")
	phone.rename("Load the mail", "Load the cars")
	laptop.rename("Load the mail", demoCargo)
	laptop.expectPart(".feed tbody tr:first-child", demoCargo)
	phone.click("Phone offline")
	phone.expectPart(".conflict", "They have it as “Load the cargo” in Doing.")
	phone.do(chromedp.Focus(phone.control("Keep mine")), chromedp.KeyEvent(kb.Tab+kb.Enter))
	phone.expect(".board:focus h3 span", "1", "2", "1")
	phone.expect(".state", "In sync")
	phone.expectColumn("Doing", demoCargo, "Post the timetable")

	t.Log("the keyboard moves and renames a card, and the focus goes with it")
	laptop.do(chromedp.Focus(laptop.control(demoJackets)), chromedp.KeyEvent(kb.ArrowRight))
	laptop.expect(`[aria-label="Doing"] :focus`, demoJackets)
	laptop.do(chromedp.KeyEvent(kb.ArrowRight))
	laptop.expect(`[aria-label="Done"] :focus`, demoJackets)
	laptop.do(chromedp.KeyEvent(kb.Enter + "Oops" + kb.Escape))
	laptop.expect(":focus", demoJackets)
	laptop.do(chromedp.KeyEvent(kb.Enter + "Jackets" + kb.Enter))
	laptop.expect(":focus", "Jackets")
	phone.expectColumn("Done", demoTides, "Jackets")

	t.Log("the mouse drags it back")
	phone.do(chromedp.DragAndDrop(phone.control("Jackets"), chromedp.CSS("#phone .column")))
	laptop.expectColumn("To do", "Jackets")

	t.Log("a downloaded chunk is dropped on the other device")
	file := laptop.download()
	phone.drop(file)
	phone.expect(".outcome", "Imported a sealed chunk as copies. Events: 18. Streams: 5.")
	laptop.expectColumn("To do", "Jackets", "Jackets")

	t.Log("a chunk goes to the server and back")
	laptop.click("Send to server")
	laptop.expectPart(".outcome", "Events: 36.")
	laptop.click("Fetch it back")
	phone.expectColumn("To do", "Jackets", "Jackets", "Jackets", "Jackets")

	t.Log("100,000 events are synced twice, past the boards")
	bulk := demoPanel{t, tab, "bulk"}
	for range 2 {
		bulk.click("Sync 100,000 events")
		bulk.expect(".outcome", "Syncing…")
		bulk.expectPart(".outcome", "Synced 100,000 events in ")
		bulk.expect(`progress[value="100000"]`, "")
		t.Log(bulk.texts(".outcome"))
	}
	laptop.add("Cast off")
	phone.expectPart(".feed tbody tr:first-child", "Cast off")
	phone.expectPart(".feed tbody tr:nth-child(2)", "cards/")
}

func TestDemoSurvivesStrangeChunks(t *testing.T) {
	_, laptop, phone := openDemo(t)
	whole, err := os.ReadFile(laptop.download())
	must(t, err)
	for _, damaged := range [][]byte{[]byte("not a chunk"), whole[:len(whole)/2]} {
		laptop.add("A card")
		laptop.pick(damaged)
		laptop.expectPart(".outcome", "That failed: ")
		t.Log(laptop.texts(".outcome"))
	}

	laptop.pick(demoForeignChunk(t, "orders/1"))
	phone.expectPart(".feed tbody tr:first-child", "imported/")

	laptop.pick(demoForeignChunk(t, "cards/1"))
	laptop.click("Discard it")
	for _, device := range []demoPanel{laptop, phone} {
		device.expect(".notice")
		device.expectColumn("To do", demoTimetable, demoJackets, "A card", "A card")
	}
}

func TestDemoStartsOverWithANewServer(t *testing.T) {
	address, stop := startDemo(t, "0")
	tab := openTab(t, startBrowser(t, browser.Options{}), address)
	laptop := demoPanel{t, tab, "laptop"}
	laptop.expect(".state", "In sync")
	laptop.add("From the old server")
	stop()
	laptop.expectPart(".state", "Server unreachable")

	startDemo(t, address[strings.LastIndex(address, ":")+1:])
	laptop.do(chromedp.Reload())
	laptop.expectColumn("To do", demoTimetable, demoJackets, "From the old server")
	_, err := browser.Run(tab, chromedp.WaitEvent(page.LoadEventFired, nil, chromedp.Click(laptop.control("Erase this device’s board"))))
	must(t, err)
	laptop.expect(".state", "In sync")
	laptop.expectColumn("To do", demoTimetable, demoJackets)
}

func demoForeignChunk(t *testing.T, stream string) []byte {
	store := memstore.Open()
	defer store.Close()
	_, err := store.Append(t.Context(), stream, []core.NewEvent{{Type: "Ordered"}}, nil)
	must(t, err)
	var chunk bytes.Buffer
	must(t, store.Export(t.Context(), &chunk, nil))
	return chunk.Bytes()
}

// download presses the button, and returns the path of the file once it is whole.
func (p demoPanel) download() string {
	dir := p.t.TempDir()
	_, err := chromedp.CallBrowser(p.tab.Context(), cdpbrowser.SetDownloadBehavior,
		cdpbrowser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: dir})
	must(p.t, err)
	p.click("Download")
	file := filepath.Join(dir, "kanban-"+p.id+".nxch")
	p.waitFor(".outcome", file, func([]string) bool {
		info, err := os.Stat(file)
		return err == nil && info.Size() > 0
	})
	return file
}

// drop drags a file from outside the browser onto the panel.
func (p demoPanel) drop(file string) {
	at := eval[struct{ X, Y float64 }](p.t, p.tab, `id => document.querySelector('#' + id + ' .board').getBoundingClientRect()`, p.id)
	for _, step := range []input.DispatchDragEventType{"dragEnter", "dragOver", "drop"} {
		data := &input.DragData{Items: []*input.DragDataItem{}, Files: []string{file}, DragOperationsMask: 1}
		_, err := chromedp.Call(p.tab.Context(), input.DispatchDragEvent,
			input.DispatchDragEventParams{Type: step, X: at.X + 20, Y: at.Y + 20, Data: data})
		must(p.t, err)
	}
}

// pick chooses a file with this content in the panel's file dialog.
func (p demoPanel) pick(content []byte) {
	file := filepath.Join(p.t.TempDir(), "picked.nxch")
	must(p.t, os.WriteFile(file, content, 0o600))
	p.do(chromedp.SetUploadFiles(chromedp.CSS("#"+p.id+" [type=file]"), []string{file}))
}
