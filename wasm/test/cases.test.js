import fs from 'node:fs/promises'
import { describe, test } from 'node:test'
import { runCase } from './support.js'

const readFile = async (path) => new Uint8Array(await fs.readFile(new URL(`../../${path}`, import.meta.url)))

for (const file of await fs.readdir(new URL('cases', import.meta.url))) {
  const { default: cases } = await import(`./cases/${file}`)
  describe(file, () => {
    for (const [name, run] of Object.entries(cases)) {
      test(name, { timeout: 120_000 }, () => runCase(run, { storage: 'memory', readFile }))
    }
  })
}
