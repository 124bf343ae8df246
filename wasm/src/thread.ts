// Starts the worker and compiles the WebAssembly, side by side, in a browser or in Node.

import { errorOf, type FerrylogError, messageOf } from './errors.js'
import { type Frames, mostSpares } from './frames.js'
import { nodeModule } from './node.js'

export type WasmSource = string | URL | WebAssembly.Module

/** What the worker posts: frames, or news of itself. */
export type WorkerMessage = Frames | { alive: true } | { lifeLock: string } | { stopped: string } | { unusable: string }

export interface Thread {
  post(message: ArrayBuffer): void
  /** The buffer goes with the next message. */
  giveBack(lent: ArrayBuffer): void
  /** In Node, says whether the process must stay for this thread. */
  keepAlive(needed: boolean): void
  terminate(): void
}

export interface ThreadEvents {
  message(frames: Frames): void
  stopped(error: FerrylogError): void
}

interface AnyWorker {
  postMessage(message: unknown, transfer: ArrayBuffer[]): void
  terminate(): unknown
  ref?(): void
  unref?(): void
}

const answerMillis = 5000

/** Starts a thread that takes messages at once. If it cannot start, it reports that it stopped. */
export function startThread(wasm: WasmSource | undefined, events: ThreadEvents): Thread {
  const stopped = (why: string) => events.stopped(errorOf('closed', `the store's worker stopped: ${why}`))
  const receive = (message: WorkerMessage) => {
    if ('byteLength' in message) events.message(message)
    else if ('stopped' in message) stopped(message.stopped)
    else if ('unusable' in message) events.stopped(errorOf('upgrade', message.unusable))
    else if ('alive' in message) clearTimeout(silence)
    else navigator.locks.request(message.lifeLock, askIfAlive).catch(() => {})
  }
  // No event tells of a worker that was terminated, but its lock comes free. That also happens when
  // site data is cleared, so the worker gets a chance to answer.
  let silence: ReturnType<typeof setTimeout> | undefined
  const askIfAlive = () => {
    if (!worker) return
    worker.postMessage('alive?', [])
    silence = setTimeout(() => stopped('it was terminated'), answerMillis)
  }
  const compiling = compile(wasm ?? new URL('./ferrylog.wasm', import.meta.url))
  let worker: AnyWorker | undefined
  compiling.then((module) => worker?.postMessage(module, [])).catch(events.stopped)
  try {
    worker = startNodeWorker(receive, stopped) ?? startWebWorker(receive, stopped, events)
  } catch (error) {
    throw errorOf('unavailable', `the worker could not be started: ${messageOf(error)}`, error)
  }
  const started = worker
  const givenBack: ArrayBuffer[] = []
  return {
    post(message) {
      const buffers = [message, ...givenBack.splice(0)]
      started.postMessage(buffers.length > 1 ? buffers : message, buffers)
    },
    giveBack(lent) {
      if (givenBack.length < mostSpares) givenBack.push(lent)
    },
    keepAlive: (needed) => (needed ? started.ref?.() : started.unref?.()),
    terminate() {
      worker = undefined
      started.terminate()
    },
  }
}

function startWebWorker(
  receive: (message: WorkerMessage) => void,
  stopped: (why: string) => void,
  events: ThreadEvents,
): AnyWorker {
  // Bundlers look for exactly this expression.
  const worker = new Worker(new URL('./worker.js', import.meta.url), { type: 'module' })
  worker.onmessage = (event) => receive(event.data)
  worker.onmessageerror = () => stopped('a message from it was lost')
  worker.onerror = (event) => {
    event.preventDefault()
    if (event.message) return stopped(event.message)
    const advice = "serve it from the page's origin, and allow it in the CSP's worker-src"
    events.stopped(errorOf('unavailable', `Ferrylog's worker.js could not be loaded: ${advice}`))
  }
  return worker
}

function startNodeWorker(
  receive: (message: WorkerMessage) => void,
  stopped: (why: string) => void,
): AnyWorker | undefined {
  const threads = nodeModule('node:worker_threads')
  if (!threads) return undefined
  // Through a variable, so that bundlers do not copy the file a second time.
  const here = import.meta.url
  // The parent's flags, such as --input-type and loaders, are not meant for this file.
  return new threads.Worker(new URL('./worker.js', here), { execArgv: [] })
    .on('message', receive)
    .on('error', (error) => stopped(String(error)))
    .on('exit', () => stopped('it was terminated'))
}

const compiled = new Map<string, Promise<WebAssembly.Module>>()

async function compile(source: WasmSource): Promise<WebAssembly.Module> {
  if (source instanceof WebAssembly.Module) return source
  const url = String(source)
  const module = compiled.get(url) ?? load(url)
  compiled.set(url, module)
  try {
    return await module
  } catch (error) {
    compiled.delete(url)
    const advice = "Check the URL, which the wasm option sets, and that a CSP allows 'wasm-unsafe-eval'"
    throw errorOf(
      'unavailable',
      `ferrylog.wasm could not be loaded from ${url}. ${advice}. (${messageOf(error)})`,
      error,
    )
  }
}

async function load(url: string): Promise<WebAssembly.Module> {
  const files = nodeModule('node:fs/promises')
  if (files && !/^https?:/.test(url)) {
    return WebAssembly.compile(await files.readFile(url.startsWith('file:') ? new URL(url) : url))
  }
  const response = await fetch(url)
  if (!response.ok) throw new Error(`HTTP status ${response.status}`)
  // Streaming is quicker, but refuses a server that does not know the media type.
  return response.headers.get('content-type') === 'application/wasm'
    ? WebAssembly.compileStreaming(response)
    : WebAssembly.compile(await response.arrayBuffer())
}
