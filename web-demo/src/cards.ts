// The whole model: what can happen to a card, what a card is, and what a user can ask for.

import { defineEvents, eventType, handler, type NewEventOf, type Store } from 'ferrylog'

export const columns = ['To do', 'Doing', 'Done'] as const
export type Column = (typeof columns)[number]

/** Each card is a stream, so only changes to the same card can conflict. */
export const newStream = (path = 'cards') => `${path}/${crypto.randomUUID().slice(-12)}`

const events = defineEvents({
  CardAdded: eventType<{ title: string }>(),
  CardMoved: eventType<{ to: Column }>(),
  CardRenamed: eventType<{ title: string }>(),
  CardDeleted: eventType(),
  CardRestored: eventType(),
})

export interface Card {
  title: string
  column: Column
  /** When it came to its column, which orders the column. */
  since: number
  deleted: boolean
  /** Its last change has not been confirmed by the server. */
  pending: boolean
}

export const cardFold = events.fold({
  name: 'card',
  initial: null as Card | null,
  on: {
    CardAdded: (_, { data, time = 0, pending }): Card => ({
      title: String(data.title),
      column: 'To do',
      since: time,
      deleted: false,
      pending,
    }),
    CardMoved: (card, { data, time = 0, pending }) => card && { ...card, column: data.to, since: time, pending },
    CardRenamed: (card, { data, pending }) => card && { ...card, title: String(data.title), pending },
    CardDeleted: (card, { pending }) => card && { ...card, deleted: true, pending },
    CardRestored: (card, { pending }) => card && { ...card, deleted: false, pending },
  },
})

export type Command =
  { do: 'add'; title: string } | { do: 'move'; to: Column } | { do: 'rename'; title: string } | { do: 'delete' }

/** It runs when the user acts, and again on the newer card if they keep their side of a conflict. */
function decide(card: Card | null, command: Command): NewEventOf<typeof events.types>[] {
  if (command.do === 'add') return [{ type: 'CardAdded', data: { title: command.title } }]
  if (!card) throw new Error('There is no such card.')
  if (command.do === 'delete') return card.deleted ? [] : [{ type: 'CardDeleted' }]
  if (card.deleted) return [{ type: 'CardRestored' }, ...decide({ ...card, deleted: false }, command)]
  if (command.do === 'move') return card.column === command.to ? [] : [{ type: 'CardMoved', data: { to: command.to } }]
  return card.title === command.title ? [] : [{ type: 'CardRenamed', data: { title: command.title } }]
}

export const cardHandler = (store: Store) => handler(store, cardFold, decide)

/** Says what a command did, to follow the name of who did it. */
export function describe(command: Command, title: string): string {
  switch (command.do) {
    case 'add':
      return `added “${command.title}”`
    case 'move':
      return `moved “${title}” to ${command.to}`
    case 'rename':
      return `renamed “${title}” to “${command.title}”`
    case 'delete':
      return `deleted “${title}”`
  }
}
