// Carries chunks to and from jsbridge/chunks.go, a piece at a time.

import type { Bridge } from './bridge.js'
import * as is from './check.js'
import { errorOf, messageOf } from './errors.js'
import { CallReading, type ReadingPlan } from './reading.js'
import type { ChunkInput, ImportOptions, ImportReport, Progress, StreamReport } from './types.js'

type Bytes = Uint8Array<ArrayBuffer>
type EncodedProgress = [events: number, bytes: number, fraction: number]
type ExportPlan = () => Omit<ReadingPlan<Bytes>, 'expand'>

const pieceBytes = 512 << 10

export function progressHook(onProgress: ((progress: Progress) => void) | undefined, size?: number) {
  return ([events, bytes, fraction]: EncodedProgress) =>
    onProgress?.({ events, bytes, fraction: size ? bytes / size : fraction })
}

const exportPieces = (bridge: Bridge, plan: ExportPlan) =>
  new CallReading(bridge, () => ({ ...plan(), expand: (piece: Bytes) => [piece.slice()] }))

export function exportAsStream(bridge: Bridge, plan: ExportPlan): ReadableStream<Bytes> {
  const pieces = exportPieces(bridge, plan)
  const source: UnderlyingDefaultSource<Bytes> = {
    async pull(controller) {
      const piece = await pieces.next()
      if (piece.done) controller.close()
      else controller.enqueue(piece.value)
    },
    cancel: () => void pieces.return(),
  }
  return new ReadableStream(source, { highWaterMark: 0 })
}

export async function exportAsBytes(bridge: Bridge, plan: ExportPlan): Promise<Bytes> {
  const pieces = await exportPieces(bridge, plan).toArray()
  const whole = new Uint8Array(pieces.reduce((size, piece) => size + piece.length, 0))
  let at = 0
  for (const piece of pieces) {
    whole.set(piece, at)
    at += piece.length
  }
  return whole
}

/** Any input, as pieces that are small enough to copy without holding up the page. */
class Source {
  readonly size: number | undefined
  readonly #reader: ReadableStreamDefaultReader<Uint8Array> | undefined
  #rest: Uint8Array = new Uint8Array()

  constructor(input: ChunkInput) {
    if (is.isBytes(input) || input instanceof ArrayBuffer) {
      this.#rest = is.isBytes(input) ? input : new Uint8Array(input)
      this.size = input.byteLength
    } else if (input instanceof Blob) {
      this.#reader = input.stream().getReader()
      this.size = input.size
    } else if (input instanceof ReadableStream && !input.locked) {
      this.#reader = input.getReader()
    } else {
      throw is.refusal('the chunk', 'a Uint8Array, an ArrayBuffer, a Blob or an unlocked ReadableStream', input)
    }
  }

  /** Gives no bytes at the end. */
  async read(): Promise<Uint8Array> {
    while (this.#rest.length === 0 && this.#reader) {
      const { done, value } = await this.#reader.read()
      if (done) break
      this.#rest = is.checked(value, is.bytes, "each piece of the chunk's stream")
    }
    const piece = this.#rest.subarray(0, pieceBytes)
    this.#rest = this.#rest.subarray(pieceBytes)
    return piece
  }

  close(): void {
    // A stream that failed has been reported through read.
    this.#reader?.cancel().catch(() => {})
  }
}

async function routeAll(origins: Bytes[], route: NonNullable<ImportOptions['route']>): Promise<string[]> {
  const targets = []
  for (const origin of origins) {
    try {
      targets.push(is.checked(await route(origin.slice()), is.text, 'its result'))
    } catch (error) {
      const id = JSON.stringify(new TextDecoder().decode(origin))
      throw errorOf('invalid', `the route failed on ${id}: ${messageOf(error)}`, error)
    }
  }
  return targets
}

const importChecks = {
  atomicity: is.text,
  route: is.func,
  skipPresent: is.flag,
  applyErasures: is.flag,
  onProgress: is.func,
  signal: is.signal,
}

export async function importChunk(bridge: Bridge, input: ChunkInput, options?: ImportOptions): Promise<ImportReport> {
  const { route, onProgress, signal, ...args } = is.optionsOf(options, importChecks)
  const source = new Source(input)
  const streams: StreamReport[] = []
  const hooks = {
    read: () => source.read(),
    route: (origins: Bytes[]) => route && routeAll(origins, route),
    progress: progressHook(onProgress, source.size),
    streams(page: [string, StreamReport['outcome'], number, number][]) {
      for (const [stream, outcome, version, got] of page) {
        streams.push(got ? { stream, outcome, version, got } : { stream, outcome, version })
      }
    },
  }
  const toReport = ([sealed, complete, imported, skipped]: [boolean, boolean, number, number], failed: boolean) => ({
    sealed,
    complete: complete && !failed,
    imported,
    skipped,
    streams,
  })
  try {
    const wanted = { route: route !== undefined, progress: onProgress !== undefined }
    const all = { ...args, ...wanted, atHand: source.size !== undefined }
    return await bridge.callReported('import', all, { signal, hooks, writes: true }, toReport)
  } finally {
    source.close()
  }
}
