import type { Conflict } from './conflict.js'
import { type Live, LiveValue } from './live.js'
import { share } from './share.js'
import type { Store } from './store.js'
import type { SyncStatus } from './sync.js'

/** Makes a read give the same object, or the same parts of it, while those have not changed. */
function sharing<Value>(read: () => Promise<Value>): () => Promise<Value> {
  let last: Value | undefined
  return async () => {
    last = share(await read(), last)
    return last
  }
}

/** Follows a replica's `sync.status()`. */
export function liveSyncStatus({ sync }: Store): Live<SyncStatus> {
  return new LiveValue({ read: sharing(() => sync.status()), changes: (signal) => sync.watchStatus({ signal }) })
}

/** Follows a replica's `sync.conflicts()`. */
export function liveConflicts({ sync }: Store): Live<readonly Conflict[]> {
  return new LiveValue({ read: sharing(() => sync.conflicts()), changes: (signal) => sync.watchConflicts({ signal }) })
}
