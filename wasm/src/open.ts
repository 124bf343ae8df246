import { Bridge } from './bridge.js'
import * as is from './check.js'
import { Connection, type SyncOptions } from './connection.js'
import { errorOf } from './errors.js'
import { type Location, Store } from './store.js'

export interface OpenOptions {
  /** `indexeddb`, the default, or `memory`: a new, empty store that ends with `close`. */
  storage?: 'indexeddb' | 'memory' | undefined
  /** Makes the store a replica of a server's, and keeps it in sync. */
  sync?: SyncOptions | undefined
  /** Where ferrylog.wasm is, if not beside the package's JavaScript, or the compiled module. */
  wasm?: string | URL | WebAssembly.Module | undefined
}

export interface DestroyOptions extends Pick<OpenOptions, 'wasm'> {
  /** Deletes a replica even if its server lacks some of its work, or it cannot be read. */
  force?: boolean | undefined
}

const wasm: is.Check = (value) =>
  typeof value === 'string' || value instanceof URL || value instanceof WebAssembly.Module
    ? undefined
    : 'a URL or a WebAssembly.Module'

const openChecks = { storage: is.oneOf('indexeddb', 'memory'), sync: is.anything, wasm }

/** Opens the store of that name, and creates it if there is none. */
export async function open(name: string, options?: OpenOptions): Promise<Store> {
  const { storage, sync, wasm } = is.optionsOf(options, openChecks)
  const location = locate(name, storage === 'memory')
  const connection = sync === undefined ? undefined : new Connection(sync)
  return withBridge(wasm, async (bridge) => {
    await bridge.call('open', location)
    await connection?.start(bridge, location)
    return new Store(bridge, location, connection, (force) => destroy(name, { force, wasm }))
  })
}

/** Closes the store of that name in every tab, and deletes it. With unsent work, a replica gives `unsent`. */
export async function destroy(name: string, options?: DestroyOptions): Promise<void> {
  const { force, wasm } = is.optionsOf(options, { force: is.flag, wasm: openChecks.wasm })
  const location = locate(name, false)
  await withBridge(wasm, async (bridge) => {
    if (!force) await bridge.call('open', location)
    await bridge.call('destroy', { ...location, force }, { writes: true })
    bridge.stop()
  })
}

function locate(name: string, memory: boolean): Location {
  is.checked(name, is.name, 'name')
  if (memory || globalThis.indexedDB) return { name, memory }
  throw errorOf('unavailable', "there is no IndexedDB here: open the store in a browser, or pass { storage: 'memory' }")
}

/** Ends the worker if start fails. */
async function withBridge<T>(source: OpenOptions['wasm'], start: (bridge: Bridge) => Promise<T>): Promise<T> {
  const bridge = new Bridge(source)
  try {
    await bridge.call('hello', FERRYLOG_BUILD)
    return await start(bridge)
  } catch (error) {
    bridge.stop()
    throw error
  }
}
