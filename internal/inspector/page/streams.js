// Browses the streams as a tree of paths.

import { list } from './api.js'
import { button, byId, element, guarded } from './dom.js'

const rowsPerPage = 100

/** Shows what is under a path. choose gets { path } or { stream }. */
export async function showStreams(path, choose, signal) {
  const segments = path ? path.split('/') : []
  const crumbs = segments.flatMap((name, i) => [
    '/',
    button(() => choose({ path: segments.slice(0, i + 1).join('/') }), name),
  ])
  byId('crumbs').replaceChildren(
    button(() => choose({ path: '' }), '$all'),
    ...crumbs,
  )
  byId('streams').replaceChildren()

  const prefix = path ? `${path}/` : ''
  let after = ''
  let folder
  const add = (target, name, detail) => {
    const row = button(
      () => {
        byId('streams').querySelector('[aria-current]')?.removeAttribute('aria-current')
        row.setAttribute('aria-current', 'true')
        return choose(target)
      },
      element('span', 'name', name),
      element('span', 'quiet', detail),
    )
    byId('streams').append(element('li', '', row))
  }
  const addStream = ({ stream, version }) => {
    const slash = stream.indexOf('/', prefix.length + 1)
    if (slash < 0 || stream[slash - 1] === '/')
      return add({ stream }, stream.slice(prefix.length) || stream, `v${version}`)
    if (folder === stream.slice(0, slash)) return
    folder = stream.slice(0, slash)
    add({ path: folder }, `${folder.slice(prefix.length)}/`, '›')
  }
  const more = async () => {
    byId('more-streams').hidden = true
    const goal = byId('streams').children.length + rowsPerPage
    let full = true
    while (full && byId('streams').children.length < goal) {
      const page = (await list('streams', { path, after, limit: rowsPerPage }, signal)).map((line) => JSON.parse(line))
      page.forEach(addStream)
      full = page.length === rowsPerPage
      after = page.at(-1)?.stream
      // Leap over the rest of a folder, however many streams it has.
      const last = `${folder}/\u{10ffff}`
      if (after?.startsWith(`${folder}/`) && !after.startsWith(last)) after = last
    }
    byId('more-streams').hidden = !full
    if (!byId('streams').children.length) byId('streams').append(element('li', 'empty', 'No streams here.'))
  }
  byId('more-streams').onclick = guarded(more)
  await more()
}
