// Starts a replica's sync, and tells it what only the page knows: the credentials, and when to hurry.

import type { Bridge } from './bridge.js'
import * as is from './check.js'
import { errorOf } from './errors.js'
import { type Follower, Lead } from './lead.js'
import type { Location } from './store.js'

type Provided<T> = T | (() => T | Promise<T>)

export interface SyncOptions {
  /** Where the server is mounted, such as `https://example.com/events` or `/events`. */
  url: string | URL
  /** A bearer token. A function is called at the start, and whenever the server refuses the last one. */
  token?: Provided<string> | undefined
  /** The app's own headers. A function is called when that of `token` would be. */
  headers?: Provided<Record<string, string>> | undefined
  /** True sends cookies to another origin too, and false to none. Unset, they go to the page's own. */
  cookies?: boolean | undefined
  /** The subject that the credentials must have, so that work is never sent as someone else's. */
  user?: string | undefined
  /** The paths to pull. Unset, it is all that the user may read. */
  scope?: readonly string[] | undefined
  /** Starts as if `pause` had been called. */
  paused?: boolean | undefined
}

const orFunction =
  (check: is.Check): is.Check =>
  (value) =>
    is.func(value) && check(value)
const headerRecord: is.Check = (value) =>
  is.isPlainObject(value) && !Object.values(value).some(is.text) ? undefined : 'an object of strings'

const syncChecks = {
  url: (value: unknown) => (value instanceof URL ? undefined : is.text(value)),
  token: orFunction(is.text),
  headers: orFunction(headerRecord),
  cookies: is.flag,
  user: is.name,
  scope: is.texts,
  paused: is.flag,
}

function endpointOf(base: string | URL | undefined): string {
  const page = globalThis.document?.baseURI ?? globalThis.location?.href
  const url = base && URL.canParse(base, page) ? new URL(base, page) : undefined
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    throw errorOf('invalid', 'options.sync.url must be an http or https URL without a user name or password')
  }
  url.pathname = url.pathname.replace(/\/?$/, '/v1/sync')
  return url.href
}

async function provided<T>(source: Provided<T>): Promise<T> {
  return typeof source === 'function' ? (source as () => T | Promise<T>)() : source
}

/** The browser's own message would put the secret into the status, and so into logs. */
function encodeHeaders(headers: Record<string, string>, token: string | undefined): string {
  try {
    const all = new Headers(headers)
    if (token) all.set('authorization', `Bearer ${token}`)
    return JSON.stringify([...all])
  } catch {
    throw errorOf('invalid', 'the token or a header has a character that HTTP does not allow there')
  }
}

/** @internal */
export class Connection {
  readonly #options: SyncOptions
  readonly #url: string
  #tabs: { name: string; follower: Follower } | undefined
  #lead: Lead | undefined

  constructor(options: SyncOptions) {
    this.#options = { ...is.fields(options, syncChecks, 'options.sync') }
    this.#url = endpointOf(options.url)
    const { headers, token } = options
    encodeHeaders(typeof headers === 'object' ? headers : {}, typeof token === 'string' ? token : undefined)
  }

  async start(bridge: Bridge, location: Location): Promise<void> {
    const { cookies, user, scope, paused = false } = this.#options
    // A store that has closed has nothing left to steer.
    const steer = (order: string) => void bridge.call('steer', order).catch(() => {})
    const listening = new AbortController()
    bridge.stand({ headers: () => this.#headers() }, () => {
      listening.abort()
      this.setPaused(true)
      this.#tabs = undefined
    })
    const mode = cookies === undefined ? 'same-origin' : cookies ? 'include' : 'omit'
    await bridge.call('startSync', { url: this.#url, cookies: mode, user, scope, paused })

    const { signal } = listening
    const wake = () => steer('wake')
    for (const event of ['online', 'pageshow']) globalThis.addEventListener?.(event, wake, { signal })
    globalThis.document?.addEventListener('visibilitychange', () => document.hidden || wake(), { signal })
    if (!location.memory && navigator.locks && !signal.aborted) {
      const state = async () => (await bridge.call<{ state: string }>('status', {})).state
      this.#tabs = { name: location.name, follower: { steer, state } }
      this.setPaused(paused)
    }
  }

  /** A paused tab leaves the lead to the others. */
  setPaused(paused: boolean): void {
    if (paused) {
      this.#lead?.stop()
      this.#lead = undefined
    } else if (this.#tabs) {
      this.#lead ??= new Lead(this.#tabs.name, this.#tabs.follower)
    }
  }

  async #headers(): Promise<string> {
    const { headers = {}, token } = this.#options
    const bearer = token === undefined ? undefined : is.checked(await provided(token), is.text, 'the token')
    return encodeHeaders(is.checked(await provided(headers), headerRecord, 'the headers'), bearer)
  }
}
