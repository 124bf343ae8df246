import { spawnSync } from 'node:child_process'
import { test } from 'node:test'
import { assert } from './support.js'

test('the built declarations accept and refuse what types/ says', () => {
  const args = ['node_modules/typescript/bin/tsc', '--project', 'wasm/test/types']
  const { status, stdout } = spawnSync(process.execPath, args, {
    cwd: new URL('../..', import.meta.url),
    encoding: 'utf8',
  })
  assert.equal(status, 0, stdout)
})
