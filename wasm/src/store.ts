import { appendChecks, appendManyChecks, encodeBatch, encodeRun, encodeRuns, readAppendResult } from './append.js'
import type { Bridge } from './bridge.js'
import * as is from './check.js'
import { exportAsBytes, exportAsStream, importChunk, progressHook } from './chunks.js'
import type { Connection } from './connection.js'
import type { Failure } from './errors.js'
import { type EventPage, readEvents } from './event.js'
import { CallReading, type Reading } from './reading.js'
import { Sync } from './sync.js'
import type * as T from './types.js'

const abortable = { signal: is.signal }
const readStreamChecks = { from: is.whole, backward: is.flag, limit: is.positive, ...abortable }
const readAllChecks = {
  after: is.whole,
  before: is.positive,
  path: is.text,
  types: is.someTexts,
  backward: is.flag,
  limit: is.positive,
  ...abortable,
}
const listChecks = { path: is.text, after: is.text, limit: is.positive, ...abortable }
const subscribeChecks = { after: is.text, fromNow: is.flag, types: is.someTexts, ...abortable }
const exportChecks = { path: is.text, streams: is.someTexts, byStream: is.flag, onProgress: is.func, ...abortable }
const erasureChecks = { stream: is.text, before: is.whole, deleted: is.flag }

const streamId = (stream: string) => is.checked(stream, is.text, 'stream')
const asSent = <Value>(values: Value[]) => values

/** @internal */
function readNotice(notice: { events?: EventPage }): T.Notice {
  return (notice.events ? { ...notice, events: readEvents(notice.events) } : notice) as T.Notice
}

/** @internal */
export interface Location {
  name: string
  memory: boolean
}

/** An open event store. Get one from `open`. */
export class Store {
  readonly name: string
  readonly sync: Sync
  readonly #destroyByName: (force: boolean | undefined) => Promise<void>
  readonly #bridge: Bridge
  readonly #location: Location
  #closed: Promise<void> | undefined
  /** @internal Projections save their last checkpoints here. */
  readonly beforeClose = new Set<() => Promise<void>>()

  /** @internal */
  constructor(
    bridge: Bridge,
    location: Location,
    connection: Connection | undefined,
    destroyByName: (force: boolean | undefined) => Promise<void>,
  ) {
    this.name = location.name
    this.sync = new Sync(bridge, connection)
    this.#destroyByName = destroyByName
    this.#bridge = bridge
    this.#location = location
  }

  /** @internal */
  get bridge(): Bridge {
    return this.#bridge
  }

  /** Adds events to a stream, and resolves once they are durable. Appends land in the order of the calls. */
  async append(stream: string, events: readonly T.NewEvent[], options?: T.AppendOptions): Promise<T.AppendResult> {
    const checked = is.optionsOf(options, appendChecks)
    return await this.appendEncoded([encodeRun(stream, events, checked.expected)], checked)
  }

  /** Adds events to several streams in one transaction: all runs land, or none. */
  async appendMany(runs: readonly T.Run[], options?: T.AppendManyOptions): Promise<T.AppendResult> {
    return await this.appendEncoded(encodeRuns(runs), is.optionsOf(options, appendManyChecks))
  }

  /** @internal */
  async appendEncoded(runs: unknown[], options: T.AppendManyOptions, command?: unknown): Promise<T.AppendResult> {
    const batch = encodeBatch(runs, options, command)
    return readAppendResult(
      await this.#bridge.call('append', batch, { signal: options.signal, writes: true }),
      this.sync,
    )
  }

  /** Reads a stream's events. On a replica, pending events follow confirmed ones. */
  readStream(stream: string, options?: T.ReadStreamOptions): Reading<T.StoredEvent> {
    return new CallReading(this.#bridge, () => {
      const { signal, ...args } = is.optionsOf(options, readStreamChecks)
      return { method: 'readStream', args: { stream: streamId(stream), ...args }, signal, expand: readEvents }
    })
  }

  /** Reads events in the order of their commits. On a replica, pending events follow confirmed ones. */
  readAll(options?: T.ReadAllOptions): Reading<T.StoredEvent> {
    return new CallReading(this.#bridge, () => {
      const { signal, ...args } = is.optionsOf(options, readAllChecks)
      return { method: 'readAll', args, signal, expand: readEvents }
    })
  }

  /** Gives a stream's events and its head, both of one moment. Pass the head as `expected`. */
  async load(stream: string, options?: T.Abortable): Promise<{ events: T.StoredEvent[]; head: T.Head }> {
    const { signal } = is.abortable(options)
    const events: T.StoredEvent[] = []
    const hooks = { events: (page: EventPage) => readEvents(page, events) }
    return { events, head: await this.#bridge.call('load', streamId(stream), { signal, hooks }) }
  }

  /** Gives a stream's head, whose version is 0 if it has never had an event. */
  async head(stream: string, options?: T.Abortable): Promise<T.Head> {
    return (await this.stream(stream, options)).head
  }

  /** Describes one stream, whether it exists or not. */
  async stream(stream: string, options?: T.Abortable): Promise<T.StreamInfo> {
    return this.#bridge.call('stream', streamId(stream), is.abortable(options))
  }

  /** Lists the streams that are not deleted, in byte order of their ids, as of one moment. */
  listStreams(options?: T.ListOptions): Reading<T.StreamInfo> {
    return new CallReading(this.#bridge, () => {
      const { signal, ...args } = is.optionsOf(options, listChecks)
      return { method: 'listStreams', args, signal, expand: asSent<T.StreamInfo> }
    })
  }

  /** Follows a stream's confirmed events, until the signal aborts or the store is closed. */
  subscribeStream(stream: string, options?: T.SubscribeOptions): Reading<T.Notice> {
    return this.#subscribe(() => ({ ...is.optionsOf(options, subscribeChecks), stream: streamId(stream) }))
  }

  /** Follows the confirmed events of `$all`, until the signal aborts or the store is closed. */
  subscribeAll(options?: T.SubscribeAllOptions): Reading<T.Notice> {
    return this.#subscribe(() => is.optionsOf(options, { path: is.text, ...subscribeChecks }))
  }

  #subscribe(check: () => T.Abortable): Reading<T.Notice> {
    return new CallReading(this.#bridge, () => {
      const { signal, ...args } = check()
      return { method: 'subscribe', args, signal, live: true, expand: (notice) => [readNotice(notice)] }
    }).start()
  }

  /** Gives one stream's confirmed events as a sealed chunk. */
  exportStream(stream: string, options?: T.ExportStreamOptions): Promise<Uint8Array<ArrayBuffer>> {
    return exportAsBytes(this.#bridge, () => {
      const { signal, from } = is.optionsOf(options, { from: is.whole, ...abortable })
      return { method: 'export', args: { streams: [streamId(stream)], from }, signal }
    })
  }

  /** Gives the confirmed events as a sealed chunk, as of the first read, and no faster than it is read. */
  exportAll(options?: T.ExportAllOptions): ReadableStream<Uint8Array<ArrayBuffer>> {
    return exportAsStream(this.#bridge, () => {
      const { signal, onProgress, ...args } = is.optionsOf(options, exportChecks)
      const hooks = { progress: progressHook(onProgress) }
      return { method: 'export', args: { ...args, progress: onProgress !== undefined }, signal, hooks }
    })
  }

  /** Appends a chunk's events. Leave given bytes unchanged until it has settled. */
  importChunk(chunk: T.ChunkInput, options?: T.ImportOptions): Promise<T.ImportReport> {
    return importChunk(this.#bridge, chunk, options)
  }

  /** Erases a stream for good: later appends get `deleted`. A replica asks its server, and fails offline. */
  async deleteStream(stream: string, options?: T.Abortable): Promise<void> {
    await this.#write('deleteStream', streamId(stream), options)
  }

  /** Erases a stream's events before a version. Versions are not used again. */
  async truncateStream(stream: string, before: number, options?: T.Abortable): Promise<void> {
    const erasure = { stream: streamId(stream), before: is.checked(before, is.whole, 'before') }
    await this.#write('truncateStream', erasure, options)
  }

  /** Lists each stream's current erasure, to be kept apart from backups. */
  erasures(options?: T.Abortable & { path?: string | undefined }): Reading<T.Erasure> {
    return new CallReading(this.#bridge, () => {
      const { signal, ...args } = is.optionsOf(options, { path: is.text, ...abortable })
      return { method: 'erasures', args, signal, expand: asSent<T.Erasure> }
    })
  }

  /** Applies erasures in one transaction, such as those that `erasures` listed before a restore. */
  async erase(erasures: readonly T.Erasure[], options?: T.Abortable): Promise<void> {
    const check = (erasure: T.Erasure, i: number) => is.fields(erasure, erasureChecks, `erasures[${i}]`)
    await this.#write('erase', Array.from(is.checked(erasures, is.list, 'erasures'), check), options)
  }

  #write(method: string, args: unknown, options: T.Abortable | undefined): Promise<void> {
    return this.#bridge.call(method, args, { ...is.abortable(options), writes: true })
  }

  /** Reads the whole store and checks it. Damage is a `corrupt` error with the report. */
  async verify(options?: T.Abortable): Promise<T.VerifyReport> {
    return this.#bridge.callReported('verify', {}, is.abortable(options), (report: T.VerifyReport) => report)
  }

  /** Lets the appends that were called land, ends everything else, and ends the worker. */
  close(): Promise<void> {
    this.#bridge.ending = 'close'
    const close = () => this.#bridge.call<void>('close', {})
    const ending = Array.from(this.beforeClose, (end) => end())
    this.#closed ??= (ending.length > 0 ? Promise.all(ending).then(close) : close())
      .catch((error) => {
        if (error.code !== 'closed') throw error
      })
      .finally(() => this.#bridge.stop())
    return this.#closed
  }

  /** Closes the store in every tab, and deletes it. With unsent work, a replica gives `unsent` and stays open. */
  async destroy(options?: { force?: boolean | undefined }): Promise<void> {
    const { force } = is.optionsOf(options, { force: is.flag })
    const bridge = this.#bridge
    if (!bridge.ending && !bridge.stopped) {
      bridge.ending = 'destroy'
      try {
        await bridge.call('destroy', { ...this.#location, force }, { writes: true })
        return bridge.stop()
      } catch (error) {
        bridge.ending = this.#closed && 'close'
        // A store that another tab or the browser has deleted may have a successor.
        if (!['closed', 'storeReplaced'].includes((error as Failure).code)) throw error
      }
    }
    await this.close()
    if (!this.#location.memory) await this.#destroyByName(force)
  }
}
