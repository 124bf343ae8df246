package browsertests

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferrylog/ferrylog/browsertests/browser"
)

// readKept makes a database as version 1 of the layout has it, and compares what the package reads
// there with the start of each event's and conflict's line in the description.
const readKept = `
	const [name, records, description] = [args[0], JSON.parse(args[1]), args[2]]
	const request = indexedDB.open(name, 1)
	request.onupgradeneeded = () => {
		for (const [partition, values] of Object.entries(records)) {
			const objects = request.result.createObjectStore(partition)
			for (const [key, value] of Object.entries(values)) objects.put(Uint8Array.fromBase64(value), Number(key))
		}
	}
	await new Promise((resolve, reject) => Object.assign(request, { onsuccess: resolve, onerror: reject }))
	request.result.close()

	const store = await open(name)
	const lines = []
	for await (const e of store.readAll()) {
		const digest = new Uint8Array(await crypto.subtle.digest('SHA-256', e.payload), 0, 6).toHex()
		lines.push(['event', e.position, e.stream + '@' + e.version, e.id, e.type, digest].join(' '))
	}
	const kept = (kind, fields) => description.split('\n').filter((line) => line.startsWith(kind)).map((line) => line.split(' ', fields).join(' '))
	assert.deepEqual(lines, kept('event ', 6))
	if (name.includes('replica')) {
		assert.deepEqual((await store.sync.conflicts()).map((c) => ['conflict', c.id, c.reason.code].join(' ')), kept('conflict ', 3))
		assert.deepInclude(await store.sync.status(), { pending: 2, conflicts: 1 })
	}
	await store.append('more', padded(2000))
	await store.verify()`

func TestJSOpensKeptDatabases(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(projectRoot, "internal/formats/testdata/*/indexeddb*.json"))
	if len(files) == 0 {
		t.Fatalf("there are no kept databases: %v", err)
	}
	tab := openPackage(t, startBrowser(t, browser.Options{}), serve(t, packageSite(t)).URL)
	for _, file := range files {
		records, err := os.ReadFile(file)
		must(t, err)
		description, err := os.ReadFile(strings.TrimSuffix(file, ".json") + ".txt")
		must(t, err)
		inPage(t, tab, readKept, file, string(records), string(description))
	}
}
