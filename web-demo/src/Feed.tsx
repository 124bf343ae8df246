import type { Store, StoredEvent } from 'ferrylog'
import { useEffect, useState } from 'react'

const length = 6

/** The newest confirmed events of the device's `$all`. */
export function Feed({ store }: { store: Store }) {
  const [events, setEvents] = useState<StoredEvent[]>([])
  const [error, setError] = useState<Error>()

  useEffect(() => {
    const stop = new AbortController()
    const { signal } = stop
    async function follow() {
      let newest: StoredEvent[] = []
      for await (const notice of store.subscribeAll({ signal })) {
        if (notice.kind === 'events') newest = [...newest, ...notice.events].slice(-length)
        if (notice.kind === 'erasure') newest = newest.filter(({ stream }) => stream !== notice.erasure.stream)
        if (notice.kind === 'reset') newest = []
        setEvents(newest.toReversed())
      }
    }
    follow().catch((error) => signal.aborted || setError(error))
    return () => stop.abort()
  }, [store])

  return (
    <div className="feed">
      <table>
        <caption>
          Live feed of <code>$all</code> {error && `stopped: ${error.message}`}
        </caption>
        <thead>
          <tr>
            <th>Stream</th>
            <th>Ver.</th>
            <th>Event</th>
            <th>Data</th>
            <th>By</th>
          </tr>
        </thead>
        <tbody>
          {events.map(({ position, stream, version, type, data, author }) => (
            <tr key={position}>
              <td>{stream}</td>
              <td>{version}</td>
              <td>{type}</td>
              <td>{JSON.stringify(data)?.slice(0, 200)}</td>
              <td>{author}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  )
}
