import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import os from 'node:os'
import path from 'node:path'
import { test } from 'node:test'
import { optimize } from '../optimize/index.js'

const run = (program, args, env) =>
  execFileSync(program, args, { cwd: new URL('.', import.meta.url), encoding: 'utf8', env, timeout: 120_000 })

test('an optimized program prints what the native one does', (t) => {
  const dir = fs.mkdtempSync(path.join(os.tmpdir(), 'ferrylog-'))
  t.after(() => fs.rmSync(dir, { recursive: true }))
  const file = path.join(dir, 'flow.wasm')
  run('go', ['build', '-o', file, './testdata/flow'], { ...process.env, GOOS: 'js', GOARCH: 'wasm' })
  fs.writeFileSync(file, optimize(fs.readFileSync(file), { withLines: false }))
  const loader = path.join(run('go', ['env', 'GOROOT']).trim(), 'lib/wasm/wasm_exec_node.js')
  assert.equal(run(process.execPath, [loader, file], {}), run('go', ['run', './testdata/flow']))
})

test('joining data segments leaves the same memory', async () => {
  const memory = [5, 3, 1, 0, 1, 7, 5, 1, 1, 0x6d, 2, 0]
  const data = [11, 15, 2, 0, 0x41, 0xc8, 1, 0x0b, 1, 9, 0, 0x41, 3, 0x0b, 2, 7, 8]
  const module = Buffer.from([...Buffer.from('\0asm\x01\0\0\0'), ...memory, ...data])
  const memoryOf = async (bytes) => Buffer.from((await WebAssembly.instantiate(bytes)).instance.exports.m.buffer)
  const joined = await memoryOf(optimize(module, { withLines: true }))
  assert.deepEqual([joined[3], joined[4], joined[200]], [7, 8, 9])
  assert.ok(joined.equals(await memoryOf(module)))
})
