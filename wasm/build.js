// Builds the npm package into dist/, and fails if its download is past the budget.

import { execFileSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import fs from 'node:fs'
import path from 'node:path'
import { fileURLToPath } from 'node:url'
import { brotliCompressSync, constants } from 'node:zlib'
import * as esbuild from 'esbuild'
import { notices, noticesFile } from '../scripts/notices.js'
import { optimize } from './optimize/index.js'

const budgetKilobytes = 1150
// Compressing takes most of the time, so the edit-and-test loop can leave it out.
const quick = process.argv.includes('--quick')
// For debugging: Go's panics then show files and lines, and the size is not checked.
const withLines = process.argv.includes('--lines')

process.chdir(fileURLToPath(new URL('..', import.meta.url)))

function run(program, args, env) {
  const options = { encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'], env: { ...process.env, ...env } }
  try {
    return execFileSync(program, args, options).trim()
  } catch (error) {
    if (error.code === 'ENOENT') throw new Error('Building Ferrylog from its source needs Go: https://go.dev/dl/')
    throw new Error(`${program} ${args.join(' ')} failed\n${error.stdout}`)
  }
}

/** Names the two sides of the bridge, so that neither runs against another build of the other. */
function buildId(wasmExec) {
  const sources = ['jsbridge', 'wasm/src'].flatMap((dir) => fs.readdirSync(dir).map((name) => path.join(dir, name)))
  const hash = createHash('sha256')
  for (const file of [wasmExec, ...sources.sort()]) if (fs.statSync(file).isFile()) hash.update(fs.readFileSync(file))
  return hash.digest('hex').slice(0, 12)
}

/** Each JavaScript file that package.json exports is built from the source file of its name. */
function entryPoints() {
  const targets = Object.values(JSON.parse(fs.readFileSync('package.json', 'utf8')).exports)
  return targets.filter((target) => target.default).map((target) => `wasm/src/${path.parse(target.default).name}.ts`)
}

async function build(outdir) {
  const wasmExec = path.join(run('go', ['env', 'GOROOT']), 'lib/wasm/wasm_exec.js')
  const id = buildId(wasmExec)
  const flags = ['-trimpath', '-buildvcs=false', `-ldflags=-s -w -X main.build=${id}`]
  const wasm = path.join(outdir, 'ferrylog.wasm')
  const target = { GOOS: 'js', GOARCH: 'wasm' }
  run('go', ['build', ...flags, '-o', wasm, './wasm'], target)
  fs.writeFileSync(path.join(outdir, noticesFile), notices('./wasm', target))
  fs.writeFileSync(wasm, optimize(fs.readFileSync(wasm), { withLines }))

  const shared = { outdir, bundle: true, format: 'esm', target: 'es2022', logLevel: 'warning' }
  const define = { FERRYLOG_BUILD: JSON.stringify(id) }
  await esbuild.build({ ...shared, entryPoints: entryPoints(), splitting: true, packages: 'external', define })
  await esbuild.build({ ...shared, entryPoints: ['wasm/src/worker.ts'], alias: { 'go-wasm-exec': wasmExec } })
  run(process.execPath, ['node_modules/typescript/bin/tsc', '--outDir', outdir])
}

function checkSize(outdir) {
  const params = { [constants.BROTLI_PARAM_LGWIN]: 24 }
  const kilobytes = (extension) =>
    fs
      .readdirSync(outdir)
      .filter((name) => name.endsWith(extension))
      .reduce((sum, name) => sum + brotliCompressSync(fs.readFileSync(path.join(outdir, name)), { params }).length, 0) /
    1000
  const [wasm, js] = [kilobytes('.wasm'), kilobytes('.js')].map(Math.ceil)
  // npm pack prints the tarball's name on stdout, and scripts read it there.
  console.error(`Download with brotli: ${wasm + js} kB (wasm ${wasm}, JavaScript ${js}; budget ${budgetKilobytes})`)
  if (wasm + js > budgetKilobytes) throw new Error('The download is past its budget.')
}

// dist/ is replaced only by a whole build.
const staging = fs.mkdtempSync('node_modules/.ferrylog-dist-')
try {
  await build(staging)
  fs.chmodSync(staging, 0o755)
  fs.rmSync('dist', { recursive: true, force: true })
  fs.cpSync(staging, 'dist', { recursive: true })
  if (!quick && !withLines) checkSize(staging)
} catch (error) {
  console.error(error.message)
  process.exitCode = 1
} finally {
  fs.rmSync(staging, { recursive: true, force: true })
}
