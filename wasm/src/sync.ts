import { appendManyChecks, encodeBatch, encodeRuns, readAppendResult } from './append.js'
import type { Bridge } from './bridge.js'
import * as is from './check.js'
import { exportAsBytes } from './chunks.js'
import { type Conflict, type EncodedConflict, readConflict } from './conflict.js'
import type { Connection } from './connection.js'
import type { Failure } from './errors.js'
import { CallReading, type Reading } from './reading.js'
import type { Abortable, AppendManyOptions, AppendResult, Run } from './types.js'

export interface SyncStatus {
  /** In every state the replica can be read and written. */
  readonly state: 'connecting' | 'live' | 'offline' | 'needsToken' | 'wrongServer' | 'wrongUser' | 'upgrade'
  readonly paused: boolean
  /** The appends in the outbox. */
  readonly pending: number
  readonly conflicts: number
  /** How much of the server's log has been covered, from 0 to 1. */
  readonly progress: number
  /** The events that this tab has pulled since it opened the store. */
  readonly pulled: number
  /** The confirmed log is being fetched anew. */
  readonly rebuilding: boolean
  /** Why the last attempt failed, if it did. */
  readonly error?: Failure
}

function idsOf(ids: string | readonly string[]): readonly string[] {
  return is.checked(typeof ids === 'string' ? [ids] : ids, is.texts, 'the ids')
}

/** A replica's dealings with its server. On a store that is not a replica, every method gives `invalid`. */
export class Sync {
  readonly #bridge: Bridge
  readonly #connection: Connection | undefined

  /** @internal */
  constructor(bridge: Bridge, connection: Connection | undefined) {
    this.#bridge = bridge
    this.#connection = connection
  }

  async status(options?: Abortable): Promise<SyncStatus> {
    return this.#bridge.call('status', {}, is.abortable(options))
  }

  /** Gives the status now and after each change, until the signal aborts or the store is closed. */
  watchStatus(options?: Abortable): Reading<SyncStatus> {
    const expand = (status: SyncStatus) => [status]
    const plan = () => ({ method: 'watchStatus', args: {}, ...is.abortable(options), live: true, expand })
    return new CallReading(this.#bridge, plan).start()
  }

  /**
   * Resolves once the server has decided every earlier append and the replica has caught up. It
   * counts the decisions since the last flush. It waits out being offline, so pass a signal.
   */
  async flush(options?: Abortable): Promise<{ accepted: number; rejected: number }> {
    const [accepted, rejected] = await this.#bridge.call<[number, number]>('flush', {}, is.abortable(options))
    return { accepted, rejected }
  }

  /** Resolves once the append with this id is confirmed, and rejects with the reason if it becomes a conflict. */
  async verdict(id: string, options?: Abortable): Promise<void> {
    await this.#bridge.call('verdict', is.checked(id, is.text, 'id'), is.abortable(options))
  }

  /** Gives all conflicts, oldest first, with those of a group side by side. */
  async conflicts(options?: Abortable): Promise<Conflict[]> {
    return (await this.#conflictLists(false, options).toArray()).flat()
  }

  /** Gives the conflicts now and after each change, until the signal aborts or the store is closed. */
  watchConflicts(options?: Abortable): Reading<Conflict[]> {
    return this.#conflictLists(true, options)
  }

  #conflictLists(live: boolean, options: Abortable | undefined): Reading<Conflict[]> {
    const list: Conflict[] = []
    const expand = ([part, last]: [EncodedConflict[], boolean]) => {
      list.push(...part.map(readConflict))
      return last ? [list.splice(0)] : []
    }
    const plan = () => ({ method: 'conflicts', args: live, ...is.abortable(options), live, expand })
    return new CallReading(this.#bridge, plan).start()
  }

  /** Queues conflicts' events again, in the given order, on top of what the replica shows now. */
  async retry(ids: string | readonly string[], options?: Abortable): Promise<void> {
    await this.#bridge.call('retry', idsOf(ids), { ...is.abortable(options), writes: true })
  }

  /** Drops conflicts for good. */
  async discard(ids: string | readonly string[], options?: Abortable): Promise<void> {
    await this.#bridge.call('discard', idsOf(ids), { ...is.abortable(options), writes: true })
  }

  /** Appends other events in place of a conflict, in one transaction. */
  async replace(id: string, runs: readonly Run[], options?: AppendManyOptions): Promise<AppendResult> {
    return this.replaceEncoded(id, encodeRuns(runs), is.optionsOf(options, appendManyChecks))
  }

  /** @internal */
  async replaceEncoded(
    id: string,
    runs: unknown[],
    options: AppendManyOptions,
    command?: unknown,
  ): Promise<AppendResult> {
    const args = { conflict: is.checked(id, is.text, 'id'), batch: encodeBatch(runs, options, command) }
    return readAppendResult(await this.#bridge.call('replace', args, { signal: options.signal, writes: true }), this)
  }

  /** Gives the pending events and those of the replica's own conflicts, as a chunk. */
  exportUnsent(options?: Abortable): Promise<Uint8Array<ArrayBuffer>> {
    return exportAsBytes(this.#bridge, () => ({ method: 'exportUnsent', args: {}, ...is.abortable(options) }))
  }

  /** Stops this tab's traffic until `resume`. */
  async pause(): Promise<void> {
    this.#connection?.setPaused(true)
    await this.#bridge.call('steer', 'pause')
  }

  /** Undoes `pause`, and tries the server at once, as it should after the user has signed in again. */
  async resume(): Promise<void> {
    this.#connection?.setPaused(false)
    await this.#bridge.call('steer', 'resume')
  }

  /** Changes the paths to pull, where undefined is all. The confirmed log is then fetched anew. */
  async setScope(scope: readonly string[] | undefined): Promise<void> {
    await this.#bridge.call('setScope', scope === undefined ? scope : is.checked(scope, is.texts, 'scope'))
  }

  /** Fetches the confirmed log anew. The outbox and the conflicts stay. */
  async rebuild(): Promise<void> {
    await this.#bridge.call('steer', 'rebuild')
  }

  /** After `wrongServer` or `wrongUser`, agrees to follow that server, as that user, and to send the outbox there. */
  async rebind(): Promise<void> {
    await this.#bridge.call('steer', 'rebind')
  }
}
