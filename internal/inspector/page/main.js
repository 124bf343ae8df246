import { call, forgetToken, hasToken, keepToken } from './api.js'
import { resetChart } from './chart.js'
import { exportChunk, importChunk } from './chunks.js'
import { byId, guarded } from './dom.js'
import { showEvents } from './events.js'
import { showStreams } from './streams.js'

const running = {}
let shown = { path: '' }
let browsed = ''

/** Ends the last task of a kind, and gives the signal for the next. */
function restart(task) {
  running[task]?.abort()
  running[task] = new AbortController()
  return running[task].signal
}

const browse = () => showStreams(browsed, choose, restart('streams'))

async function choose(filter) {
  shown = filter
  const title = filter.stream ?? (filter.path ? `${filter.path}/…` : '$all')
  byId('events-title').textContent = title
  byId('export').textContent = `Export ${title}`
  resetChart()
  showEvents(filter, restart('events'))
  if (filter.stream) return
  browsed = filter.path
  await browse()
}

function showApp(signedIn) {
  byId('sign-in').hidden = signedIn
  byId('app').hidden = byId('sign-out').hidden = !signedIn
}

function signOut() {
  forgetToken()
  for (const task of Object.keys(running)) restart(task)
  for (const id of ['who', 'streams', 'events', 'report']) byId(id).replaceChildren()
  showApp(false)
  byId('token').focus()
}

async function start() {
  // A fragment reaches no server, and is taken out of the address at once.
  const given = new URLSearchParams(location.hash.slice(1)).get('token')
  if (given) {
    keepToken(given)
    history.replaceState(null, '', location.pathname)
  }
  if (!hasToken()) return signOut()
  const info = await call('info').then(
    (response) => response.json(),
    (error) => {
      showApp(false)
      throw error
    },
  )
  byId('who').textContent = `Store ${info.storeId}, signed in as ${info.subject}`
  showApp(true)
  await choose({ path: '' })
}

byId('sign-in').onsubmit = guarded(() => {
  keepToken(byId('token').value.trim())
  byId('token').value = ''
  return start()
})
byId('sign-out').onclick = guarded(signOut)
byId('go').onsubmit = guarded(() => choose({ path: byId('path').value.replace(/\/+$/, '') }))
byId('export').onclick = guarded(() => exportChunk(shown))
byId('import').onsubmit = guarded(() => importChunk().then(browse))
addEventListener('tokenrefused', signOut)
addEventListener('hashchange', guarded(start))
guarded(start)()
