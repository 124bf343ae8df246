import type { ImportReport, VerifyReport } from './types.js'

export type ErrorCode =
  | 'aborted'
  | 'blocked'
  | 'canceled'
  | 'closed'
  | 'conflict'
  | 'corrupt'
  | 'deleted'
  | 'forbidden'
  | 'historyChanged'
  | 'interrupted'
  | 'invalid'
  | 'malformed'
  | 'outcomeUnknown'
  | 'quota'
  | 'serverLost'
  | 'storeReplaced'
  | 'tooLarge'
  | 'truncated'
  | 'unauthenticated'
  | 'unavailable'
  | 'unsent'
  | 'upgrade'
  | 'wrongServer'
  | 'wrongUser'

/** A failure as plain data. Details that do not apply are absent. */
export interface Failure {
  readonly code: ErrorCode
  readonly message: string
  readonly stream?: string
  /** The index of the run that an append failed on. */
  readonly run?: number
  /** Versions: of the head in a conflict, and of the block in an import. */
  readonly expected?: number
  readonly actual?: number
  /** Why an import was aborted. */
  readonly reason?: 'corrupt' | 'mismatch'
  /** The place in a chunk, in bytes. */
  readonly offset?: number
}

/** Every error that Ferrylog throws. Test its `code`, not its message. */
export class FerrylogError extends Error implements Failure {
  override readonly name = 'FerrylogError'
  declare readonly code: ErrorCode
  declare readonly stream?: string
  declare readonly run?: number
  declare readonly expected?: number
  declare readonly actual?: number
  declare readonly reason?: 'corrupt' | 'mismatch'
  declare readonly offset?: number
  /** What an import had landed when it failed, or what `verify` found. */
  declare report?: ImportReport | VerifyReport

  constructor({ message, ...details }: Failure, options?: { cause?: unknown }) {
    super(message, options)
    Object.assign(this, details)
  }
}

/** Go leaves out details that are zero. For these codes, zero is a value. */
const zeroDetails: Partial<Record<ErrorCode, Partial<Failure>>> = {
  conflict: { run: 0, expected: 0, actual: 0 },
  malformed: { offset: 0 },
  truncated: { offset: 0 },
}

/** @internal */
export function failureFromGo(failure: Failure): Failure {
  return { ...failure, ...zeroDetails[failure.code], ...failure }
}

/** @internal */
export function errorOf(code: ErrorCode, message: string, cause?: unknown): FerrylogError {
  return new FerrylogError({ code, message }, cause === undefined ? undefined : { cause })
}

/** @internal */
export function messageOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : String(thrown)
}
