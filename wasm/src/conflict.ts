import { type Failure, failureFromGo } from './errors.js'
import { fromJson } from './json.js'
import type { Expected, NewEvent } from './types.js'

/** An append that the server rejected or lost, as plain data. It stays until the app resolves it. */
export interface Conflict {
  readonly id: string
  readonly reason: Failure
  /** The same for appends that failed because of one rejection, or in one restore. */
  readonly group: string
  /** This replica wrote it. Others' events appear only when a server lost them. */
  readonly own: boolean
  /** It cannot be retried: it is not this replica's own, or only a part of it is here. */
  readonly readOnly: boolean
  /** The author of lost events. */
  readonly author?: string
  readonly runs: readonly ConflictRun[]
  /** What the append was given as its `note`. */
  readonly note: unknown
  /** What a handler decided it from. */
  readonly command: unknown
}

export interface ConflictRun {
  readonly stream: string
  readonly expected: Expected
  /** These can be appended as they are. */
  readonly events: readonly (NewEvent & { schemaVersion: number })[]
}

type Bytes = Uint8Array<ArrayBuffer>
type EncodedEvent = [type: string, schemaVersion: number, payload: Bytes, metadata: Bytes, time: number]

/** @internal */
export interface EncodedConflict extends Omit<Conflict, 'runs'> {
  runs: [stream: string, expected: string, events: EncodedEvent[]][]
  note: Bytes
  command: Bytes
}

function jsonOrRaw(bytes: Bytes, jsonField: string, rawField: string): object {
  const value = fromJson(bytes)
  if (value !== undefined) return { [jsonField]: value }
  return bytes.length > 0 ? { [rawField]: bytes.slice() } : {}
}

function readEvent([type, schemaVersion, payload, metadata, time]: EncodedEvent) {
  return {
    type,
    schemaVersion,
    ...jsonOrRaw(payload, 'data', 'payload'),
    ...jsonOrRaw(metadata, 'metadata', 'rawMetadata'),
    ...(time > 0 && { time }),
  }
}

function readExpected(text: string): Expected {
  if (text === 'any' || text === 'exists') return text
  const [version, hash] = text.split(':')
  return hash === undefined ? Number(version) : { version: Number(version), hash }
}

/** @internal */
export function readConflict(conflict: EncodedConflict): Conflict {
  return {
    ...conflict,
    reason: failureFromGo(conflict.reason),
    runs: conflict.runs.map(([stream, expected, events]) => ({
      stream,
      expected: readExpected(expected),
      events: events.map(readEvent),
    })),
    note: fromJson(conflict.note),
    command: fromJson(conflict.command),
  }
}
