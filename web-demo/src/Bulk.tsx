import { destroy, open } from 'ferrylog'
import { useState } from 'react'
import { Icon } from './Icon'
import { Outcome, useAction } from './useAction'

const total = 100_000
const name = 'kanban-bulk'
const format = new Intl.NumberFormat('en', { maximumFractionDigits: 0 }).format

/** Times the first sync of a new replica. Its scope and those of the two devices do not overlap. */
async function firstSync(onProgress: (pulled: number) => void) {
  await destroy(name, { force: true })
  const store = await open(name, { sync: { url: '/events', token: 'guest', scope: ['readings'], paused: true } })
  try {
    const start = performance.now()
    await store.sync.resume()
    for await (const { state, pulled, error } of store.sync.watchStatus()) {
      if (error) throw new Error(error.message)
      onProgress(pulled)
      if (state !== 'live') continue
      const seconds = (performance.now() - start) / 1000
      return `Synced ${format(pulled)} events in ${seconds.toFixed(2)} s, ${format(pulled / seconds)} a second.`
    }
  } finally {
    await store.destroy()
  }
}

export function Bulk() {
  const [pulled, setPulled] = useState(0)
  const [running, setRunning] = useState(false)
  const [outcome, act] = useAction()

  async function run() {
    setRunning(true)
    setPulled(0)
    await act(() => firstSync(setPulled))
    setRunning(false)
  }

  return (
    <section className="panel bulk" id="bulk" aria-labelledby="bulk-title">
      <span className="emblem">
        <Icon name="bolt" />
      </span>
      <div>
        <h2 id="bulk-title">Catch up on a long history</h2>
        <p>A third, empty device pulls a log into IndexedDB. Keep using the boards meanwhile.</p>
      </div>
      <div className="meter">
        <progress aria-label="Events synced" max={total} value={pulled} />
        <Outcome {...(running ? { text: 'Syncing…', failed: false } : outcome)} />
      </div>
      <button type="button" className="primary" aria-disabled={running} onClick={() => running || run()}>
        Sync {format(total)} events
      </button>
    </section>
  )
}
