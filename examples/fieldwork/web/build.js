// Bundles the app into dist/ beside this file, or into the directory that is given.

import path from 'node:path'
import * as esbuild from 'esbuild'

const here = import.meta.dirname
const outdir = path.resolve(process.argv[2] ?? path.join(here, 'dist'))

await esbuild.build({
  absWorkingDir: here,
  entryPoints: {
    index: './index.html',
    main: './main.tsx',
    offline: './offline.js',
    // Vite, webpack and Next.js find these two by themselves.
    worker: 'ferrylog/worker.js',
    ferrylog: 'ferrylog/ferrylog.wasm',
  },
  loader: { '.html': 'copy', '.wasm': 'copy' },
  define: { VERSION: `${Date.now()}` },
  outdir,
  bundle: true,
  format: 'esm',
  minify: true,
})
