import { test } from 'node:test'
import { Window } from 'happy-dom'
import { createElement as h, StrictMode } from 'react'
import { renderToString } from 'react-dom/server'
import {
  useConflicts,
  useProjection,
  useProjectionByStream,
  useStore,
  useStream,
  useSyncStatus,
} from '../../dist/react.js'
import { added, events, listFold } from './lists.js'
import { assert, rejects } from './support.js'

const window = new Window()
Object.assign(globalThis, { window, document: window.document })
globalThis.navigator ??= window.navigator
const { hydrateRoot } = await import('react-dom/client')

/** Renders on a server, hydrates under StrictMode, and fails the test on any complaint of React's. */
function mount(t, App, props) {
  const complaints = t.mock.method(console, 'error')
  const element = (props) => h(StrictMode, null, h(App, props))
  const container = window.document.createElement('div')
  container.innerHTML = renderToString(element(props))
  const served = container.textContent
  const root = hydrateRoot(container, element(props))
  t.after(() => {
    root.unmount()
    assert.equal(complaints.mock.callCount(), 0)
  })
  return {
    served,
    render: (changes) => root.render(element({ ...props, ...changes })),
    async shows(text) {
      while (container.textContent !== text && !t.signal.aborted) await new Promise((resolve) => setTimeout(resolve, 2))
    },
  }
}

const options = { timeout: 30_000 }
const shown = ({ status, value, error }, show) => (status === 'ready' ? show(value) : (error?.code ?? status))

function Lists({ stores, stream }) {
  const store = useStore('lists', { storage: 'memory' }).value
  if (store) stores.add(store)
  return [
    shown(useProjection(store, listFold(), { stream }), (list) => list.items.join()),
    shown(useProjectionByStream(store, listFold()), (lists) => lists.size),
    shown(useStream(store, stream, events), ({ head }) => head.version),
  ].join(' ')
}

test('hooks follow the store, their arguments and errors', options, async (t) => {
  const stores = new Set()
  const page = mount(t, Lists, { stores, stream: 'a' })
  assert.equal(page.served, 'loading loading loading')
  await page.shows(' 0 0')
  const [store] = stores
  await events.append(store, 'a', added('x', 'y'))
  await events.append(store, 'b', added('z'))
  await page.shows('x,y 2 2')
  page.render({ stream: 'b' })
  await page.shows('z 2 1')
  await store.append('a', [{ type: 'Renamed' }])
  await page.shows('z upgrade 1')
  assert.equal(stores.size, 1)
})

function Name({ stores, name }) {
  const opened = useStore(name, { storage: name === 'bad' ? 'disk' : 'memory' })
  if (opened.value) stores.add(opened.value)
  return shown(opened, (store) => store.name)
}

const Names = ({ stores, names }) => names.map((name, key) => h(Name, { stores, name, key }))

test('useStore shares a store by name, and closes it after its last user', options, async (t) => {
  const stores = new Set()
  const page = mount(t, Names, { stores, names: ['a', 'a'] })
  await page.shows('aa')
  const [first] = stores
  page.render({ names: ['a', 'bad'] })
  await page.shows('ainvalid')
  await first.head('x')
  page.render({ names: ['b'] })
  await page.shows('b')
  await rejects(first.head('x'), 'closed')
  assert.equal(stores.size, 2)
})

function Unsent({ stores }) {
  const store = useStore('replica', { storage: 'memory', sync: { url: 'http://127.0.0.1/', paused: true } }).value
  if (store) stores.add(store)
  const status = shown(useSyncStatus(store), ({ state, pending }) => `${state} ${pending}`)
  return `${status} ${shown(useConflicts(store), (conflicts) => conflicts.length)}`
}

test('hooks follow a replica', options, async (t) => {
  const stores = new Set()
  const page = mount(t, Unsent, { stores })
  await page.shows('offline 0 0')
  await events.append([...stores][0], 'a', added('x'))
  await page.shows('offline 1 0')
})
