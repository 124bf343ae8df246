// Runs in the worker before the package's own script, and answers million.js.

const { instantiate } = WebAssembly
const channel = new BroadcastChannel('wasm memory')

WebAssembly.instantiate = async (...args) => {
  const instance = await instantiate(...args)
  channel.onmessage = () => channel.postMessage(instance.exports.mem.buffer.byteLength)
  return instance
}
