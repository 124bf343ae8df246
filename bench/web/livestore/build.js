// Bundles the LiveStore app for production, into the directory that is its argument.

import { copyFileSync } from 'node:fs'
import { build } from 'esbuild'

const outdir = process.argv[2]
await build({
  entryPoints: ['main', 'worker', 'shared'].map((name) => `web/livestore/${name}.js`),
  outdir,
  bundle: true,
  splitting: true,
  minify: true,
  format: 'esm',
  define: { 'import.meta.env': '{"DEV":false,"PROD":true}', 'process.env.NODE_ENV': '"production"' },
  logLevel: 'error',
})
copyFileSync('node_modules/@livestore/wa-sqlite/dist/wa-sqlite.wasm', `${outdir}/wa-sqlite.wasm`)
