import { defineEvents, eventType, handler, open, project } from 'ferrylog'
import { equal } from './support.js'

const store = await open('app')

// sample: docs/projections.md#typed-events
const cart = events.fold({
  name: 'cart',
  initial: {} as Record<string, number>,
  on: { Added: (state, { data }) => ({ ...state, [data.sku]: (state[data.sku] ?? 0) + data.count }), Emptied: () => ({}) },
})

// sample: docs/projections.md#commands
equal(await project(store, cart, { stream: 'cart/1' }).get(), { a: 3 })
