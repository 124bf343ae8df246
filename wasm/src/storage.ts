export interface StorageStatus {
  /** Bytes that the whole origin uses and may use, or undefined where the browser does not say. */
  readonly usage: number | undefined
  readonly quota: number | undefined
  /** The browser has promised not to evict the origin's data. */
  readonly persistent: boolean
}

/** Node and pages on plain HTTP have none. */
function manager(): Partial<StorageManager> | undefined {
  return globalThis.navigator?.storage
}

/** Says how much the origin stores, and whether the browser may evict it. */
export async function storageStatus(): Promise<StorageStatus> {
  const [estimate, persistent] = await Promise.all([manager()?.estimate?.(), manager()?.persisted?.()])
  return { usage: estimate?.usage, quota: estimate?.quota, persistent: persistent ?? false }
}

/** Asks the browser not to evict the origin's data, and says whether it agreed. It may ask the user. */
export async function requestPersistence(): Promise<boolean> {
  return (await manager()?.persist?.()) ?? false
}
