package browsertests

import (
	"testing"

	"github.com/ferrylog/ferrylog/browsertests/browser"
)

// Each store has a worker and a connection of its own, as it would in another tab. The append
// starts a little later each round, until it has passed every step of the destroy.
const raceDestroy = `
	const sync = { url: '/', paused: true }
	const wasm = await WebAssembly.compileStreaming(fetch('/dist/ferrylog.wasm'))
	for (let delay = 0, refused = 0; refused < 3; delay += 0.5 + delay / 4) {
		const name = 'raced after ' + delay
		const [leaving, writer] = await Promise.all([open(name, { sync, wasm }), open(name, { sync, wasm })])
		const destroying = leaving.destroy().then(() => 'destroyed', (error) => error.code)
		for (const end = performance.now() + delay; performance.now() < end; ) await scheduler.yield()
		const appended = await writer.append('s', numbered(1)).then(() => 'appended', (error) => error.code)
		if (appended === 'appended') {
			assert.equal(await destroying, 'unsent', name)
			assert.deepEqual(await headsOf(leaving), { s: 1 })
		} else {
			assert.deepEqual([await destroying, appended], ['destroyed', 'closed'], name)
			assert.notInclude((await indexedDB.databases()).map((database) => database.name), name)
			refused++
		}
		await Promise.all([leaving.close(), writer.close()])
	}`

func TestJSDestroyLosesNoRacingAppend(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine browser.Engine) {
		inPage(t, openPackage(t, startBrowser(t, browser.Options{Engine: engine}), serve(t, packageSite(t)).URL), raceDestroy)
	})
}
