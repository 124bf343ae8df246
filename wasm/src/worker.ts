// The worker: it runs the Go program, and carries bytes between that and the page.

import 'go-wasm-exec'
import { messageOf } from './errors.js'
import { mostSpares } from './frames.js'
import { nodeModule } from './node.js'
import { ferrylogPost } from './post.js'
import type { WorkerMessage } from './thread.js'

declare const Go: new () => { importObject: WebAssembly.Imports; run(instance: WebAssembly.Instance): Promise<void> }
declare const fs: { writeSync(file: number, bytes: Uint8Array): number }
/** Set by jsbridge/serve_js.go, which then calls take. */
declare function ferrylogReceive(size: number): void

const port = (nodeModule('node:worker_threads')?.parentPort ?? globalThis) as unknown as MessagePort
const post = (message: WorkerMessage, transfer: ArrayBuffer[] = []) => port.postMessage(message, transfer)

let memory: WebAssembly.Memory
let running = false
const incoming: ArrayBuffer[] = []
/** A larger frame leaves at once, so that the page works on it while Go makes the next. */
const outgoing = new Uint8Array(64 << 10)
let outgoingBytes = 0
/** Buffers that the page has given back. Filling a new one costs several times as much. */
const spares: ArrayBuffer[] = []
const [mostSpareBytes, spareStep] = [1 << 20, 128 << 10]

/** The frame that Go is sending, and how much of it has come. */
let frame = outgoing
let frameBytes = 0

function roomFor(size: number): Uint8Array<ArrayBuffer> {
  if (outgoingBytes + size > outgoing.length) imports.flush()
  if (size > mostSpareBytes) return new Uint8Array(size)
  if (size > outgoing.length) {
    const spare = spares.pop()
    const fits = spare && spare.byteLength >= size
    return new Uint8Array(fits ? spare : new ArrayBuffer(Math.ceil(size / spareStep) * spareStep), 0, size)
  }
  if (outgoingBytes === 0) queueMicrotask(imports.flush)
  outgoingBytes += size
  return outgoing.subarray(outgoingBytes - size, outgoingBytes)
}

// Addresses arrive as signed numbers.
const imports = {
  take(address: number): void {
    new Uint8Array(memory.buffer).set(new Uint8Array(incoming.shift() as ArrayBuffer), address >>> 0)
  },
  send(address: number, size: number, following: number): void {
    if (frameBytes === 0) frame = roomFor(size + following)
    frame.set(new Uint8Array(memory.buffer, address >>> 0, size), frameBytes)
    frameBytes = following > 0 ? frameBytes + size : 0
    if (following > 0 || frame.buffer === outgoing.buffer) return
    post(frame.length > mostSpareBytes ? frame.buffer : frame, [frame.buffer])
  },
  flush(): void {
    // Half a frame must not leave. The flush that roomFor queued is still to come.
    if (outgoingBytes === 0 || frameBytes > 0) return
    const message = outgoing.buffer.slice(0, outgoingBytes)
    outgoingBytes = 0
    post(message, [message])
  },
}

function deliver(): void {
  while (running && incoming[0]) ferrylogReceive(incoming[0].byteLength)
}

async function run(module: WebAssembly.Module): Promise<void> {
  Object.assign(globalThis, { ferrylogPost })
  const go = new Go()
  // Go prints a panic just before it exits, and a worker's console may be gone by then.
  let printed = ''
  const { writeSync } = fs
  fs.writeSync = (file, bytes) => {
    printed = (printed + new TextDecoder().decode(bytes)).slice(0, 4000)
    return writeSync(file, bytes)
  }
  const instance = await WebAssembly.instantiate(module, { ...go.importObject, ferrylog: imports })
  memory = instance.exports.mem as WebAssembly.Memory
  const exited = go.run(instance)
  if (typeof ferrylogReceive !== 'function') {
    exited.catch(() => {})
    throw new Error('it is another program')
  }
  running = true
  exited.finally(() => {
    running = false
    post({ stopped: `the Go program exited\n${printed}` })
  })
}

port.onmessage = ({ data }: MessageEvent<ArrayBuffer | ArrayBuffer[] | WebAssembly.Module | string>) => {
  if (typeof data === 'string') return post({ alive: true })
  if (!(data instanceof WebAssembly.Module)) {
    const [message, ...givenBack] = [data].flat()
    spares.push(...givenBack.slice(0, mostSpares - spares.length))
    incoming.push(message as ArrayBuffer)
    return deliver()
  }
  run(data)
    .then(deliver, (error) => post({ unusable: `the wasm does not match Ferrylog's JavaScript: ${messageOf(error)}` }))
    .catch((error) => post({ stopped: messageOf(error) }))
}
port.onmessageerror = () => post({ stopped: 'a message to it was lost' })

if (!nodeModule('node:worker_threads')) {
  const lifeLock = `ferrylog worker ${crypto.getRandomValues(new Uint32Array(3)).join('-')}`
  // Plain HTTP has no locks, and a page whose storage is blocked is refused them.
  navigator.locks?.request(lifeLock, () => new Promise(() => post({ lifeLock }))).catch(() => {})
}
