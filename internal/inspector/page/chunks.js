// Exports what is shown, and imports a file.

import { call } from './api.js'
import { byId, count, describe, element } from './dom.js'

async function whileDisabled(id, work) {
  byId(id).disabled = true
  try {
    await work()
  } finally {
    byId(id).disabled = false
  }
}

export const exportChunk = (filter) =>
  whileDisabled('export', async () => {
    const href = URL.createObjectURL(await (await call('export', filter)).blob())
    const name = (filter.stream || filter.path || 'all').replaceAll('/', '-')
    Object.assign(document.createElement('a'), { href, download: `${name}.nxch` }).click()
    setTimeout(() => URL.revokeObjectURL(href), 60_000)
  })

export const importChunk = () =>
  whileDisabled('send', async () => {
    const query = {
      atomicity: byId('per-stream').checked && 'perStream',
      skipPresent: byId('skip-present').checked,
      prefix: byId('prefix').value,
    }
    byId('report').replaceChildren('Importing…')
    try {
      showReport(await (await call('import', query, { method: 'POST', body: byId('file').files[0] })).json())
    } catch (error) {
      showReport(error.report, error)
    }
  })

const mostStreams = 200

function showReport(report, error) {
  const parts = error ? [element('p', 'bad', describe(error))] : []
  if (report) {
    const halted = report.streams.filter(({ outcome }) => outcome !== 'complete')
    const complete = report.streams.filter(({ outcome }) => outcome === 'complete')
    const summary =
      `Imported ${count(report.imported, 'event')} and skipped ${report.skipped}. ` +
      `${count(complete.length, 'stream')} complete, ${halted.length} halted.` +
      (report.sealed || error ? '' : ' The chunk has no seal, so a cut in it would not be noticed.')
    const rows = [...halted, ...complete]
      .slice(0, mostStreams)
      .map(({ stream, outcome, version, got }) =>
        element(
          'li',
          outcome === 'complete' ? 'quiet' : 'bad',
          `${stream}: ${outcome} at v${version}${got ? `, got v${got}` : ''}`,
        ),
      )
    parts.push(element('p', error || halted.length ? '' : 'good', summary), element('ul', '', ...rows))
  } else if (typeof error.code !== 'string' || error.code === 'unavailable') {
    parts.push(
      element('p', '', 'Some of it may have landed. Import it again, skipping the events that are here already.'),
    )
  }
  byId('report').replaceChildren(...parts)
}
