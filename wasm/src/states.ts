import type { EventTypes, Fold } from './declare.js'
import { checkJson, toJson } from './json.js'
import type { Step } from './runner.js'
import { share } from './share.js'
import type { StoredEvent } from './types.js'

const keysPerTask = 2048

/** Visits the keys, and lets the page answer its user in between where the browser offers that. */
export async function inSlices(keys: Iterable<string>, visit: (key: string) => void): Promise<void> {
  let count = 0
  for (const key of keys) {
    visit(key)
    if (++count % keysPerTask === 0) await globalThis.scheduler?.yield?.()
  }
}

/** What a fold has computed: by stream if it is keyed, and otherwise under ''. Only reducers see these. */
export class States<Types extends EventTypes, State> {
  /** The keys that may differ from what was last published. */
  readonly changed = new Set<string>()
  readonly #fold: Fold<Types, State>
  readonly #keyed: boolean
  readonly #unsaved = new Set<string>()
  #confirmed = new Map<string, State>()
  /** Undefined is a key that pending events have dropped. */
  readonly #pending = new Map<string, State | undefined>()

  constructor(fold: Fold<Types, State>, keyed: boolean) {
    this.#fold = fold
    this.#keyed = keyed
    if (!keyed) this.changed.add('')
  }

  /** Gives a copy of a key's state, with the equal parts of an earlier copy. */
  copy(key: string, earlier?: State): State | undefined {
    const state = this.#pending.has(key) ? this.#pending.get(key) : this.#confirmed.get(key)
    if (state === undefined) return this.#keyed ? undefined : share(this.#fold.initial, earlier)
    checkJson(state, this.#describe(key))
    return share(state, earlier)
  }

  #describe(key: string): string {
    return `fold "${this.#fold.name}"${key && `, stream "${key}"`}: state`
  }

  apply({ restart, rebase, events, pending }: Step): void {
    if (restart) {
      for (const keys of [this.#confirmed.keys(), restart.keys()]) for (const key of keys) this.changed.add(key)
      this.#confirmed = restart as Map<string, State>
      this.#unsaved.clear()
    }
    if (rebase) {
      for (const key of this.#pending.keys()) this.changed.add(key)
      this.#pending.clear()
    }
    for (const event of events) {
      const key = this.#keyed ? event.stream : ''
      const state = this.#next(key, this.#confirmed.get(key), event)
      if (state === undefined) this.#confirmed.delete(key)
      else this.#confirmed.set(key, state)
      this.#unsaved.add(key)
    }
    for (const event of pending) {
      const key = this.#keyed ? event.stream : ''
      this.#pending.set(key, this.#next(key, this.#pending.has(key) ? this.#pending.get(key) : this.copy(key), event))
    }
  }

  #next(key: string, state: State | undefined, event: StoredEvent): State | undefined {
    this.changed.add(key)
    const next = this.#fold.reduce(state === undefined ? share(this.#fold.initial) : state, event)
    return this.#keyed && next === null ? undefined : next
  }

  async save(write: (lines: string, whole: boolean) => Promise<boolean>): Promise<void> {
    if (await write(await this.#lines(this.#unsaved), false))
      await write(await this.#lines(this.#confirmed.keys()), true)
    this.#unsaved.clear()
  }

  async #lines(keys: Iterable<string>): Promise<string> {
    let lines = ''
    await inSlices(keys, (key) => {
      const state = this.#confirmed.get(key)
      lines += `${key}\t${state === undefined ? '' : toJson(state, this.#describe(key)).text}\n`
    })
    return lines
  }
}
