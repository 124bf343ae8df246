// Picks the one tab that keeps a long-poll open. This only saves traffic: any tab may sync at any
// time, so the lock is simply taken from a holder that has stopped answering.

const roundMillis = 1500

export interface Follower {
  steer(order: 'lead' | 'standBy' | 'wake'): void
  /** The state of its sync. */
  state(): Promise<string>
}

export class Lead {
  readonly #name: string
  readonly #follower: Follower
  readonly #channel: BroadcastChannel
  readonly #timer: ReturnType<typeof setInterval>
  /** Aborting it gives up the lock, or the place in its queue. */
  #claim = new AbortController()
  #leading = false
  #answered = true
  #leaderState: string | undefined

  constructor(store: string, follower: Follower) {
    this.#name = `ferrylog sync ${store}`
    this.#follower = follower
    this.#channel = new BroadcastChannel(this.#name)
    this.#channel.onmessage = ({ data }) => this.#hear(data)
    this.#timer = setInterval(() => this.#check(), roundMillis)
    this.#request(false)
  }

  stop(): void {
    this.#leading = false
    this.#claim.abort()
    this.#channel.close()
    clearInterval(this.#timer)
  }

  #request(steal: boolean): void {
    this.#claim.abort()
    this.#claim = new AbortController()
    const { signal } = this.#claim
    this.#setLeading(false)
    const hold = () => {
      if (signal.aborted) return undefined
      this.#setLeading(true)
      return new Promise((release) => signal.addEventListener('abort', release))
    }
    navigator.locks.request(this.#name, steal ? { steal } : { signal }, hold).catch((error) => {
      if (signal.aborted) return
      // Either the lock was stolen, or this page may have none.
      if (error.name === 'AbortError') this.#request(false)
      else this.#setLeading(true)
    })
  }

  #setLeading(leading: boolean): void {
    this.#leading = leading
    this.#answered = true
    this.#follower.steer(leading ? 'lead' : 'standBy')
  }

  #check(): void {
    if (this.#leading) return
    if (this.#answered) {
      this.#answered = false
      this.#channel.postMessage({})
    } else {
      this.#request(true)
    }
  }

  /** A message without a state asks the leader for its own. */
  #hear({ state }: { state?: string }): void {
    if (state !== undefined) {
      this.#answered = true
      // A tab on standby would otherwise be slow to notice that the server has gone or come back.
      if (state !== (this.#leaderState ?? 'live')) this.#follower.steer('wake')
      this.#leaderState = state
    } else if (this.#leading) {
      const answer = (own: string) => this.#leading && this.#channel.postMessage({ state: own })
      this.#follower.state().then(answer, () => {})
    }
  }
}
