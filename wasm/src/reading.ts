import { type Bridge, type CallOptions, canceled } from './bridge.js'

/** A lazy sequence that can be gone through once. Leaving a `for await` early releases it. */
export interface Reading<T> extends AsyncIterableIterator<T> {
  return(): Promise<IteratorResult<T>>
  toArray(): Promise<T[]>
}

/** @internal */
export interface ReadingPlan<T> extends CallOptions {
  method: string
  args: unknown
  /** Turns one of the call's items into values, which must not hold on to its bytes. */
  expand(item: never): T[]
  /** It never ends by itself. So it starts at once, and an abort or a close ends it without an error. */
  live?: boolean
}

type Item = [value: never, lent: ArrayBuffer | undefined]

/**
 * The items of a call as an async iterator. An async generator would cost several promises a value.
 * @internal
 */
export class CallReading<T> implements Reading<T> {
  readonly #bridge: Bridge
  /** It checks the caller's arguments, so that a bad one is a rejection like any other failure. */
  readonly #makePlan: () => ReadingPlan<T>
  #plan: ReadingPlan<T> | undefined
  #id = 0
  #items: Item[] = []
  #values: Iterator<T> = [].values()
  #state: 'new' | 'open' | 'ended' = 'new'
  #failure: { error: unknown } | undefined
  #arrival: Promise<void> | undefined
  #wake: (() => void) | undefined

  constructor(bridge: Bridge, makePlan: () => ReadingPlan<T>) {
    this.#bridge = bridge
    this.#makePlan = makePlan
  }

  [Symbol.asyncIterator](): this {
    return this
  }

  next(): Promise<IteratorResult<T>> {
    if (!this.#arrival && !this.#plan?.signal?.aborted) {
      const step = this.#values.next()
      if (!step.done) return Promise.resolve(step)
    }
    return this.#nextAfterWaiting()
  }

  async #nextAfterWaiting(): Promise<IteratorResult<T>> {
    for (;;) {
      const step = this.#advance()
      if (step) return step
      await this.#arrived()
    }
  }

  async toArray(): Promise<T[]> {
    const all: T[] = []
    for (;;) {
      const step = this.#advance()
      if (!step) await this.#arrived()
      else if (step.done) return all
      else all.push(step.value)
    }
  }

  async return(): Promise<IteratorResult<T>> {
    this.#leave()
    return { done: true, value: undefined }
  }

  start(): this {
    this.#state = 'open'
    try {
      const plan = this.#makePlan()
      this.#plan = plan
      this.#id = this.#bridge.start(plan.method, plan.args, {
        ...plan,
        item: (...item) => {
          if (this.#state === 'open') this.#items.push(item)
          this.#notify()
        },
        resolve: () => this.#end(),
        reject: (error) => this.#end(plan.live && this.#bridge.ending ? undefined : { error }),
      })
    } catch (error) {
      this.#end({ error })
    }
    return this
  }

  /** Gives the next value or the end, if that has come. It throws the failure, once, when that is next. */
  #advance(): IteratorResult<T> | undefined {
    if (this.#state === 'new') this.start()
    const plan = this.#plan
    if (plan?.signal?.aborted) {
      this.#leave()
      if (!plan.live) throw canceled(plan.signal)
    }
    let step = this.#values.next()
    while (step.done && plan && this.#items.length > 0) {
      this.#bridge.more(this.#id)
      const [item, lent] = this.#items.shift() as Item
      this.#values = plan.expand(item).values()
      if (lent) this.#bridge.giveBack(lent)
      step = this.#values.next()
    }
    if (!step.done) return step
    if (this.#state === 'open') return undefined
    const failure = this.#failure
    this.#leave()
    if (failure) throw failure.error
    return { done: true, value: undefined }
  }

  #arrived(): Promise<void> {
    this.#arrival ??= new Promise((resolve) => {
      this.#wake = resolve
    })
    return this.#arrival
  }

  #notify(): void {
    this.#wake?.()
    this.#arrival = this.#wake = undefined
  }

  #end(failure?: { error: unknown }): void {
    if (this.#state !== 'ended') this.#failure = failure
    this.#state = 'ended'
    this.#notify()
  }

  #leave(): void {
    if (this.#state === 'open') this.#bridge.cancel(this.#id)
    this.#end()
    this.#plan = this.#failure = undefined
    this.#items = []
    this.#values = [].values()
  }
}
