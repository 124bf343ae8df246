// Converts an append's arguments and result. jsbridge/append.go is the other side.

import * as is from './check.js'
import { errorOf } from './errors.js'
import { toJson } from './json.js'
import type { Sync } from './sync.js'
import type { Abortable, AppendManyOptions, AppendResult, Expected, Head, NewEvent, Run } from './types.js'

const expectation: is.Check = (value) => {
  const isHead = is.isPlainObject(value) && !is.whole(value.version) && !is.text(value.hash)
  const known = isHead || value === 'any' || value === 'exists' || !is.whole(value)
  return known ? undefined : "a head, a version, 'exists' or 'any'"
}

export const appendManyChecks = { id: is.name, note: is.anything, signal: is.signal }
export const appendChecks = { expected: expectation, ...appendManyChecks }
const runChecks = { stream: is.text, events: is.list, expected: expectation }
const eventChecks = {
  type: is.text,
  data: is.anything,
  payload: is.bytes,
  metadata: is.anything,
  rawMetadata: is.bytes,
  schemaVersion: (value: unknown) => is.positive(value) ?? ((value as number) < 2 ** 32 ? undefined : 'below 2^32'),
  time: is.positive,
}

export function encodeRuns(runs: readonly Run[]): unknown[] {
  return Array.from(is.checked(runs, is.list, 'runs'), (run, i) => {
    const { stream, events, expected } = is.fields(run, runChecks, `runs[${i}]`)
    return encodeRun(stream, events, expected, `runs[${i}].`)
  })
}

export function encodeRun(stream: string, events: readonly NewEvent[], expected: Expected = 'any', path = ''): unknown {
  is.checked(stream, is.text, `${path}stream`)
  is.checked(events, is.list, `${path}events`)
  const encoded = []
  for (let i = 0; i < events.length; i++) encoded.push(encodeEvent(events[i] as NewEvent, `${path}events[${i}]`))
  return [stream, typeof expected === 'object' ? `${expected.version}:${expected.hash}` : String(expected), encoded]
}

function encodeEvent(event: NewEvent, path: string): unknown {
  const {
    type,
    data,
    payload,
    metadata,
    rawMetadata,
    schemaVersion = 1,
    time = 0,
  } = is.fields(event, eventChecks, path)
  if (type === undefined) throw is.refusal(`${path}.type`, 'a string', type)
  return [
    type,
    schemaVersion,
    jsonOrBytes(data, payload, `${path}.data`),
    jsonOrBytes(metadata, rawMetadata, `${path}.metadata`),
    time,
  ]
}

function jsonOrBytes(value: unknown, bytes: Uint8Array | undefined, path: string): unknown {
  if (value === undefined) return bytes
  if (bytes) throw errorOf('invalid', `${path} is given both as JSON and as raw bytes`)
  return toJson(value, path)
}

export function encodeBatch(runs: unknown[], { id, note }: AppendManyOptions, command: unknown): unknown {
  return { runs, id, note: jsonOrBytes(note, undefined, 'options.note'), command }
}

type EncodedResult = [id: string, heads: Head[], position: number, pending: boolean, duplicate: boolean]

export function readAppendResult([id, heads, position, pending, duplicate]: EncodedResult, sync: Sync): AppendResult {
  const result = { id, head: heads.at(-1) as Head, heads, position, pending, duplicate }
  const verdict = async (options?: Abortable) => (pending ? sync.verdict(id, options) : undefined)
  // Hidden, so that a result can still be cloned and compared.
  return Object.defineProperty(result, 'verdict', { value: verdict }) as unknown as AppendResult
}
