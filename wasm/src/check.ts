// Checks that a JavaScript value will reach Go as its caller meant it. What Go accepts is Go's rule.

import { errorOf, type FerrylogError } from './errors.js'
import type { Abortable } from './types.js'

/** Says what a value should have been, or nothing if it is fine. */
export type Check = (value: unknown) => string | undefined

export const anything: Check = () => undefined
export const flag: Check = (value) => (typeof value === 'boolean' ? undefined : 'true or false')
export const func: Check = (value) => (typeof value === 'function' ? undefined : 'a function')
export const list: Check = (value) => (Array.isArray(value) ? undefined : 'an array')
export const bytes: Check = (value) => (isBytes(value) ? undefined : 'a Uint8Array')
export const whole: Check = (value) => (isWhole(value) ? undefined : 'a whole number from 0')
export const positive: Check = (value) => (isWhole(value) && value > 0 ? undefined : 'a whole number from 1')
export const text: Check = (value) => {
  if (typeof value !== 'string') return 'a string'
  return value.isWellFormed() ? undefined : 'a string without lone surrogates'
}
/** Go takes an empty string for one that was not given. */
export const name: Check = (value) => (value === '' ? 'a string that is not empty' : text(value))
export const texts: Check = (value) =>
  Array.isArray(value) && !Array.from(value).some(text) ? undefined : 'an array of strings without lone surrogates'
/** To Go an empty list is no filter, which is the opposite of what it says. */
export const someTexts: Check = (value) =>
  texts(value) ?? ((value as []).length > 0 ? undefined : 'one or more strings')
export const signal: Check = (value) =>
  typeof (value as AbortSignal | null)?.aborted === 'boolean' ? undefined : 'an AbortSignal'

export function oneOf(...choices: string[]): Check {
  return (value) =>
    choices.includes(value as string) ? undefined : choices.map((choice) => `'${choice}'`).join(' or ')
}

function isWhole(value: unknown): value is number {
  return Number.isSafeInteger(value) && (value as number) >= 0
}

/** Unlike instanceof, this knows the arrays of other frames and of test sandboxes. */
export function isBytes(value: unknown): value is Uint8Array {
  return ArrayBuffer.isView(value) && (value as Uint8Array)[Symbol.toStringTag] === 'Uint8Array'
}

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false
  const prototype = Object.getPrototypeOf(value)
  return prototype === Object.prototype || prototype === null || Object.getPrototypeOf(prototype) === null
}

export function describe(value: unknown): string {
  if (typeof value === 'string') return JSON.stringify(value.length > 40 ? `${value.slice(0, 40)}…` : value)
  if (Array.isArray(value)) return `an array of ${value.length}`
  if (typeof value === 'function' || typeof value === 'bigint') return `a ${typeof value}`
  if (typeof value !== 'object' || value === null) return String(value)
  return isPlainObject(value) ? 'an object' : `an instance of ${value.constructor?.name}`
}

export function refusal(path: string, wanted: string, value: unknown): FerrylogError {
  return errorOf('invalid', `${path} must be ${wanted}, not ${describe(value)}`)
}

export function checked<T>(value: T, check: Check, path: string): T {
  const wanted = check(value)
  if (wanted) throw refusal(path, wanted, value)
  return value
}

/** Checks the fields that are set, and refuses unknown ones. */
export function fields<T extends object>(value: T, checks: Record<keyof T, Check>, path: string): T {
  if (!isPlainObject(value)) throw refusal(path, 'a plain object', value)
  for (const key of Object.keys(value)) {
    if (!Object.hasOwn(checks, key)) {
      throw errorOf('invalid', `${path}.${key} is unknown; the known fields are ${Object.keys(checks).join(', ')}`)
    }
    const wanted = value[key] === undefined ? undefined : checks[key as keyof T](value[key])
    if (wanted) throw refusal(`${path}.${key}`, wanted, value[key])
  }
  return value
}

export function optionsOf<T extends object>(options: T | undefined, checks: Record<keyof T, Check>): T {
  return options === undefined ? ({} as T) : fields(options, checks, 'options')
}

/** Checks options that may hold only a signal. */
export function abortable(options: Abortable | undefined): Abortable {
  return optionsOf(options, { signal })
}
