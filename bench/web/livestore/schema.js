import { Events, makeSchema, Schema, State } from '@livestore/livestore'

export const items = State.SQLite.table({ name: 'items', columns: { sku: State.SQLite.text({ primaryKey: true }) } })

const events = { added: Events.synced({ name: 'v1.ItemAdded', schema: Schema.Struct({ sku: Schema.String }) }) }
const materializers = State.SQLite.materializers(events, { 'v1.ItemAdded': (item) => items.insert(item) })

export const schema = makeSchema({ events, state: State.SQLite.makeState({ tables: { items }, materializers }) })
