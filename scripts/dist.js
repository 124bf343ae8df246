// Builds a release into release/: the npm tarball, and the command for each OS/ARCH that is given.

import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import path from 'node:path'
import { fileURLToPath } from 'node:url'
import { notices, noticesFile } from './notices.js'

process.chdir(fileURLToPath(new URL('..', import.meta.url)))

const { version } = JSON.parse(fs.readFileSync('package.json', 'utf8'))
const command = './cmd/ferrylog'
const run = (program, args, env) => execFileSync(program, args, { stdio: 'inherit', env: { ...process.env, ...env } })

fs.rmSync('release', { recursive: true, force: true })
fs.mkdirSync('release')
run('npm', ['pack', '--loglevel=warn', '--ignore-scripts=false', '--pack-destination', 'release'])

for (const platform of process.argv.slice(2)) {
  const [GOOS, GOARCH] = platform.split('/')
  // Without cgo, the binaries need no C compiler for their platform, and no particular libc.
  const env = { GOOS, GOARCH, CGO_ENABLED: '0' }
  const dir = path.join('release', `ferrylog-${version}-${GOOS}-${GOARCH}`)
  fs.mkdirSync(dir)
  run('go', ['build', '-trimpath', `-ldflags=-s -w -X main.release=v${version}`, '-o', dir, command], env)
  fs.writeFileSync(path.join(dir, noticesFile), notices(command, env))
  console.log(dir)
}
