/** The Go toolchain's wasm_exec.js, which build.js puts in. */
declare module 'go-wasm-exec'

/** Set by build.js, which gives the wasm the same value. */
declare const FERRYLOG_BUILD: string
