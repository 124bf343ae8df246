// Runs the cases in a browser, on IndexedDB.

import { runCase } from './support.js'

const load = async (file) => (await import(`./cases/${file}`)).default
const readFile = async (path) => new Uint8Array(await (await fetch(`/${path}`)).arrayBuffer())

export async function names(file) {
  return Object.keys(await load(file))
}

export async function run(file, name) {
  await runCase((await load(file))[name], { storage: 'indexeddb', readFile })
}
