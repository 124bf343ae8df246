export type { Conflict, ConflictRun } from './conflict.js'
export type { SyncOptions } from './connection.js'
export {
  defineEvents,
  type EventOf,
  type Events,
  type EventType,
  type EventTypes,
  eventType,
  type Fold,
  type FoldOptions,
  type NewEventOf,
} from './declare.js'
export { type ErrorCode, type Failure, FerrylogError } from './errors.js'
export { type Decide, type HandleOptions, type Handler, handler } from './handler.js'
export type { Live, Snapshot } from './live.js'
export { liveConflicts, liveSyncStatus } from './livesync.js'
export { type DestroyOptions, destroy, type OpenOptions, open } from './open.js'
export { liveStream, project, projectByStream, type Source, type StreamValue } from './projection.js'
export type { Reading } from './reading.js'
export { requestPersistence, type StorageStatus, storageStatus } from './storage.js'
export type { Store } from './store.js'
export type { Sync, SyncStatus } from './sync.js'
export type * from './types.js'
