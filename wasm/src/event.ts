// Reads a page of events. jsbridge/eventpage.go has the format.

import { decoder, encoder } from './cbor.js'
import { fromJson, strictText } from './json.js'
import type { StoredEvent } from './types.js'

type Bytes = Uint8Array<ArrayBuffer>
export type EventPage = [names: Bytes, contents: Bytes, objects: Bytes, other: Bytes, rows: Bytes]
const [inObjects, inRows] = [2, 4] as const

const row = {
  version: 0,
  position: 8,
  index: 16,
  time: 24,
  receivedAt: 32,
  stream: 40,
  type: 44,
  appendId: 48,
  author: 52,
  payload: 56,
  metadata: 60,
  schemaVersion: 64,
} as const
const rowBytes = 72
const sameAsPrevious = 0xffffffff
/** The bytes between one of the objects and the next. */
const objectGap = 3

const partOf = (span: number) => (span & 3) as 0 | 1 | 2 | 3
const lengthOf = (span: number) => span >>> 2

/** What events keep of a page, whose own bytes go back to the worker. A string is ASCII, and stands for its bytes. */
type Parts = [names: string, contents: string, objects: string | Bytes, other: Bytes]

function spanIn(parts: Parts, start: number, span: number): string | Bytes {
  const part = parts[partOf(span)]
  const end = start + lengthOf(span)
  return typeof part === 'string' ? part.slice(start, end) : part.subarray(start, end)
}

const copyOf = (span: string | Bytes) => (typeof span === 'string' ? encoder.encode(span) : span.slice())

/** Where a walk through a page's spans stands. */
interface Walk {
  parts: Parts
  /** All of the objects, unless one is not JSON. */
  objects: unknown[] | undefined
  objectsTaken: number
  /** For each part, where its next span starts. */
  starts: [number, number, number, number]
}

function startWalk([names, contents, objectBytes, other]: EventPage, rows: DataView): Walk {
  let count = 0
  for (let at = row.payload; at < rows.byteLength; at += rowBytes) if (partOf(rows.getUint8(at)) === inObjects) count++
  const objectText = strictText(objectBytes) ?? ''
  const objects = fromJson(objectText) as unknown[] | undefined
  const keptObjects = objectText.length === objectBytes.length ? objectText : objectBytes.slice()
  return {
    parts: [decoder.decode(names), decoder.decode(contents), keptObjects, other.slice()],
    objects: objects?.length === count ? objects : undefined,
    objectsTaken: 0,
    starts: [0, 0, 1, 0],
  }
}

/** Returns where the span starts. */
function take({ starts }: Walk, span: number): number {
  const part = partOf(span)
  const start = starts[part]
  starts[part] = start + lengthOf(span) + (part === inObjects ? objectGap : 0)
  return start
}

function takeName(walk: Walk, span: number, previous: string): string {
  if (span === sameAsPrevious) return previous
  const name = spanIn(walk.parts, take(walk, span), span)
  return typeof name === 'string' ? name : decoder.decode(name)
}

function jsonAt(walk: Walk, start: number, span: number): unknown {
  if (partOf(span) === inObjects && walk.objects) return walk.objects[walk.objectsTaken++]
  return fromJson(spanIn(walk.parts, start, span))
}

/** Its fields are plain ones, so that logging, spreading and comparing see them. The bytes wait in its page's parts. */
class FerrylogEvent implements StoredEvent {
  declare stream: string
  declare version: number
  declare position: number
  declare type: string
  declare schemaVersion: number
  declare pending: boolean
  declare data: unknown
  declare metadata?: unknown
  declare id?: string
  declare time?: number
  declare author?: string
  declare receivedAt?: number
  readonly #parts: Parts
  readonly #payloadStart: number
  readonly #payloadSpan: number
  readonly #metadataStart: number
  readonly #metadataSpan: number

  constructor(stream: string, type: string, rows: DataView, at: number, walk: Walk) {
    this.stream = stream
    this.version = rows.getFloat64(at + row.version, true)
    this.position = rows.getFloat64(at + row.position, true)
    this.type = type
    this.schemaVersion = rows.getUint32(at + row.schemaVersion, true)
    this.pending = this.position === 0
    this.#parts = walk.parts
    this.#payloadSpan = rows.getUint32(at + row.payload, true)
    this.#payloadStart = take(walk, this.#payloadSpan)
    this.data = jsonAt(walk, this.#payloadStart, this.#payloadSpan)
    if (this.data === undefined && lengthOf(this.#payloadSpan) > 0) this.#show('payload')
    this.#metadataSpan = rows.getUint32(at + row.metadata, true)
    this.#metadataStart = take(walk, this.#metadataSpan)
    if (this.#metadataSpan === 0) return
    this.metadata = jsonAt(walk, this.#metadataStart, this.#metadataSpan)
    if (this.metadata === undefined) this.#show('rawMetadata')
  }

  get payload(): Bytes {
    return copyOf(spanIn(this.#parts, this.#payloadStart, this.#payloadSpan))
  }

  get rawMetadata(): Bytes {
    return copyOf(spanIn(this.#parts, this.#metadataStart, this.#metadataSpan))
  }

  /** Bytes that are not JSON are all that there is to see. */
  #show(field: 'payload' | 'rawMetadata'): void {
    Object.defineProperty(this, field, { value: this[field], enumerable: true })
  }
}

/**
 * Once no event is left, a collection drops their shapes, and with those all code that was compiled
 * for them. These have the usual shapes, and hold nothing of the app's.
 */
const specimens: StoredEvent[] = []

function makeSpecimens(): StoredEvent[] {
  const none = new Uint8Array()
  const rows = new DataView(new ArrayBuffer(rowBytes))
  const walk = startWalk([none, none, none, none, none], rows)
  const stamps = { id: '', time: Date.now(), author: '', receivedAt: Date.now() }
  return [{}, { metadata: {} }].map((more) => Object.assign(new FerrylogEvent('', '', rows, 0, walk), more, stamps))
}

export function readEvents(page: EventPage, events: StoredEvent[] = []): StoredEvent[] {
  if (specimens.length === 0) specimens.push(...makeSpecimens())
  const rows = new DataView(page[inRows].buffer, page[inRows].byteOffset, page[inRows].length)
  const walk = startWalk(page, rows)
  let [stream, type, append, author] = ['', '', '', '']
  for (let at = 0; at < rows.byteLength; at += rowBytes) {
    stream = takeName(walk, rows.getUint32(at + row.stream, true), stream)
    type = takeName(walk, rows.getUint32(at + row.type, true), type)
    append = takeName(walk, rows.getUint32(at + row.appendId, true), append)
    author = takeName(walk, rows.getUint32(at + row.author, true), author)
    const event = new FerrylogEvent(stream, type, rows, at, walk)
    const time = rows.getFloat64(at + row.time, true)
    const receivedAt = rows.getFloat64(at + row.receivedAt, true)
    if (append !== '') event.id = `${append}:${rows.getFloat64(at + row.index, true)}`
    if (time !== 0) event.time = time
    if (author !== '') event.author = author
    if (receivedAt !== 0) event.receivedAt = receivedAt
    events.push(event)
  }
  return events
}
