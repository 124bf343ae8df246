// From the first line of a page to its first answered read, with the download of the library.

import { timed } from './timing.js'

export async function ferrylog(stream) {
  const [milliseconds, { events }] = await timed(async () => {
    const { open } = await import('/dist/index.js')
    return await (await open('bench')).load(stream)
  })
  return { values: [milliseconds], tally: { events: events.length } }
}

export async function livestore() {
  const [milliseconds, rows] = await timed(async () => (await import('/livestore/main.js')).openAndQuery())
  return { values: [milliseconds], tally: { events: rows.length } }
}
