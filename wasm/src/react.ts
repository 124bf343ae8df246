// Hooks for React 18 and later. On a server, and while hydrating, each gives a loading snapshot.

import { useEffect, useMemo, useRef, useState, useSyncExternalStore } from 'react'
import type { Conflict } from './conflict.js'
import type { EventOf, Events, EventTypes, Fold } from './declare.js'
import { failed, type Live, loading, ready, type Snapshot } from './live.js'
import { liveConflicts, liveSyncStatus } from './livesync.js'
import { type OpenOptions, open } from './open.js'
import { liveStream, project, projectByStream, type Source, type StreamValue } from './projection.js'
import type { Store } from './store.js'
import type { SyncStatus } from './sync.js'

const subscribeToNothing = () => () => {}
const stillLoading = () => loading

/** Follows any live value. Keep it the same object from one render to the next. */
export function useLive<Value>(live: Live<Value> | undefined): Snapshot<Value> {
  return useSyncExternalStore(live?.subscribe ?? subscribeToNothing, () => live?.current ?? loading, stillLoading)
}

/** Making a live value starts nothing, so a render that React throws away leaves nothing behind. */
function useLiveOf<Value>(store: Store | undefined, make: (store: Store) => Live<Value>, identity: unknown[]) {
  // biome-ignore lint/correctness/useExhaustiveDependencies: the identity stands for what `make` uses
  return useLive(useMemo(() => store && make(store), [store, ...identity]))
}

/** Follows `project`. A fold is known by its name and version, so it may be made during a render. */
export function useProjection<Types extends EventTypes, State>(
  store: Store | undefined,
  fold: Fold<Types, State>,
  source?: Source,
): Snapshot<State> {
  const identity = [fold.name, fold.version, source?.stream, source?.path]
  return useLiveOf(store, (store) => project(store, fold, source), identity)
}

/** Follows `projectByStream`. */
export function useProjectionByStream<Types extends EventTypes, State>(
  store: Store | undefined,
  fold: Fold<Types, State>,
  source?: { path?: string | undefined },
): Snapshot<ReadonlyMap<string, NonNullable<State>>> {
  return useLiveOf(store, (store) => projectByStream(store, fold, source), [fold.name, fold.version, source?.path])
}

/** Follows `liveStream`. */
export function useStream(store: Store | undefined, stream: string): Snapshot<StreamValue>
export function useStream<Types extends EventTypes>(
  store: Store | undefined,
  stream: string,
  events: Events<Types>,
): Snapshot<StreamValue<EventOf<Types>>>
export function useStream(
  store: Store | undefined,
  stream: string,
  events?: Events<EventTypes>,
): Snapshot<StreamValue<unknown>> {
  return useLiveOf(store, (store) => liveStream(store, stream, events), [
    stream,
    Object.keys(events?.types ?? {}).join(),
  ])
}

/** Follows a replica's sync status. */
export function useSyncStatus(store: Store | undefined): Snapshot<SyncStatus> {
  return useLiveOf(store, liveSyncStatus, [])
}

/** Follows a replica's conflicts. */
export function useConflicts(store: Store | undefined): Snapshot<readonly Conflict[]> {
  return useLiveOf(store, liveConflicts, [])
}

const shared = new Map<string, { opening: Promise<Store>; users: number }>()

function share(name: string, options: OpenOptions | undefined): [opening: Promise<Store>, release: () => void] {
  const entry = shared.get(name) ?? { opening: open(name, options), users: 0 }
  shared.set(name, entry)
  entry.users++
  // StrictMode, and a change of route, let go and take hold again within one task.
  const release = () =>
    queueMicrotask(() => {
      if (--entry.users > 0) return
      shared.delete(name)
      entry.opening.then((store) => store.close()).catch(() => {})
    })
  return [entry.opening, release]
}

/**
 * Opens a store for as long as any component uses its name. The options are those of the first, at
 * the time that it mounted: to open with others, such as for another user, change the name.
 */
export function useStore(name: string, options?: OpenOptions): Snapshot<Store> {
  const [opened, setOpened] = useState<{ name: string; snapshot: Snapshot<Store> }>()
  const latest = useRef(options)
  useEffect(() => {
    latest.current = options
  })
  useEffect(() => {
    let wanted = true
    const [opening, release] = share(name, latest.current)
    void opening.then(ready, failed).then((snapshot) => wanted && setOpened({ name, snapshot }))
    return () => {
      wanted = false
      setOpened(undefined)
      release()
    }
  }, [name])
  return opened?.name === name ? opened.snapshot : loading
}
