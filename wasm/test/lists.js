// A small domain for the tests of projections, handlers and hooks.

import { defineEvents, eventType } from '../../dist/index.js'

export const events = defineEvents({ Added: eventType((item) => ({ item })), Cleared: eventType() })

export const added = (...items) => items.map((item) => ({ type: 'Added', data: { item } }))

/** Its reducers change what they are given, and it counts the events that it folds. */
export function listFold(version = 1) {
  const count = { folded: 0 }
  const on = {
    Added(list, { data }) {
      count.folded++
      list.items.push(data.item)
      return list
    },
    Cleared: () => null,
  }
  return Object.assign(events.fold({ name: 'list', version, initial: { items: [] }, on }), { count })
}

/** Resolves with the first snapshot that passes the test. */
export function until(live, test) {
  return new Promise((resolve) => {
    const unsubscribe = live.subscribe((snapshot) => {
      if (test(snapshot)) queueMicrotask(() => resolve(snapshot, unsubscribe()))
    })
  })
}
