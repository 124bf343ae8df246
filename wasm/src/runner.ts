// Runs the steps that Go's package fold hands out. jsbridge/fold.go is the other side.

import type { Hooks } from './bridge.js'
import { decoder, Utf8 } from './cbor.js'
import { errorOf } from './errors.js'
import { type EventPage, readEvents } from './event.js'
import { fromJson } from './json.js'
import { LiveValue } from './live.js'
import { CallReading } from './reading.js'
import type { Store } from './store.js'
import type { Head, StoredEvent } from './types.js'

export interface Spec {
  name: string
  version?: number
  stream?: string | undefined
  path?: string | undefined
  keyed?: boolean
  snapshot?: boolean
}

export interface Step {
  /** If set, the confirmed states to start again from. */
  restart: Map<string, unknown> | undefined
  /** Forget what was folded from pending events. */
  rebase: boolean
  events: StoredEvent[]
  pending: StoredEvent[]
}

/** The part of a fold that holds its states. */
export interface Folder<Value> {
  apply(step: Step): void
  /** Gives a value that later steps leave unchanged. */
  publish(head: Head): Value | Promise<Value>
  /** Passes `write` the changed states or all, as lines, and counts them as saved unless it asks for all. */
  save?(write: (lines: string, whole: boolean) => Promise<boolean>): Promise<void>
}

type EncodedStep = [restart: boolean, rebase: boolean, more: boolean, head: Head, saveInMillis: number | undefined]

/** How long states stay in memory unused. There may be a snapshot's runner for every stream. */
const lingerMillis = { projection: 30_000, snapshot: 2000 }

/** Sets a timer that does not keep Node running. */
function later(millis: number, work: () => void): ReturnType<typeof setTimeout> {
  const timer = setTimeout(work, millis)
  timer.unref?.()
  return timer
}

const runners = new WeakMap<Store, Map<string, Runner<unknown>>>()
const definitionIds = new WeakMap<object, number>()
let lastId = 0

/** Finds the runner that all users of a definition and a spec share, and starts one if there is none. */
export class RunnerRef<Value> {
  readonly #key: string

  constructor(
    readonly store: Store,
    definition: object,
    readonly spec: Spec,
    readonly makeFolder: () => Folder<Value>,
  ) {
    if (!store?.bridge) throw errorOf('invalid', 'the store must be one that open() resolved to')
    if (!definitionIds.has(definition)) definitionIds.set(definition, ++lastId)
    this.#key = JSON.stringify([definitionIds.get(definition), spec])
  }

  #running(): Runner<Value> | undefined {
    return runners.get(this.store)?.get(this.#key) as Runner<Value> | undefined
  }

  get(): Runner<Value> {
    let runner = this.#running()
    if (!runner) {
      const all = runners.get(this.store) ?? new Map<string, Runner<unknown>>()
      runner = new Runner(this.store, this.spec, this.makeFolder(), () => all.delete(this.#key))
      runners.set(this.store, all.set(this.#key, runner))
    }
    return runner
  }

  live(): LiveValue<Value> {
    return new LiveValue({
      read: () => this.get().read(),
      changes: (signal) => this.get().changes(signal),
      peek: () => this.#running()?.watchedValue,
    })
  }
}

export class Runner<Value> {
  readonly #id = ++lastId
  readonly #store: Store
  readonly #spec: Spec
  readonly #folder: Folder<Value>
  readonly #forget: () => void
  #queue: Promise<unknown> = Promise.resolve()
  /** A read that has not begun, which later ones can join. */
  #nextRead: Promise<Value> | undefined
  #value: Value | undefined
  #users = 0
  #watchers = 0
  /** Set from the start of a step until it has been folded whole. */
  #broken: { abandon: true; unreadable?: true } | undefined
  #saveInMillis: number | undefined
  #saveTimer: ReturnType<typeof setTimeout> | undefined
  #endTimer: ReturnType<typeof setTimeout> | undefined

  constructor(store: Store, spec: Spec, folder: Folder<Value>, forget: () => void) {
    this.#store = store
    this.#spec = spec
    this.#folder = folder
    this.#forget = forget
    store.beforeClose.add(this.#end)
  }

  /** The last value, if a subscriber keeps it fresh. */
  get watchedValue(): Value | undefined {
    return this.#watchers > 0 ? this.#value : undefined
  }

  /** Runs work after all that was asked for before it, and alone. */
  inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    this.#use(1)
    const result = this.#queue.then(work).finally(() => this.#use(-1))
    this.#queue = result.catch(() => {})
    return result
  }

  read(): Promise<Value> {
    this.#nextRead ??= this.inTurn(() => {
      this.#nextRead = undefined
      return this.catchUp()
    })
    return this.#nextRead
  }

  async *changes(signal: AbortSignal): AsyncGenerator<unknown> {
    const args = this.#spec.stream ?? this.#spec.path ?? ''
    const plan = { method: 'watch', args, signal, live: true, expand: () => [true] }
    this.#use(1)
    this.#watchers++
    try {
      yield* new CallReading(this.#store.bridge, () => plan)
    } finally {
      this.#watchers--
      this.#use(-1)
    }
  }

  /** Calls a method of the runner's feed. Call it only in turn. */
  call<Result>(method: string, args?: object, hooks: Hooks = {}): Promise<Result> {
    return this.#store.bridge.call(method, { id: this.#id, ...this.#spec, ...args }, { hooks })
  }

  /** Call it only in turn. */
  async catchUp(): Promise<Value> {
    try {
      for (;;) {
        const [more, head] = await this.#step()
        if (this.#saveInMillis === 0 && (more || this.#spec.snapshot)) await this.#save()
        if (more && this.#store.bridge.ending === 'close') throw errorOf('closed', 'the store is closed')
        if (more) continue
        this.#value = await this.#folder.publish(head)
        this.#saveLater()
        return this.#value
      }
    } catch (error) {
      this.#value = undefined
      throw error
    }
  }

  async #step(): Promise<[more: boolean, head: Head]> {
    const saved = new Map<string, unknown>()
    const [events, pending]: [StoredEvent[], StoredEvent[]] = [[], []]
    let readable = true
    const hooks = {
      saved: (lines: Uint8Array) => {
        readable &&= readLines(decoder.decode(lines), saved)
      },
      events: (page: EventPage) => readEvents(page, events),
      pending: (page: EventPage) => readEvents(page, pending),
    }
    const encoded = await this.call<EncodedStep>('foldNext', this.#broken, hooks)
    const [restart, rebase, more, head, saveInMillis] = encoded
    this.#saveInMillis = undefined
    this.#broken = readable ? { abandon: true } : { abandon: true, unreadable: true }
    if (!readable) return [true, head]
    this.#folder.apply({ restart: restart ? saved : undefined, rebase, events, pending })
    this.#broken = undefined
    this.#saveInMillis = this.#folder.save && saveInMillis
    return [more, head]
  }

  /** A store that cannot take a checkpoint just now, such as a full one, can still be read. */
  async #save(): Promise<void> {
    if (this.#saveInMillis === undefined) return
    this.#saveInMillis = undefined
    const write = (lines: string, whole: boolean) => this.call<boolean>('foldSave', { lines: new Utf8(lines), whole })
    await this.#folder.save?.(write).catch(() => {})
  }

  #saveLater(): void {
    clearTimeout(this.#saveTimer)
    if (this.#saveInMillis === undefined) return
    this.#saveTimer = later(this.#saveInMillis, () => void this.inTurn(() => this.#save()))
  }

  #use(change: 1 | -1): void {
    this.#users += change
    clearTimeout(this.#endTimer)
    if (this.#users > 0 || !this.#store.beforeClose.has(this.#end)) return
    this.#endTimer = later(lingerMillis[this.#spec.snapshot ? 'snapshot' : 'projection'], this.#end)
  }

  readonly #end = (): Promise<void> => {
    this.#forget()
    this.#store.beforeClose.delete(this.#end)
    return this.inTurn(async () => {
      await this.#save()
      clearTimeout(this.#saveTimer)
      // It fails only once the worker, and so the feed, is gone.
      await this.#store.bridge.call('foldEnd', this.#id).catch(() => {})
    })
  }
}

function readLines(lines: string, states: Map<string, unknown>): boolean {
  for (const line of lines.slice(0, -1).split('\n')) {
    const tab = line.indexOf('\t')
    const state = fromJson(line.slice(tab + 1))
    if (state === undefined) return false
    states.set(line.slice(0, tab), state)
  }
  return true
}
