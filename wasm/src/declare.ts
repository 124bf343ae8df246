import * as is from './check.js'
import { type ErrorCode, errorOf, FerrylogError, messageOf } from './errors.js'
import { checkJson } from './json.js'
import type { Store } from './store.js'
import type { AppendOptions, AppendResult, NewEvent, Run, StoredEvent } from './types.js'

type Upcaster<To = unknown> = (old: never) => To

/** Make one with `eventType`. */
export interface EventType<Data = unknown> {
  readonly upcasters: readonly Upcaster[]
  /** Only for the compiler. */
  readonly data?: { readonly is: Data }
}

/**
 * Declares what an event's `data` is. The first upcaster leads from schema version 1 to 2, the
 * second from 2 to 3, and `Data` is the version after the last.
 */
export function eventType<Data = undefined>(
  ...upcasters: [] | [...Upcaster[], Upcaster<Data>]
): EventType<NoInfer<Data>> {
  for (const upcaster of upcasters) is.checked(upcaster, is.func, 'an upcaster')
  return { upcasters }
}

export type EventTypes = Record<string, EventType>
type DataOf<Type extends EventType> = NonNullable<Type['data']>['is']
type Name<Types> = keyof Types & string

/** An event to append, of one of the declared types. */
export type NewEventOf<Types extends EventTypes> = {
  [N in Name<Types>]: Pick<NewEvent, 'metadata' | 'time'> & { type: N } & (undefined extends DataOf<Types[N]>
      ? { data?: DataOf<Types[N]> }
      : { data: DataOf<Types[N]> })
}[Name<Types>]

/** An event after upcasting. Checking its `type` narrows its `data`. */
export type EventOf<Types extends EventTypes, Only extends Name<Types> = Name<Types>, Raw = StoredEvent> = {
  [N in Only]: Omit<Raw, 'type' | 'data' | 'payload' | 'rawMetadata'> & {
    readonly type: N
    readonly data: DataOf<Types[N]>
  }
}[Only]

export interface FoldOptions<Types extends EventTypes, State> {
  /** With `version`, it identifies the checkpoints. */
  name: string
  /** Raise it whenever the same events would give another state. 1 unless given. */
  version?: number | undefined
  /** A JSON value, as every state must be. */
  initial: State
  /** A reducer for each type. It may change the state that it is given, and returns the next one. */
  on: { [N in Name<Types>]: (state: NoInfer<State>, event: EventOf<Types, N>) => NoInfer<State> }
}

/** How events make a state. Projections and handlers run it. */
export interface Fold<Types extends EventTypes, State> {
  readonly name: string
  readonly version: number
  readonly initial: State
  readonly events: Events<Types>
  readonly reduce: (state: State, event: StoredEvent) => State
}

/** What `decode` needs: a stored event, or one of a parked conflict. */
type RawEvent = NewEvent & { stream?: string; version?: number }

const foldChecks = { name: is.text, version: is.positive, initial: is.anything, on: is.anything }
const newEventChecks = { type: is.text, data: is.anything, metadata: is.anything, time: is.anything }

/** Declares event types by name, for checked appends, upcast reads and exhaustive reducers. */
export function defineEvents<Types extends EventTypes>(types: Types): Events<Types> {
  return new Events(types)
}

export class Events<Types extends EventTypes> {
  /** Spread it into `defineEvents` to join declarations. */
  readonly types: Types
  readonly #upcasters = new Map<string, readonly Upcaster[]>()

  /** @internal */
  constructor(types: Types) {
    this.types = types
    for (const [name, type] of Object.entries(types)) {
      if (!Array.isArray(type?.upcasters)) throw is.refusal(`event type ${name}`, 'made by eventType()', type)
      this.#upcasters.set(name, type.upcasters)
    }
  }

  /** Gives events their schema versions, for any of the store's appends. */
  encode(events: readonly NewEventOf<Types>[]): NewEvent[] {
    return Array.from(
      is.checked(events, is.list, 'events'),
      (event: Pick<NewEvent, keyof typeof newEventChecks>, i) => {
        const upcasters = this.#upcasters.get(is.fields(event, newEventChecks, `events[${i}]`).type)
        if (!upcasters) throw is.refusal(`events[${i}].type`, 'a declared type', event.type)
        return { ...event, schemaVersion: upcasters.length + 1 }
      },
    )
  }

  async append(
    store: Store,
    stream: string,
    events: readonly NewEventOf<Types>[],
    options?: AppendOptions,
  ): Promise<AppendResult> {
    return await store.append(stream, this.encode(events), options)
  }

  /** Upcasts an event. One that is newer than the code, by type or schema version, gives `upgrade`. */
  decode<Raw extends RawEvent>(event: Raw): EventOf<Types, Name<Types>, Raw> {
    const upcasters = this.#upcasters.get(event.type)
    if (!upcasters) throw eventError('upgrade', event, 'has a type that this code does not declare')
    const [stored, known] = [event.schemaVersion ?? 1, upcasters.length + 1]
    if (stored > known) {
      throw eventError('upgrade', event, `has schema version ${stored}, and this code knows only up to ${known}`)
    }
    if (event.data === undefined && event.payload?.length) throw eventError('malformed', event, 'is not JSON')
    if (stored === known) return event as never
    try {
      const data = upcasters.slice(stored - 1).reduce((old, upcast) => upcast(old as never), event.data)
      return { ...event, data, schemaVersion: known } as never
    } catch (cause) {
      throw eventError('malformed', event, `cannot be upcast: ${messageOf(cause)}`, { cause })
    }
  }

  /** Upcasts the events of a parked conflict's runs. */
  decodeRuns(runs: readonly Run[]): EventOf<Types, Name<Types>, NewEvent & { stream: string }>[] {
    return runs.flatMap(({ stream, events }) => events.map((event) => this.decode({ ...event, stream })))
  }

  /** Upcasts the events of a read, such as `store.readStream(id)`. */
  async *read(events: AsyncIterable<StoredEvent>): AsyncGenerator<EventOf<Types>> {
    for await (const event of events) yield this.decode(event)
  }

  fold<State>(options: FoldOptions<Types, State>): Fold<Types, State> {
    const { name, version = 1, initial, on } = is.fields(options, foldChecks, 'fold')
    is.checked(name, is.text, 'fold.name')
    checkJson(initial, 'fold.initial')
    const reducers = new Map(Object.entries(on ?? {}) as [string, (state: State, event: unknown) => State][])
    for (const type of this.#upcasters.keys()) is.checked(reducers.get(type), is.func, `fold.on.${type}`)
    for (const type of reducers.keys()) {
      if (!this.#upcasters.has(type)) throw errorOf('invalid', `fold.on.${type} is not a declared type`)
    }
    const reduce = (state: State, event: StoredEvent) => {
      const decoded = this.decode(event)
      const next = reducers.get(event.type)?.(state, decoded)
      if (next === undefined) throw eventError('invalid', event, `got no state back from fold "${name}"`)
      return next
    }
    return { name, version, initial, events: this, reduce }
  }
}

function eventError(code: ErrorCode, event: RawEvent, problem: string, options?: { cause: unknown }): FerrylogError {
  const { stream, version, type } = event
  if (stream === undefined) return new FerrylogError({ code, message: `an event (${type}) ${problem}` }, options)
  const message = `${version ? `event ${version}` : 'an event'} of stream ${JSON.stringify(stream)} (${type}) ${problem}`
  return new FerrylogError({ code, message, stream }, options)
}
