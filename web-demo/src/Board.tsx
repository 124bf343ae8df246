import type { Store } from 'ferrylog'
import { type DragEvent, type SubmitEvent, useRef } from 'react'
import { CardView } from './CardView'
import { type Card, type Column, type Command, cardHandler, columns, describe, newStream } from './cards'
import { Icon } from './Icon'
import type { Act } from './useAction'

export interface BoardProps {
  store: Store
  cards: ReadonlyMap<string, Card> | undefined
  act: Act
}

export function Board({ store, cards = new Map(), act }: BoardProps) {
  const dragged = useRef<string>(undefined)

  // Nothing here sets state: the command appends events, and the projection brings them back.
  const send = (stream: string, command: Command) =>
    act(async () => {
      const meant = describe(command, cards.get(stream)?.title ?? '')
      await cardHandler(store).handle(stream, command, { note: meant })
      return `You ${meant}.`
    })

  function add(event: SubmitEvent<HTMLFormElement>) {
    event.preventDefault()
    const title = String(new FormData(event.currentTarget).get('title')).trim()
    if (title) void send(newStream(), { do: 'add', title })
    event.currentTarget.reset()
  }

  const dragAndDrop = (to: Column) => ({
    onDragStart: (event: DragEvent<HTMLElement>) => {
      dragged.current = (event.target as HTMLElement).dataset?.stream
    },
    onDragEnd: () => {
      dragged.current = undefined
    },
    onDragOver: (event: DragEvent) => dragged.current && event.preventDefault(),
    onDrop: () => {
      if (dragged.current) void send(dragged.current, { do: 'move', to })
      dragged.current = undefined
    },
  })

  const shown = [...cards].filter(([, card]) => !card.deleted).sort(([, a], [, b]) => a.since - b.since)
  return (
    <>
      <form className="add" onSubmit={add}>
        <input name="title" aria-label="New card" placeholder="What needs doing?" autoComplete="off" maxLength={200} />
        <button type="submit">
          <Icon name="plus" /> Add card
        </button>
      </form>
      <section className="board" aria-label="Board" tabIndex={-1}>
        {columns.map((column) => {
          const inColumn = shown.filter(([, card]) => card.column === column)
          return (
            <div key={column} className="column" {...dragAndDrop(column)}>
              <h3>
                {column} <span>{inColumn.length}</span>
              </h3>
              <ul aria-label={column}>
                {inColumn.map(([stream, card]) => (
                  <CardView key={stream} stream={stream} card={card} send={(command) => send(stream, command)} />
                ))}
              </ul>
            </div>
          )
        })}
      </section>
    </>
  )
}
