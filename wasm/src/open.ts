import { Bridge } from './bridge.js'
import * as is from './check.js'
import { errorOf } from './errors.js'
import { Store } from './store.js'

export interface OpenOptions {
  /** `indexeddb`, the default, or `memory`: a new, empty store that ends with `close`. */
  storage?: 'indexeddb' | 'memory' | undefined
  /** Where ferrylog.wasm is, if not beside the package's JavaScript, or the compiled module. */
  wasm?: string | URL | WebAssembly.Module | undefined
}

const wasm: is.Check = (value) =>
  typeof value === 'string' || value instanceof URL || value instanceof WebAssembly.Module
    ? undefined
    : 'a URL or a WebAssembly.Module'

const openChecks = { storage: is.oneOf('indexeddb', 'memory'), wasm }

/** Opens the store of that name, and creates it if there is none. */
export async function open(name: string, options?: OpenOptions): Promise<Store> {
  const { storage, wasm } = is.optionsOf(options, openChecks)
  const location = { name: is.checked(name, is.text, 'name'), memory: storage === 'memory' }
  if (!location.memory && !globalThis.indexedDB) {
    throw errorOf(
      'unavailable',
      "there is no IndexedDB here: open the store in a browser, or pass { storage: 'memory' }",
    )
  }
  const bridge = new Bridge(wasm)
  try {
    await bridge.call('hello', FERRYLOG_BUILD)
    await bridge.call('open', location)
    return new Store(bridge, location)
  } catch (error) {
    bridge.stop()
    throw error
  }
}
