import * as is from './check.js'

/** What a live value last saw. It is the same object until something changes. */
export type Snapshot<Value> =
  | { readonly status: 'loading'; readonly value: undefined; readonly error: undefined }
  | { readonly status: 'ready'; readonly value: Value; readonly error: undefined }
  | { readonly status: 'error'; readonly value: undefined; readonly error: Error }

/** A value that follows the store. It works only while it is used, and needs no closing. */
export interface Live<Value> {
  /** Gives the value with all that was committed before the call. Do not change it. */
  get(): Promise<Value>
  /** It keeps up only while there are subscribers. */
  readonly current: Snapshot<Value>
  /** Calls the listener with `current` now and after each change, until the returned function is called. */
  subscribe(listener: (snapshot: Snapshot<Value>) => void): () => void
}

/** @internal */
export const loading: Snapshot<never> = { status: 'loading', value: undefined, error: undefined }

/** @internal */
export function ready<Value>(value: Value): Snapshot<Value> {
  return { status: 'ready', value, error: undefined }
}

/** @internal */
export function failed(thrown: unknown): Snapshot<never> {
  const error = thrown instanceof Error ? thrown : new Error(String(thrown), { cause: thrown })
  return { status: 'error', value: undefined, error }
}

/** @internal */
export interface LiveSource<Value> {
  /** Reads settle in the order of their calls, and give the same object while nothing has changed. */
  read(): Promise<Value>
  /** Yields at once, and whenever a read may give something new. */
  changes(signal: AbortSignal): AsyncIterable<unknown>
  /** The value as far as it is known without a read. */
  peek?(): Value | undefined
}

/** @internal */
export class LiveValue<Value> implements Live<Value> {
  current: Snapshot<Value> = loading
  readonly #source: LiveSource<Value>
  readonly #listeners = new Set<() => void>()
  #following: AbortController | undefined

  constructor(source: LiveSource<Value>) {
    this.#source = source
    const value = source.peek?.()
    if (value !== undefined) this.current = ready(value)
  }

  readonly get = async (): Promise<Value> => {
    try {
      const value = await this.#source.read()
      if (this.current.value !== value) this.#show(ready(value))
      return value
    } catch (error) {
      this.#fail(error)
      throw error
    }
  }

  readonly subscribe = (listener: (snapshot: Snapshot<Value>) => void): (() => void) => {
    const notify = () => listener(this.current)
    is.checked(listener, is.func, 'listener')(this.current)
    this.#listeners.add(notify)
    if (!this.#following) void this.#follow()
    return () => {
      if (!this.#listeners.delete(notify) || this.#listeners.size > 0) return
      this.#following?.abort()
      this.#following = undefined
    }
  }

  async #follow(): Promise<void> {
    const following = new AbortController()
    this.#following = following
    try {
      // A read that fails has shown its error, and the next change may mend it.
      for await (const _ of this.#source.changes(following.signal)) await this.get().catch(() => {})
    } catch (error) {
      if (!following.signal.aborted) this.#fail(error)
    }
    if (this.#following === following) this.#following = undefined
  }

  #fail(thrown: unknown): void {
    const snapshot = failed(thrown)
    if (snapshot.error?.message !== this.current.error?.message) this.#show(snapshot)
  }

  #show(snapshot: Snapshot<Value>): void {
    this.current = snapshot
    // Each has a microtask of its own, so one that throws is reported and stops no other.
    for (const notify of this.#listeners) queueMicrotask(() => this.#listeners.has(notify) && notify())
  }
}
