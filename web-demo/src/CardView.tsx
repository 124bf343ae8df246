import { type KeyboardEvent, type SubmitEvent, useState } from 'react'
import { type Card, type Command, columns } from './cards'
import { Icon } from './Icon'

interface Props {
  stream: string
  card: Card
  send: (command: Command) => Promise<void>
}

const startEditing = (input: HTMLInputElement | null) => {
  input?.focus()
  input?.select()
}

export function CardView({ stream, card, send }: Props) {
  // The title when editing began, so that an untouched field does not undo another device's rename.
  const [editing, setEditing] = useState<string>()
  const index = columns.indexOf(card.column)

  function move(step: number) {
    const to = columns[index + step]
    if (to) void send({ do: 'move', to })
  }

  function onShortcut(event: KeyboardEvent) {
    if (event.altKey || event.metaKey) return
    if (event.key === 'ArrowLeft') move(-1)
    if (event.key === 'ArrowRight') move(1)
    if (event.key === 'Delete') void send({ do: 'delete' })
  }

  function finishEditing(text = '') {
    const title = text.trim()
    if (title && title !== editing) void send({ do: 'rename', title })
    setEditing(undefined)
  }

  function onSubmit(event: SubmitEvent<HTMLFormElement>) {
    event.preventDefault()
    finishEditing(String(new FormData(event.currentTarget).get('title')))
  }

  const moveButton = (step: number, icon: 'left' | 'right') => (
    <button
      type="button"
      data-focus={`${icon} ${stream}`}
      aria-label={`Move “${card.title}” to ${columns[index + step] ?? `the ${icon}`}`}
      aria-disabled={!columns[index + step]}
      onClick={() => move(step)}
    >
      <Icon name={icon} />
    </button>
  )

  return (
    <li className="card" data-stream={stream} data-pending={card.pending} draggable={!editing}>
      {editing ? (
        <form className="title" onSubmit={onSubmit}>
          <input
            name="title"
            data-focus={stream}
            aria-label="Title"
            autoComplete="off"
            defaultValue={editing}
            maxLength={200}
            ref={startEditing}
            onKeyDown={(event) => event.key === 'Escape' && finishEditing()}
            onBlur={(event) => finishEditing(event.target.value)}
          />
        </form>
      ) : (
        <button
          type="button"
          className="title"
          data-focus={stream}
          title="Click or Enter renames, ← and → move, Delete deletes"
          onClick={() => setEditing(card.title)}
          onKeyDown={onShortcut}
        >
          {card.title}
        </button>
      )}
      {card.pending && <span className="pending">Pending</span>}
      <div className="controls">
        {moveButton(-1, 'left')}
        {moveButton(1, 'right')}
        <button
          type="button"
          data-focus={`delete ${stream}`}
          aria-label={`Delete “${card.title}”`}
          onClick={() => send({ do: 'delete' })}
        >
          <Icon name="trash" />
        </button>
      </div>
    </li>
  )
}
