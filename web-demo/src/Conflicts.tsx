import type { Conflict } from 'ferrylog'
import { useConflicts } from 'ferrylog/react'
import type { BoardProps } from './Board'
import { cardHandler } from './cards'

/** Changes that the server turned down. They stay on the device until the user chooses. */
export function Conflicts({ store, cards, act }: BoardProps) {
  const conflicts = useConflicts(store).value ?? []
  // Changes that were built on a rejected one are in its group, and the user settles them together.
  const groups = [...new Set(conflicts.map(({ group }) => group))]

  async function keepMine(group: Conflict[]) {
    for (const conflict of group) await cardHandler(store).redecide(conflict)
    return 'You kept your version.'
  }

  async function discard(group: Conflict[]) {
    await store.sync.discard(group.map(({ id }) => id))
    return 'You dropped your change.'
  }

  return groups.map((id) => {
    const group = conflicts.filter((conflict) => conflict.group === id)
    const { reason, command } = group[0] as Conflict
    const theirs = reason.code === 'conflict' && command !== undefined && cards?.get(reason.stream ?? '')
    return theirs ? (
      <div key={id} role="alert" className="notice conflict">
        <h3>The other device changed this card first</h3>
        <p>You {group.map(({ note }) => note).join(', then ')}.</p>
        <button type="button" className="primary" onClick={() => act(() => keepMine(group))}>
          Keep mine
        </button>
        <p>{theirs.deleted ? 'They deleted it.' : `They have it as “${theirs.title}” in ${theirs.column}.`}</p>
        <button type="button" onClick={() => act(() => discard(group))}>
          Keep theirs
        </button>
      </div>
    ) : (
      <div key={id} role="alert" className="notice">
        <p>The server turned down a change: {reason.message}</p>
        <button type="button" onClick={() => act(() => discard(group))}>
          Discard it
        </button>
      </div>
    )
  })
}
