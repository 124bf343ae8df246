interface NodeModules {
  'node:fs/promises': typeof import('node:fs/promises')
  'node:worker_threads': typeof import('node:worker_threads')
}

/** Gives one of Node's own modules, or undefined in a browser. Bundlers do not see this as an import. */
export function nodeModule<Name extends keyof NodeModules>(name: Name): NodeModules[Name] | undefined {
  return globalThis.process?.getBuiltinModule?.(name) as NodeModules[Name] | undefined
}
