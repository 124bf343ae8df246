import { defineEvents, eventType, handler, type Store } from 'ferrylog'

export interface Job {
  title: string
  claimed: boolean
  /** The server names the author, so a claim that is still on this tablet has none. */
  claimedBy?: string | undefined
  pending: boolean
}

const events = defineEvents({ Opened: eventType<{ title: string }>(), Claimed: eventType() })

export const job = events.fold({
  name: 'job',
  initial: null as Job | null,
  on: {
    Opened: (state, { data, pending }) => state ?? { title: data.title, claimed: false, pending },
    Claimed: (state, { author, pending }) =>
      state && !state.claimed ? { ...state, claimed: true, claimedBy: author, pending } : state,
  },
})

type Command = { do: 'open'; title: string } | { do: 'claim' }

export const jobHandler = (store: Store) =>
  handler(store, job, (state, command: Command) => {
    if (command.do === 'open') return [{ type: 'Opened', data: { title: command.title } }]
    if (!state) throw new Error('That job is gone.')
    if (state.claimed) throw new Error(`${state.claimedBy ?? 'Someone'} has already claimed it.`)
    return [{ type: 'Claimed' }]
  })
