import { type ErrorCode, errorOf, type Failure, FerrylogError, failureFromGo, messageOf } from './errors.js'
import { FrameSender, fromGo, readFrames, toGo } from './frames.js'
import { startThread, type Thread, type WasmSource } from './thread.js'

/** Functions that Go may call, by name, while a call is under way. */
export type Hooks = Record<string, (value: never) => unknown>

export interface CallOptions {
  /** Asks Go to stop. The call still ends with Go's own word on what happened. */
  signal?: AbortSignal | undefined
  hooks?: Hooks
  /** The call may commit, so its outcome is unknown if the worker dies. */
  writes?: boolean
}

export interface Receiver extends CallOptions {
  resolve(result: never): void
  reject(error: FerrylogError): void
  /** The value's bytes may be in a buffer that is lent. */
  item?(value: never, lent: ArrayBuffer | undefined): void
}

interface Call {
  receiver: Receiver
  abort?: () => void
  /** What one of its hooks threw. */
  cause?: unknown
}

/** The result of a method whose report counts even if it fails. */
interface Reported {
  report: never
  error?: Failure
}

export function canceled(signal: AbortSignal): FerrylogError {
  return errorOf('canceled', 'the call was aborted', signal.reason)
}

/** Calls the methods of package jsbridge in a worker of its own. */
export class Bridge {
  readonly #thread: Thread
  readonly #sender: FrameSender
  readonly #calls = new Map<number, Call>()
  #lastId = 0
  #stopped: FerrylogError | undefined
  /** The app has asked for the end, so that is no news to its subscriptions. A destroy may still be refused. */
  ending: 'close' | 'destroy' | undefined

  constructor(wasm: WasmSource | undefined) {
    this.#thread = startThread(wasm, {
      message: (frames) => readFrames(frames, this.#receive),
      stopped: (error) => this.stop(error),
    })
    this.#sender = new FrameSender(this.#thread.post)
  }

  call<Result>(method: string, args: unknown, options?: CallOptions): Promise<Result> {
    return new Promise((resolve, reject) => void this.start(method, args, { ...options, resolve, reject }))
  }

  /** Calls a method that gives a report, and puts that on the error if there is one. */
  callReported<Report extends NonNullable<FerrylogError['report']>>(
    method: string,
    args: unknown,
    options: CallOptions,
    convert: (report: never, failed: boolean) => Report,
  ): Promise<Report> {
    return new Promise((resolve, reject) => {
      const settle = ({ report, error }: Reported) => {
        const converted = convert(report, error !== undefined)
        if (error) reject(Object.assign(errorOfCall(call, error), { report: converted }))
        else resolve(converted)
      }
      const call = this.#calls.get(this.start(method, args, { ...options, resolve: settle, reject })) as Call
    })
  }

  /** Starts a call and returns its id, or throws. */
  start(method: string, args: unknown, receiver: Receiver): number {
    if (this.#stopped) throw errorOf('closed', this.#stopped.message)
    const { signal } = receiver
    if (signal?.aborted) throw canceled(signal)
    const id = ++this.#lastId
    this.#sender.send(id, toGo.call, method, args)
    const call: Call = { receiver }
    if (signal) {
      call.abort = () => this.cancel(id)
      signal.addEventListener('abort', call.abort)
    }
    if (this.#calls.set(id, call).size === 1) this.#thread.keepAlive(true)
    return id
  }

  /** Sets the hooks that belong to no call. They keep a Node process alive until the bridge stops. */
  stand(hooks: Hooks, stopped: () => void): void {
    this.#calls.set(0, { receiver: { hooks, resolve: stopped, reject: stopped } })
    this.#thread.keepAlive(true)
  }

  get stopped(): boolean {
    return this.#stopped !== undefined
  }

  cancel(id: number): void {
    if (this.#calls.has(id)) this.#sender.send(id, toGo.cancel)
  }

  /** Lets a call send one more item. */
  more(id: number): void {
    if (this.#calls.has(id)) this.#sender.send(id, toGo.more)
  }

  /** Returns an item's buffer, which will be emptied. */
  giveBack(lent: ArrayBuffer): void {
    this.#thread.giveBack(lent)
  }

  /** Ends the worker, and rejects every call that waits. */
  stop(reason = errorOf('closed', 'the store is closed')): void {
    if (this.#stopped) return
    this.#stopped = reason
    this.#thread.terminate()
    for (const [id, call] of this.#calls) {
      this.#forget(id, call)
      const unknown = () => errorOf('outcomeUnknown', `${reason.message}; the write may or may not have landed`, reason)
      call.receiver.reject(call.receiver.writes ? unknown() : reason)
    }
  }

  #forget(id: number, call: Call): void {
    this.#calls.delete(id)
    if (call.abort) call.receiver.signal?.removeEventListener('abort', call.abort)
    if (this.#calls.size === 0 && !this.#stopped) this.#thread.keepAlive(false)
  }

  readonly #receive = (id: number, kind: number, value: unknown, lent: ArrayBuffer | undefined): void => {
    const call = this.#calls.get(id)
    if (!call) return
    if (kind === fromGo.item) call.receiver.item?.(value as never, lent)
    else if (kind === fromGo.question) void this.#answer(id, call, ...(value as [number, string, never]))
    else {
      this.#forget(id, call)
      if (kind === fromGo.result) call.receiver.resolve(value as never)
      else call.receiver.reject(errorOfCall(call, value as Failure))
    }
  }

  /** Question 0 wants no answer, so a hook that throws on it cancels the call. */
  async #answer(id: number, call: Call, question: number, hook: string, value: never): Promise<void> {
    try {
      const answer = call.receiver.hooks?.[hook]?.(value)
      if (question !== 0) this.#sender.send(question, toGo.answer, await answer)
    } catch (thrown) {
      call.cause = thrown instanceof FerrylogError ? (thrown.cause ?? thrown) : thrown
      const code: ErrorCode = thrown instanceof FerrylogError ? thrown.code : 'unavailable'
      if (question === 0) this.cancel(id)
      else this.#sender.send(question, toGo.refusal, { code, message: messageOf(thrown) })
    }
  }
}

function errorOfCall({ cause, receiver }: Call, failure: Failure): FerrylogError {
  if (failure.code === 'canceled') cause ??= receiver.signal?.reason
  return new FerrylogError(failureFromGo(failure), cause === undefined ? undefined : { cause })
}
