import type { Conflict } from './conflict.js'
import { type Live, LiveValue } from './live.js'
import { share } from './share.js'
import type { Store } from './store.js'
import type { SyncStatus } from './sync.js'

/** Follows a replica's `sync.status()`. */
export function liveSyncStatus({ sync }: Store): Live<SyncStatus> {
  let status: SyncStatus | undefined
  const read = async () => {
    status = share(await sync.status(), status)
    return status
  }
  return new LiveValue({ read, changes: (signal) => sync.watchStatus({ signal }) })
}

/** Follows a replica's `sync.conflicts()`. */
export function liveConflicts({ sync }: Store): Live<readonly Conflict[]> {
  return new LiveValue({ read: () => sync.conflicts(), changes: (signal) => sync.watchConflicts({ signal }) })
}
