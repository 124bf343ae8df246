// Runs the Go test binary at /wasm/test.wasm, and reports its output and its exit code.
importScripts('/wasm/wasm_exec.js')

self.onmessage = async ({ data: args }) => {
  const decoder = new TextDecoder()
  globalThis.fs.writeSync = (_fd, bytes) => {
    postMessage({ output: decoder.decode(bytes, { stream: true }) })
    return bytes.length
  }
  try {
    const go = new Go()
    go.argv = ['test', ...args]
    go.exit = (code) => postMessage({ code })
    const { instance } = await WebAssembly.instantiateStreaming(fetch('/wasm/test.wasm'), go.importObject)
    await go.run(instance)
  } catch (error) {
    postMessage({ output: `${error.stack}\n`, code: -1 })
  }
}
