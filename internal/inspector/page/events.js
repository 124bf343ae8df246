// Shows the newest events of a filter, and follows it.

import { lines, list } from './api.js'
import { tally } from './chart.js'
import { byId, element, guarded, showProblem } from './dom.js'

const pageSize = 50
const mostRows = 500

// A number keeps its digits, where the browser can: JSON.parse alone rounds a large one.
const exactly = (_, value, context) =>
  typeof value === 'number' && JSON.rawJSON ? JSON.rawJSON(context.source) : value

function rowOf(line) {
  const event = JSON.parse(line)
  const exact = JSON.parse(line, exactly)
  const preview = 'data' in exact ? JSON.stringify(exact.data) : `base64 ${event.payloadBase64}`
  const details = element(
    'details',
    '',
    element(
      'summary',
      '',
      element('span', 'quiet small', `#${event.position}`),
      element('span', 'name', event.stream, element('span', 'quiet', ` v${event.version}`)),
      element('span', 'type', event.type),
      element('span', 'preview quiet', preview.slice(0, 300)),
    ),
  )
  const fields = () =>
    Object.entries(exact).flatMap(([name, value]) => [
      element('dt', '', name),
      element(
        'dd',
        '',
        element(
          'pre',
          '',
          typeof value === 'string' && !name.endsWith('data') ? value : JSON.stringify(value, null, 2),
        ),
      ),
    ])
  details.addEventListener('toggle', () => details.append(element('dl', '', ...fields())), { once: true })
  const row = element('li', '', details)
  row.dataset.position = event.position
  return row
}

function setStatus(text, className) {
  Object.assign(byId('status'), { textContent: text, className })
}

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds))

/** Runs until the signal aborts. */
export async function showEvents(filter, signal) {
  const rows = byId('events')
  const positionOf = (row) => Number(row?.dataset.position ?? 0)
  const page = async (before) => {
    byId('older').hidden = true
    const found = await list('all', { ...filter, before, backward: true, limit: pageSize }, signal)
    byId('older').hidden = found.length < pageSize
    return found.map(rowOf)
  }
  const reload = async () => {
    rows.replaceChildren(...(await page()))
    if (!rows.children.length) rows.append(element('li', 'empty', 'No events yet.'))
  }
  const prepend = (fresh) => {
    const newest = positionOf(rows.firstElementChild)
    const added = fresh
      .slice(-pageSize)
      .map(rowOf)
      .filter((row) => positionOf(row) > newest)
      .reverse()
    // After a burst the list starts anew, so that it never has a gap.
    if (added.length === pageSize || (added.length && !newest)) rows.replaceChildren()
    rows.prepend(...added)
    if (added.length === pageSize || rows.children.length > mostRows) byId('older').hidden = false
    while (rows.children.length > mostRows) rows.lastElementChild.remove()
  }
  let stale = false
  byId('older').onclick = guarded(async () => rows.append(...(await page(positionOf(rows.lastElementChild)))))
  byId('follow').onchange = () => {
    stale = true
    if (byId('follow').checked) guarded(reload)()
  }
  rows.replaceChildren()

  // The page is read after the subscription has begun, so that no event falls between the two.
  const follow = async () => {
    for await (const some of lines('subscribe', { ...filter, fromNow: true }, signal)) {
      const fresh = some.filter((line) => line.startsWith('{"stream":'))
      tally(fresh.length)
      if (
        some.some((line) => /^\{"notice":"(caughtUp|erasure)"/.test(line)) ||
        (stale && fresh.length && byId('follow').checked)
      ) {
        stale = false
        await reload()
        setStatus('Live', 'good')
      } else if (byId('follow').checked) prepend(fresh)
    }
  }
  setStatus('Connecting', 'quiet')
  while (!signal.aborted) {
    const error = await follow().catch((error) => error)
    if (signal.aborted) return
    if (typeof error?.code === 'string' && !['unavailable', 'interrupted'].includes(error.code)) {
      setStatus('Stopped', 'bad')
      return showProblem(error)
    }
    setStatus('Reconnecting', 'bad')
    await pause(1000)
  }
}
