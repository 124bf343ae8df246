import type { Store, SyncStatus } from 'ferrylog'
import { useProjectionByStream, useStore, useSyncStatus } from 'ferrylog/react'
import { Board } from './Board'
import { Chunks, useChunkDrop } from './Chunks'
import { Conflicts } from './Conflicts'
import { cardFold } from './cards'
import { Feed } from './Feed'
import { keepFocus } from './focus'
import { Icon } from './Icon'
import { Outcome, useAction } from './useAction'

type User = 'laptop' | 'phone'

/** One replica: its own database, signed in as its own user. */
export function Device({ name, user }: { name: string; user: User }) {
  const paused = sessionStorage.getItem(`kanban-${user}`) === 'offline'
  const { value: store, error } = useStore(`kanban-${user}`, {
    // The demo's server takes a name as a token. A real app passes a function that fetches one.
    sync: { url: '/events', token: user, scope: ['cards', 'imported'], paused },
  })
  const cards = useProjectionByStream(store, cardFold, { path: 'cards' })
  const status = useSyncStatus(store).value
  const [outcome, act] = useAction('Press a title to rename it. Move a card by dragging, or with the ← and → keys.')
  const drop = useChunkDrop(store, act)
  const failure = error ?? cards.error

  return (
    <section className="panel device" id={user} aria-label={name} ref={keepFocus} {...drop}>
      <header>
        <span className="emblem">
          <Icon name={user} />
        </span>
        <div className="identity">
          <h2>{name}</h2>
          <p role="status" className="state" data-state={status?.state} title={status?.error?.message}>
            {status ? describeStatus(status) : 'Opening…'}
          </p>
        </div>
        {store && status && (
          <label className="switch">
            Offline
            <input
              type="checkbox"
              role="switch"
              aria-label={`${name} offline`}
              aria-checked={status.paused}
              checked={status.paused}
              onChange={() => act(() => setOffline(store, !status.paused))}
            />
          </label>
        )}
      </header>
      {failure && (
        <p role="alert" className="notice">
          {failure.message}
        </p>
      )}
      {store && status?.state === 'wrongServer' && (
        <div role="alert" className="notice">
          <p>The server has a new store, and this device still holds the board of the old one.</p>
          <button type="button" onClick={() => act(() => startOver(store))}>
            Erase this device’s board
          </button>
        </div>
      )}
      {store && (
        <>
          <Conflicts store={store} cards={cards.value} act={act} />
          <Board store={store} cards={cards.value} act={act} />
          <Outcome {...outcome} />
          <Feed store={store} />
          <Chunks store={store} act={act} />
        </>
      )}
    </section>
  )
}

function describeStatus({ state, paused, pending, conflicts }: SyncStatus): string {
  const waiting = pending > 0 ? ` · ${pending} pending` : ''
  if (state === 'offline') return (paused ? 'Offline' : 'Server unreachable') + waiting
  if (state !== 'live' && state !== 'connecting') return `Sync stopped${waiting}`
  if (state === 'connecting' || pending > 0) return `Syncing${waiting}`
  return conflicts > 0 ? 'Needs your choice' : 'In sync'
}

function setOffline(store: Store, offline: boolean) {
  sessionStorage.setItem(store.name, offline ? 'offline' : 'online')
  return offline ? store.sync.pause() : store.sync.resume()
}

async function startOver(store: Store) {
  await store.destroy({ force: true })
  location.reload()
}
