// Bundles the page into web-demo/dist, or into the directory that is given.

import fs from 'node:fs'
import path from 'node:path'
import * as esbuild from 'esbuild'

const outdir = path.resolve(process.argv[2] ?? path.join(import.meta.dirname, 'dist'))

await esbuild.build({
  absWorkingDir: import.meta.dirname,
  entryPoints: ['src/main.tsx', 'src/style.css'],
  outdir,
  bundle: true,
  format: 'esm',
  minify: true,
  sourcemap: true,
})
fs.cpSync(path.join(import.meta.dirname, 'public'), outdir, { recursive: true })

// Ferrylog looks for these beside the code that imports it, and esbuild does not bring them along.
for (const file of ['worker.js', 'ferrylog.wasm']) {
  fs.copyFileSync(new URL(file, import.meta.resolve('ferrylog')), path.join(outdir, file))
}
