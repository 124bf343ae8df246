// A chunk is a checksummed file of events. It goes to a download or to the server, and comes back the same way.

import type { ChunkInput, Store } from 'ferrylog'
import { type DragEvent, useRef, useState } from 'react'
import { newStream } from './cards'
import { Icon } from './Icon'
import type { Act } from './useAction'

const exportChunk = (store: Store) => new Response(store.exportAll()).blob()

/** Every stream gets a new id, so a chunk never collides with the board. Streams that are not cards stay off it. */
async function importChunk(store: Store, chunk: ChunkInput) {
  const isCard = (origin: Uint8Array) => /^(archive\/\w+\/)?cards\//.test(new TextDecoder().decode(origin))
  const { imported, streams, sealed } = await store.importChunk(chunk, {
    route: (origin) => newStream(isCard(origin) ? 'cards' : 'imported'),
  })
  return `Imported a ${sealed ? 'sealed' : 'plain'} chunk as copies. Events: ${imported}. Streams: ${streams.length}.`
}

async function download(store: Store) {
  const link = document.createElement('a')
  link.download = `${store.name}.nxch`
  link.href = URL.createObjectURL(await exportChunk(store))
  link.click()
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000)
  return `Downloaded the confirmed events as ${link.download}.`
}

async function callServer(route: string, query: Record<string, string>, init?: RequestInit) {
  const headers = { authorization: 'Bearer archive' }
  const response = await fetch(`/events/v1/${route}?${new URLSearchParams(query)}`, { ...init, headers })
  if (!response.ok) throw new Error((await response.json()).message)
  return response
}

export function Chunks({ store, act }: { store: Store; act: Act }) {
  const picker = useRef<HTMLInputElement>(null)
  const [archived, setArchived] = useState<string>()

  async function needOnline() {
    if ((await store.sync.status()).paused) throw new Error('this device is offline')
  }

  async function send() {
    await needOnline()
    const path = newStream('archive')
    const response = await callServer(
      'import',
      { prefix: `${path}/` },
      { method: 'POST', body: await exportChunk(store) },
    )
    setArchived(path)
    return `The server stored the chunk under ${path}. Events: ${(await response.json()).imported}.`
  }

  async function fetchBack() {
    await needOnline()
    if (!archived) throw new Error('send a chunk to the server first')
    return importChunk(store, await (await callServer('export', { path: archived })).blob())
  }

  return (
    <footer className="chunks">
      <h3>
        Chunks <span>History as a checksummed file. Drop one on this device to import it.</span>
      </h3>
      <button type="button" onClick={() => act(() => download(store))}>
        <Icon name="download" /> Download
      </button>
      <button type="button" onClick={() => picker.current?.click()}>
        <Icon name="file" /> Import file
      </button>
      <button type="button" onClick={() => act(send)}>
        <Icon name="up" /> Send to server
      </button>
      <button type="button" aria-disabled={!archived} onClick={() => act(fetchBack)}>
        <Icon name="down" /> Fetch it back
      </button>
      <input
        type="file"
        hidden
        ref={picker}
        onChange={({ target }) => {
          const file = target.files?.[0]
          if (file) void act(() => importChunk(store, file))
          target.value = ''
        }}
      />
    </footer>
  )
}

/** Gives the props that make an element import the file that is dropped on it. */
export function useChunkDrop(store: Store | undefined, act: Act) {
  const [over, setOver] = useState(false)
  return {
    'data-dropping': over,
    onDragOver(event: DragEvent) {
      if (!event.dataTransfer.types.includes('Files')) return
      event.preventDefault()
      setOver(true)
    },
    onDragLeave: () => setOver(false),
    onDrop(event: DragEvent) {
      const file = event.dataTransfer.files[0]
      if (!file) return
      event.preventDefault()
      setOver(false)
      if (store) void act(() => importChunk(store, file))
    },
  }
}
