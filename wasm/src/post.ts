// The worker's way to the server. jsbridge/post_js.go calls it.

import { messageOf } from './errors.js'
import { fromJson } from './json.js'

type Outcome =
  { failure: string } | { status: number; protocol: string; body: Uint8Array; refusal: ReturnType<typeof refusalIn> }

function refusalIn(body: Uint8Array) {
  const { code, message, stream = '' } = Object(fromJson(body))
  return typeof code === 'string' ? { code, message: String(message), stream: String(stream) } : undefined
}

/** Calls done exactly once, and never before it has returned. */
export function ferrylogPost(
  url: string,
  mediaType: string,
  credentials: RequestCredentials,
  headersJson: string,
  body: Uint8Array<ArrayBuffer>,
  protocolHeader: string,
  done: (outcome: Outcome) => void,
): AbortController {
  const controller = new AbortController()
  const exchange = async (): Promise<Outcome> => {
    const headers = new Headers(JSON.parse(headersJson))
    headers.set('content-type', mediaType)
    const { signal } = controller
    const response = await fetch(url, { method: 'POST', headers, body, credentials, signal, redirect: 'manual' })
    if (response.type === 'opaqueredirect') return { failure: 'it redirects, and sync follows no redirect' }
    const answer = new Uint8Array(await response.arrayBuffer())
    const protocol = response.headers.get(protocolHeader) ?? ''
    return { status: response.status, protocol, body: answer, refusal: response.ok ? undefined : refusalIn(answer) }
  }
  const advice = 'it is out of reach, or does not allow this origin'
  exchange().then(done, (error) => done({ failure: `${advice} (${messageOf(error)})` }))
  return controller
}
