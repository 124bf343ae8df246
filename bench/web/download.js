// Prints the bytes of a directory's JavaScript and WebAssembly after brotli. It runs in Node.

import { readdirSync, readFileSync } from 'node:fs'
import { brotliCompressSync, constants } from 'node:zlib'

const dir = process.argv[2]
const params = { [constants.BROTLI_PARAM_LGWIN]: 24 }
const sizes = readdirSync(dir)
  .filter((name) => /\.(js|wasm)$/.test(name))
  .map((name) => brotliCompressSync(readFileSync(`${dir}/${name}`), { params }).length)
process.stdout.write(String(sizes.reduce((sum, size) => sum + size)))
