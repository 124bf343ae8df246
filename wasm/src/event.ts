// Reads a page of events. jsbridge/eventpage.go has the format.

import { decoder } from './cbor.js'
import { fromJson } from './json.js'
import type { StoredEvent } from './types.js'

type Bytes = Uint8Array<ArrayBuffer>
export type EventPage = [rows: Bytes, names: Bytes, contents: Bytes, other: Bytes]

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

/** Walks through a page's spans in order. */
class Spans {
  readonly #names: string
  readonly #contents: string
  #nameAt = 0
  contentAt = 0
  otherAt = 0

  constructor(readonly page: EventPage) {
    this.#names = decoder.decode(page[1])
    this.#contents = decoder.decode(page[2])
  }

  name(span: number, previous: string): string {
    if (span === sameAsPrevious) return previous
    if (span & 1) return decoder.decode(this.#other(span))
    const start = this.#nameAt
    this.#nameAt += span >>> 1
    return this.#names.slice(start, this.#nameAt)
  }

  /** Where the bytes of the next span start. */
  startOf(span: number): number {
    return span & 1 ? this.otherAt : this.contentAt
  }

  json(span: number): unknown {
    if (span & 1) return fromJson(this.#other(span))
    const start = this.contentAt
    this.contentAt += span >>> 1
    return fromJson(this.#contents.slice(start, this.contentAt))
  }

  #other(span: number): Bytes {
    const start = this.otherAt
    this.otherAt += span >>> 1
    return this.page[3].subarray(start, this.otherAt)
  }
}

function copyOf(page: EventPage, start: number, span: number): Bytes {
  return page[span & 1 ? 3 : 2].slice(start, start + (span >>> 1))
}

/** Its fields are plain ones, so that logging, spreading and comparing see them. The bytes wait in the page. */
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
  readonly #page: EventPage
  readonly #payloadStart: number
  readonly #payloadSpan: number
  readonly #metadataStart: number
  readonly #metadataSpan: number

  constructor(stream: string, type: string, rows: DataView, at: number, spans: Spans) {
    this.stream = stream
    this.version = rows.getFloat64(at + row.version, true)
    this.position = rows.getFloat64(at + row.position, true)
    this.type = type
    this.schemaVersion = rows.getUint32(at + row.schemaVersion, true)
    this.pending = this.position === 0
    this.#page = spans.page
    this.#payloadSpan = rows.getUint32(at + row.payload, true)
    this.#payloadStart = spans.startOf(this.#payloadSpan)
    this.data = spans.json(this.#payloadSpan)
    if (this.data === undefined && this.#payloadSpan !== 0) this.#show('payload')
    this.#metadataSpan = rows.getUint32(at + row.metadata, true)
    this.#metadataStart = spans.startOf(this.#metadataSpan)
    if (this.#metadataSpan === 0) return
    this.metadata = spans.json(this.#metadataSpan)
    if (this.metadata === undefined) this.#show('rawMetadata')
  }

  get payload(): Bytes {
    return copyOf(this.#page, this.#payloadStart, this.#payloadSpan)
  }

  get rawMetadata(): Bytes {
    return copyOf(this.#page, this.#metadataStart, this.#metadataSpan)
  }

  /** Bytes that are not JSON are all that there is to see. */
  #show(field: 'payload' | 'rawMetadata'): void {
    Object.defineProperty(this, field, { value: this[field], enumerable: true })
  }
}

/** Makes each event only when it is asked for, so that a long read leaves the collector little to keep. */
export function* eventsOf(page: EventPage): Generator<StoredEvent> {
  const rows = new DataView(page[0].buffer, page[0].byteOffset, page[0].length)
  const spans = new Spans(page)
  let [stream, type, append, author] = ['', '', '', '']
  for (let at = 0; at < rows.byteLength; at += rowBytes) {
    stream = spans.name(rows.getUint32(at + row.stream, true), stream)
    type = spans.name(rows.getUint32(at + row.type, true), type)
    append = spans.name(rows.getUint32(at + row.appendId, true), append)
    author = spans.name(rows.getUint32(at + row.author, true), author)
    const event = new FerrylogEvent(stream, type, rows, at, spans)
    const time = rows.getFloat64(at + row.time, true)
    const receivedAt = rows.getFloat64(at + row.receivedAt, true)
    if (append !== '') event.id = `${append}:${rows.getFloat64(at + row.index, true)}`
    if (time !== 0) event.time = time
    if (author !== '') event.author = author
    if (receivedAt !== 0) event.receivedAt = receivedAt
    yield event
  }
}

export function readEvents(page: EventPage, events: StoredEvent[] = []): StoredEvent[] {
  for (const event of eventsOf(page)) events.push(event)
  return events
}
