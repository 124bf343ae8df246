// Only compiled. Each line after a @ts-expect-error must be refused, and every other accepted.

import { defineEvents, type EventOf, eventType, handler, project, projectByStream, type Store } from 'ferrylog'
import { useProjection, useStream } from 'ferrylog/react'

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false
const same = <A, B>(_: Same<A, B>) => {}
declare const store: Store

const events = defineEvents({
  Added: eventType<{ item: string }>((item: string) => ({ item })),
  Counted: eventType<number>(),
  Cleared: eventType(),
})

// @ts-expect-error the last upcaster must give the declared data
eventType<{ item: string }>((item: string) => item)

await events.append(store, 'a', [{ type: 'Added', data: { item: 'x' } }, { type: 'Cleared' }])
// @ts-expect-error an undeclared type
events.encode([{ type: 'Removed' }])
// @ts-expect-error another type's data
events.encode([{ type: 'Added', data: 1 }])
// @ts-expect-error no data
events.encode([{ type: 'Counted' }])
// @ts-expect-error data where there is none
events.encode([{ type: 'Cleared', data: 1 }])

for await (const event of events.read(store.readAll())) {
  if (event.type === 'Counted') same<typeof event.data, number>(true)
}

const keep = (items: string[]) => items
const on = { Added: keep, Counted: keep, Cleared: keep }
const list = events.fold({
  name: 'list',
  initial: [] as string[],
  on: { Added: (items, { data }) => [...items, data.item], Counted: (items) => items, Cleared: () => [] },
})
// @ts-expect-error a missing case
events.fold({ name: 'f', initial: [] as string[], on: { Added: keep, Counted: keep } })
// @ts-expect-error a case for an undeclared type
events.fold({ name: 'f', initial: [] as string[], on: { ...on, Removed: keep } })
// @ts-expect-error a reducer that returns nothing
events.fold({ name: 'f', initial: [] as string[], on: { ...on, Cleared: () => {} } })
// @ts-expect-error a reducer that takes the data for another type's
events.fold({ name: 'f', initial: [] as string[], on: { ...on, Counted: (_, { data }) => [data.item] } })

const joined = defineEvents({ ...events.types, Removed: eventType<string>() })
// @ts-expect-error a declaration that has grown needs the new case
joined.fold({ name: 'f', initial: [] as string[], on })

const items = await project(store, list, { path: 'a' }).get()
same<typeof items, string[]>(true)
// @ts-expect-error a stream and a path
project(store, list, { stream: 'a', path: 'a' })

const last = events.fold({
  name: 'last',
  initial: null as number | null,
  on: { Added: (n) => n, Counted: (_, { data }) => data, Cleared: () => null },
})
const byStream = await projectByStream(store, last).get()
same<typeof byStream, ReadonlyMap<string, number>>(true)

const lists = handler(store, list, (items, item: string) =>
  items.includes(item) ? [] : [{ type: 'Added', data: { item } }],
)
await lists.handle('a', 'x')
// @ts-expect-error another kind of command
await lists.handle('a', 1)
// @ts-expect-error a decision with the wrong data
handler(store, list, (_, item: string) => [{ type: 'Counted', data: item }])

export function useTypes() {
  const snapshot = useProjection(store, list)
  // @ts-expect-error there may be no value yet
  snapshot.value.length
  if (snapshot.status === 'ready') same<typeof snapshot.value, string[]>(true)
  const event = useStream(store, 'a', events).value?.events[0]
  same<typeof event, EventOf<typeof events.types> | undefined>(true)
}
