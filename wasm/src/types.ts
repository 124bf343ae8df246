import type { Failure } from './errors.js'

export interface Abortable {
  signal?: AbortSignal | undefined
}

/** Where a stream stands: its version, and a hash of its history. Version 0 is no stream. */
export interface Head {
  readonly version: number
  readonly hash: string
}

/** What a stream must be for an append to land. A replica takes no number but 0. */
export type Expected = 'any' | 'exists' | number | Head

export interface NewEvent {
  type: string
  /** A JSON value. */
  data?: unknown
  /** Raw bytes, in place of `data`. */
  payload?: Uint8Array | undefined
  /** A JSON value. */
  metadata?: unknown
  /** Raw bytes, in place of `metadata`. */
  rawMetadata?: Uint8Array | undefined
  /** 1 unless given. */
  schemaVersion?: number | undefined
  /** Unix milliseconds. The time of the append unless given. */
  time?: number | undefined
}

export interface StoredEvent<Data = unknown> {
  readonly stream: string
  readonly version: number
  /** The place in `$all`, or 0 while the event is pending. */
  readonly position: number
  readonly type: string
  readonly schemaVersion: number
  /** The event waits for a server's verdict, and its version may still change. */
  readonly pending: boolean
  /** The payload as JSON, or undefined if it is empty or not JSON. */
  readonly data: Data
  readonly metadata?: unknown
  /** The same on every replica. Events from other writers may lack this and the next three. */
  readonly id?: string
  /** Unix milliseconds, by the writer's clock. */
  readonly time?: number
  readonly author?: string
  /** Unix milliseconds, by the server's clock. */
  readonly receivedAt?: number
  /** The stored bytes of `data`. */
  readonly payload: Uint8Array<ArrayBuffer>
  /** The stored bytes of `metadata`. */
  readonly rawMetadata: Uint8Array<ArrayBuffer>
}

/** The part of an append that goes to one stream. Without events it only checks the stream. */
export interface Run {
  stream: string
  events: readonly NewEvent[]
  expected?: Expected | undefined
}

export interface AppendManyOptions extends Abortable {
  /** Makes the append safe to repeat: the same id again gives the first result. */
  id?: string | undefined
  /** A JSON value that says what the user meant. It stays on a replica, and comes back with a conflict. */
  note?: unknown
}

export interface AppendOptions extends AppendManyOptions {
  expected?: Expected | undefined
}

export interface AppendResult {
  readonly id: string
  /** The head after the last run. */
  readonly head: Head
  /** The head after each run. */
  readonly heads: readonly Head[]
  /** That of the last event. It is 0 if there is none, and on a replica. */
  readonly position: number
  /** The append is in a replica's outbox, and the server has the last word. */
  readonly pending: boolean
  /** The id had been used, and this is the result of that append. */
  readonly duplicate: boolean
  /** Resolves once a server has confirmed the append, or at once if none has to. It rejects with the server's reason. */
  verdict(options?: Abortable): Promise<void>
}

export interface ReadStreamOptions extends Abortable {
  /** The first version to read, in either direction. */
  from?: number | undefined
  backward?: boolean | undefined
  limit?: number | undefined
}

export interface ReadAllOptions extends Abortable {
  /** Positions, which are left out themselves. */
  after?: number | undefined
  before?: number | undefined
  /** `team/a` covers `team/a` and `team/a/1`, but not `team/ab`. */
  path?: string | undefined
  types?: readonly string[] | undefined
  backward?: boolean | undefined
  limit?: number | undefined
}

export interface ListOptions extends Abortable {
  path?: string | undefined
  /** A stream id, which is left out itself. */
  after?: string | undefined
  limit?: number | undefined
}

export interface StreamInfo {
  readonly stream: string
  /** The version and the head count pending events too. */
  readonly version: number
  readonly head: Head
  /** How many of its events are pending. */
  readonly pending: number
  /** The lowest version that was not erased. */
  readonly first: number
  readonly deleted: boolean
}

export interface SubscribeOptions extends Abortable {
  /** The cursor of an earlier notice, to resume from. */
  after?: string | undefined
  /** Leaves out what is stored already. */
  fromNow?: boolean | undefined
  types?: readonly string[] | undefined
}

export interface SubscribeAllOptions extends SubscribeOptions {
  path?: string | undefined
}

/** One step of a subscription. Its cursor resumes right after it. */
export type Notice =
  | { readonly kind: 'events'; readonly events: StoredEvent[]; readonly cursor: string }
  | { readonly kind: 'erasure'; readonly erasure: Erasure; readonly cursor: string }
  | { readonly kind: 'caughtUp'; readonly cursor: string }
  | { readonly kind: 'reset'; readonly cursor: string }

/** A stream's events before a version are gone, or the whole stream is. */
export interface Erasure {
  readonly stream: string
  readonly before: number
  readonly deleted?: boolean
}

export interface Progress {
  readonly events: number
  readonly bytes: number
  /** An estimate from 0 to 1, or 0 where none can be made. */
  readonly fraction: number
}

export interface ExportStreamOptions extends Abortable {
  from?: number | undefined
}

export interface ExportAllOptions extends Abortable {
  path?: string | undefined
  /** Exactly these streams, in place of a path. */
  streams?: readonly string[] | undefined
  /** Goes stream by stream, not in the order of `$all`. */
  byStream?: boolean | undefined
  onProgress?: ((progress: Progress) => void) | undefined
}

export type ChunkInput = Uint8Array | ArrayBuffer | Blob | ReadableStream<Uint8Array>

export interface ImportOptions extends Abortable {
  /** `wholeChunk`, the default, lands everything or nothing. `perStream` takes input of any size. */
  atomicity?: 'wholeChunk' | 'perStream' | undefined
  /** Gives the target of each stream of the chunk, from the raw bytes of its id. */
  route?: ((origin: Uint8Array<ArrayBuffer>) => string | Promise<string>) | undefined
  /** Passes over equal events that the store has already. */
  skipPresent?: boolean | undefined
  /** Lets the chunk's erasure marks erase events that the store holds. */
  applyErasures?: boolean | undefined
  onProgress?: ((progress: Progress) => void) | undefined
}

export interface ImportReport {
  /** The chunk announced a seal, so any damage to it was noticed. */
  readonly sealed: boolean
  /** No stream was halted, and the import did not fail. */
  readonly complete: boolean
  readonly imported: number
  readonly skipped: number
  readonly streams: StreamReport[]
}

export interface StreamReport {
  readonly stream: string
  readonly outcome: 'complete' | 'corrupt' | 'mismatch'
  /** The version that the stream has reached in this store. */
  readonly version: number
  /** The version of the block that did not match. */
  readonly got?: number
}

export interface VerifyReport {
  readonly streams: number
  readonly events: number
  readonly records: number
  readonly problems: Failure[]
}
