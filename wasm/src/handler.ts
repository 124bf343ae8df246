import { appendManyChecks, encodeRun, readAppendResult } from './append.js'
import { canceled } from './bridge.js'
import * as is from './check.js'
import type { Conflict } from './conflict.js'
import type { EventTypes, Fold, NewEventOf } from './declare.js'
import { errorOf, FerrylogError } from './errors.js'
import { fromJson, toJson } from './json.js'
import { specOf } from './projection.js'
import { type Folder, RunnerRef } from './runner.js'
import { States } from './states.js'
import type { Store } from './store.js'
import type { Abortable, AppendManyOptions, AppendResult, Head, NewEvent } from './types.js'

/** Gives the events to append, if any, or throws to refuse. It may run several times, so it must have no effects. */
export type Decide<Types extends EventTypes, State, Command> = (
  state: State,
  command: Command,
) => readonly NewEventOf<Types>[]

export type HandleOptions = Omit<AppendManyOptions, 'id'>

export interface Handler<Command> {
  /**
   * Loads the stream's state, decides the command, which is JSON, and appends at the head that it
   * loaded. If another writer comes first it decides again, up to 64 times, and then gives `conflict`.
   */
  handle(stream: string, command: Command, options?: HandleOptions): Promise<AppendResult>
  /**
   * Decides a conflict's command again, on the state that the replica shows now, and appends in the
   * transaction that removes the conflict. If the decision throws, the conflict stays.
   */
  redecide(conflict: Conflict, options?: Abortable): Promise<AppendResult>
}

const { note, signal } = appendManyChecks

/** Turns commands into events. Commands for one stream take turns, in the order of their calls. */
export function handler<Types extends EventTypes, State, Command>(
  store: Store,
  fold: Fold<Types, State>,
  decide: Decide<NoInfer<Types>, NoInfer<State>, Command>,
): Handler<Command> {
  const spec = specOf(fold)
  is.checked(decide, is.func, 'decide')

  const makeFolder = (): Folder<[State, Head]> => {
    const states = new States(fold, false)
    return {
      apply: (step) => states.apply(step),
      save: (write) => states.save(write),
      publish: (head) => [states.copy('') as State, head],
    }
  }

  function run(
    stream: string,
    commandJson: string,
    { signal }: Abortable,
    commit: (events: NewEvent[], head: Head) => Promise<AppendResult>,
  ): Promise<AppendResult> {
    const runner = new RunnerRef(store, fold, { ...spec, stream, snapshot: true }, makeFolder).get()
    return runner.inTurn(async () => {
      let lost = false
      try {
        for (;;) {
          if (signal?.aborted) throw canceled(signal)
          const [state, head] = await runner.catchUp()
          const events = fold.events.encode(decide(state, fromJson(commandJson) as Command))
          try {
            return await commit(events, head)
          } catch (error) {
            if (!(error instanceof FerrylogError && error.code === 'conflict')) throw error
          }
          lost = true
          await runner.call('foldLost')
        }
      } finally {
        // It fails only if the store has closed, which does not change the command's outcome.
        if (lost) await runner.call('foldFinish').catch(() => {})
      }
    })
  }

  return {
    async handle(stream, command, options) {
      const checked = is.optionsOf(options, { note, signal })
      const { text } = toJson(command, 'command')
      const stored = toJson({ fold: fold.name, data: command }, 'command')
      return await run(is.checked(stream, is.text, 'stream'), text, checked, async (events, head) => {
        if (events.length === 0) return readAppendResult(['', [head], 0, false, false], store.sync)
        return await store.appendEncoded([encodeRun(stream, events, head)], checked, stored)
      })
    },

    async redecide({ id, command: stored, note, runs }, options) {
      const checked = is.abortable(options)
      const stream = runs[0]?.stream
      if (!is.isPlainObject(stored) || stored.fold !== fold.name || stream === undefined) {
        throw errorOf('invalid', `conflict "${id}" has no command of fold "${fold.name}"`)
      }
      return await run(stream, toJson(stored.data, 'command').text, checked, (events, head) =>
        store.sync.replaceEncoded(
          id,
          [encodeRun(stream, events, head)],
          { ...checked, note },
          toJson(stored, 'command'),
        ),
      )
    },
  }
}
