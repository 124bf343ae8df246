// Long jobs, watched for what they cost the main thread and the WebAssembly memory.

import { open } from '/dist/index.js'
import { catchUp, exportParts, pausedReplica, readInto } from './ferrylog.js'
import { Tally } from './tally.js'
import { longestGap } from './timing.js'

// The package's worker is loaded behind a script that can tell the size of its memory.
globalThis.Worker = class extends Worker {
  constructor(_url, options) {
    super(new URL('./watched-worker.js', import.meta.url), options)
  }
}

function wasmMegabytes() {
  const channel = new BroadcastChannel('wasm memory')
  return new Promise((resolve) => {
    channel.onmessage = ({ data }) => resolve(data / 1e6)
    channel.postMessage('size?')
  }).finally(() => channel.close())
}

/** WebAssembly memory never shrinks, so its size after the work is its peak. */
async function watch(options, work) {
  const store = await open('bench', options)
  const start = performance.now()
  const gap = await longestGap(() => work(store))
  const values = [await wasmMegabytes(), gap, performance.now() - start]
  const tally = await readInto(new Tally(), store.readAll())
  await store.close()
  return { values, tally }
}

export const importAll = (workload) =>
  watch(undefined, async (store) => {
    const { body } = await fetch(`/workloads/${workload}/chunk`)
    await store.importChunk(body, { atomicity: 'perStream' })
  })

export const firstSync = (workload) => watch(pausedReplica(workload), catchUp)

export const exportAll = () => watch(undefined, (store) => exportParts(store, () => {}))
