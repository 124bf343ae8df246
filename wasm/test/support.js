// What the cases share. It runs in Node and in browsers, where the checkout is served at "/".
//
// Each file in cases/ exports an object of named async functions. They get a context whose open()
// gives a new, empty store, which is verified and closed afterwards.

import { FerrylogError, open } from '../../dist/index.js'
import { assert } from '../../node_modules/chai/index.js'

export { assert }

export async function runCase(test, { storage, readFile }) {
  const stores = []
  const context = {
    storage,
    readFile,
    async open() {
      const store = await open(`case-${Math.random()}`, { storage })
      stores.push(store)
      return store
    },
  }
  try {
    await test(context)
    for (const store of stores) await store.verify().catch((error) => assert.equal(error.code, 'closed', error.message))
  } finally {
    await Promise.all(stores.map((store) => store.close()))
  }
}

/** Returns the error, after checking its class, its code and any details. */
export async function rejects(promise, code, details = {}) {
  const error = await promise.then(
    (value) => assert.fail(`expected ${code}, got ${JSON.stringify(value)}`),
    (error) => error,
  )
  assert.instanceOf(error, FerrylogError, error.stack)
  assert.equal(error.code, code, error.message)
  assert.deepInclude(error, details)
  return error
}

export const range = (count, from = 0) => Array.from({ length: count }, (_, i) => from + i)
export const numbered = (count, from = 0) => range(count, from).map((n) => ({ type: 'Counted', data: { n } }))
export const padded = (count) => range(count).map((n) => ({ type: 'Padded', data: { n, pad: 'x'.repeat(200) } }))
export const places = (events) => events.map((event) => `${event.stream}@${event.version}`)
export const utf8 = (text) => new TextEncoder().encode(text)
export const bytesOf = async (stream) => new Uint8Array(await new Response(stream).arrayBuffer())

export async function headsOf(store) {
  return Object.fromEntries((await store.listStreams().toArray()).map((info) => [info.stream, info.version]))
}
