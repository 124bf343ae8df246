// Gathers the licence files of everything that a Go program links.

import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import path from 'node:path'

export const noticesFile = 'THIRD-PARTY-NOTICES.txt'

const isLicence = (entry) =>
  entry.isFile() && /^(licen[cs]e|copying|notice|patents)\b/i.test(entry.name) && !entry.name.endsWith('.go')

function licencesIn(dir) {
  const entries = fs.existsSync(dir) ? fs.readdirSync(dir, { withFileTypes: true }) : []
  return entries.filter(isLicence).map((entry) => path.join(dir, entry.name))
}

/** A package may have a licence of its own, as may each directory between it and its module's root. */
function licencesUpTo(root, dir) {
  return dir.length > root.length ? [...licencesUpTo(root, path.dirname(dir)), ...licencesIn(dir)] : licencesIn(root)
}

/** Gives the notices for a main package, as built with `env`. It throws if a module has no licence file. */
export function notices(mainPackage, env) {
  const options = { encoding: 'utf8', env: { ...process.env, ...env } }
  const go = (...args) => execFileSync('go', args, options).trim().split('\n')

  const [goRoot, goVersion] = go('env', 'GOROOT', 'GOVERSION')
  // Some distributions move Go's licence out of its root. The modules that Go vendors have the same one.
  const goFiles = [goRoot, path.join(goRoot, 'src/vendor/golang.org/x/net')].map(licencesIn).find((all) => all.length)
  const parts = new Map([[`Go runtime and standard library, ${goVersion}`, { root: goRoot, files: new Set(goFiles) }]])

  const format = '{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}\t{{.Dir}}\t{{$.Dir}}{{end}}{{end}}'
  for (const line of go('list', '-deps', '-f', format, mainPackage).sort()) {
    const [name, root, dir] = line.split('\t')
    if (!parts.has(name)) parts.set(name, { root, files: new Set() })
    for (const file of licencesUpTo(root, dir)) parts.get(name).files.add(file)
  }

  const rule = '='.repeat(80)
  const sections = [...parts].map(([name, { root, files }]) => {
    if (files.size === 0) throw new Error(`${name} has no licence file in ${root}`)
    const texts = [...files].map(
      (file) => `--- ${path.relative(root, file)}\n\n${fs.readFileSync(file, 'utf8').trim()}\n`,
    )
    return `${rule}\n${name}\n${rule}\n\n${texts.join('\n')}`
  })
  return ['This build of Ferrylog contains the following software, under these terms.\n', ...sections].join('\n')
}
