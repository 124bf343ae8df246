import * as is from './check.js'
import type { EventOf, Events, EventTypes, Fold } from './declare.js'
import type { Live } from './live.js'
import { type Folder, RunnerRef, type Spec } from './runner.js'
import { SortedMap } from './sortedmap.js'
import { inSlices, States } from './states.js'
import type { Store } from './store.js'
import type { Head, StoredEvent } from './types.js'

/** One stream, or all streams under a path. With neither, it is `$all`. */
export type Source = { stream: string; path?: undefined } | { path?: string | undefined; stream?: undefined }

/** To Go an empty id is no filter, which would quietly read everything. */
const streamId: is.Check = (value) => (value === '' ? 'a string that is not empty' : is.text(value))

/** @internal */
export function specOf<Types extends EventTypes, State>(fold: Fold<Types, State>): Spec {
  if (typeof fold?.reduce !== 'function') throw is.refusal('the fold', 'made by events.fold()', fold)
  return { name: fold.name, version: fold.version }
}

/**
 * Folds confirmed events and then pending ones into one state. It keeps a checkpoint in the store,
 * and rebuilds after an erasure, a reset or a new version of the fold.
 */
export function project<Types extends EventTypes, State>(
  store: Store,
  fold: Fold<Types, State>,
  source: Source = {},
): Live<State> {
  const { stream, path } = is.fields(source, { stream: streamId, path: is.text }, 'source')
  if ('stream' in source && path === undefined) is.checked(stream, streamId, 'source.stream')
  return new RunnerRef(store, fold, { ...specOf(fold), stream, path }, (): Folder<State> => {
    const states = new States(fold, false)
    let value: State | undefined
    return {
      apply: (step) => states.apply(step),
      save: (write) => states.save(write),
      publish() {
        if (states.changed.size > 0) value = states.copy('', value)
        states.changed.clear()
        return value as State
      },
    }
  }).live()
}

/** Is `project` with a state for each stream, in order of their ids. A state of null is left out. */
export function projectByStream<Types extends EventTypes, State>(
  store: Store,
  fold: Fold<Types, State>,
  source: { path?: string | undefined } = {},
): Live<ReadonlyMap<string, NonNullable<State>>> {
  const { path } = is.fields(source, { path: is.text }, 'source')
  return new RunnerRef(store, fold, { ...specOf(fold), path, keyed: true }, () => {
    const states = new States(fold, true)
    let map = new SortedMap<State>()
    const folder: Folder<ReadonlyMap<string, NonNullable<State>>> = {
      apply: (step) => states.apply(step),
      save: (write) => states.save(write),
      async publish() {
        let next: SortedMap<State> | undefined
        await inSlices(states.changed, (key) => {
          const earlier = map.get(key)
          const state = states.copy(key, earlier)
          if (state === earlier) return
          next ??= new SortedMap(map)
          next.put(key, state)
        })
        states.changed.clear()
        map = next ?? map
        return map as SortedMap<NonNullable<State>>
      },
    }
    return folder
  }).live()
}

/** A stream's events, confirmed and then pending, and its head, both of one moment. */
export interface StreamValue<Event = StoredEvent> {
  readonly events: readonly Event[]
  readonly head: Head
}

/** Follows a stream's events. With a declaration, they are upcast and typed. */
export function liveStream(store: Store, stream: string): Live<StreamValue>
export function liveStream<Types extends EventTypes>(
  store: Store,
  stream: string,
  events: Events<Types> | undefined,
): Live<StreamValue<EventOf<Types>>>
export function liveStream(store: Store, stream: string, events?: Events<EventTypes>): Live<StreamValue<unknown>> {
  // It saves nothing, and its name is none that a checkpoint is likely to have.
  const spec = { name: '\x01', stream: is.checked(stream, streamId, 'stream') }
  return new RunnerRef(store, events ?? liveStream, spec, (): Folder<StreamValue<unknown>> => {
    let [confirmed, pending]: [unknown[], unknown[]] = [[], []]
    let value: StreamValue<unknown> | undefined
    return {
      apply(step) {
        if (step.restart) confirmed = []
        if (step.rebase) pending = []
        for (const event of step.events) confirmed.push(events?.decode(event) ?? event)
        for (const event of step.pending) pending.push(events?.decode(event) ?? event)
        if (step.rebase || step.events.length + step.pending.length > 0) value = undefined
      },
      publish(head) {
        value ??= { events: confirmed.concat(pending), head }
        return value
      },
    }
  }).live()
}
