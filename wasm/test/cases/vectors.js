import { assert, headsOf } from '../support.js'

const directory = 'chunk/testdata/vectors'

/** Imports each vector into a new store, and passes on how that went. */
async function eachVector({ open, readFile }, atomicity, check) {
  const index = JSON.parse(new TextDecoder().decode(await readFile(`${directory}/index.json`)))
  assert.isAbove(index.length, 20)
  for (const vector of index) {
    const store = await open()
    const outcome = await store.importChunk(await readFile(`${directory}/${vector.file}`), { atomicity }).then(
      (report) => ({ report }),
      (error) => ({ error, report: error.report }),
    )
    await check(vector, outcome, await headsOf(store))
    await store.readAll().toArray()
    await store.close()
  }
}

export default {
  'each vector gives its result as a whole chunk': (context) =>
    eachVector(context, 'wholeChunk', ({ file, wholeChunk }, { error }, heads) => {
      const result = error ? [error.code, error.reason].filter(Boolean).join(':') : 'ok'
      assert.deepEqual({ result, heads }, wholeChunk, file)
    }),

  'each vector gives its result per stream': (context) =>
    eachVector(context, 'perStream', ({ file, perStream }, { error, report }, heads) => {
      assert.equal(error?.code ?? null, perStream.error, file)
      const streams = Object.entries(perStream.streams)
      for (const [stream, [outcome, version]] of streams) {
        assert.equal(heads[stream] ?? 0, version, `${file}: ${stream}`)
        if (outcome)
          assert.deepInclude(
            report.streams.find((s) => s.stream === stream),
            { outcome, version },
            file,
          )
      }
      assert.includeMembers(Object.keys(perStream.streams), Object.keys(heads), file)
      assert.equal(report.complete, !error && streams.every(([, [outcome]]) => outcome === 'complete'), file)
    }),
}
