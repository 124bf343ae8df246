import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import fs from 'node:fs/promises'
import { test } from 'node:test'
import { promisify } from 'node:util'
import { open, requestPersistence, storageStatus } from '../../dist/index.js'

const entry = new URL('../../dist/index.js', import.meta.url)
const wasm = new URL('ferrylog.wasm', entry)

async function runScript(script) {
  const args = ['--input-type=module', '-e', script, entry.href]
  return (await promisify(execFile)(process.execPath, args, { timeout: 60_000 })).stdout.trim()
}

test('importing the package adds no globals and starts nothing', async () => {
  const script = `
    const before = Reflect.ownKeys(globalThis)
    await import(process.argv[1])
    console.log(Reflect.ownKeys(globalThis).filter((key) => !before.includes(key)))`
  assert.equal(await runScript(script), '[]')
})

test('the process waits for calls, and exits by itself with or without close', async () => {
  for (const ending of ['store.subscribeAll(); await store.close()', '']) {
    const script = `
      const store = await (await import(process.argv[1])).open('a', { storage: 'memory' })
      console.log((await store.append('a', [{ type: 'A' }])).position)
      ${ending}`
    assert.equal(await runScript(script), '1')
  }
})

test('there is no silent fall back to memory', async () => {
  await assert.rejects(open('a'), { code: 'unavailable' })
  await assert.rejects(open('a', { storage: 'disk' }), { code: 'invalid' })
})

test('storage status is safe where there is no storage manager', async () => {
  assert.deepEqual(await storageStatus(), { usage: undefined, quota: undefined, persistent: false })
  assert.equal(await requestPersistence(), false)
})

test('the wasm can be given as a URL or a module', async () => {
  for (const source of [wasm, wasm.href, await WebAssembly.compile(await fs.readFile(wasm))]) {
    const store = await open('a', { storage: 'memory', wasm: source })
    assert.equal((await store.head('a')).version, 0)
    await store.close()
  }
})

test('a wrong wasm URL is named', async () => {
  for (const wrong of [new URL('absent.wasm', entry), entry]) {
    const error = await open('a', { storage: 'memory', wasm: wrong }).catch((error) => error)
    assert.equal(error.code, 'unavailable')
    assert.ok(error.message.includes(wrong.href))
  }
})

test('the wasm of another build or another program is refused', async () => {
  const scripts = (await fs.readdir(new URL('.', entry))).filter((name) => name.endsWith('.js'))
  const source = await Promise.all(scripts.map((name) => fs.readFile(new URL(name, entry), 'utf8')))
  const [, build] = source.join().match(/"hello", "(\w+)"/)
  const otherBuild = await fs.readFile(wasm)
  while (otherBuild.includes(build)) otherBuild.write('other', otherBuild.indexOf(build))
  const emptyModule = Buffer.from('\0asm\x01\0\0\0')
  for (const bytes of [otherBuild, emptyModule]) {
    await assert.rejects(open('a', { storage: 'memory', wasm: await WebAssembly.compile(bytes) }), { code: 'upgrade' })
  }
})
