import { Utf8 } from './cbor.js'
import { describe, isPlainObject } from './check.js'
import { errorOf } from './errors.js'

const maxDepth = 1000

/**
 * Encodes a value as JSON, and refuses one that would not read back the same. Two changes pass,
 * because `===` cannot see them: a property that is undefined is left out, and -0 becomes 0.
 */
export function toJson(value: unknown, path: string): Utf8 {
  checkJson(value, path)
  return new Utf8(JSON.stringify(value))
}

export function checkJson(value: unknown, path: string): void {
  const problem = findProblem(value, [])
  if (problem) throw errorOf('invalid', path + problem)
}

/** Returns the path to the first problem and what it is. The path is built only on the way out. */
function findProblem(value: unknown, parents: object[]): string | undefined {
  if (typeof value === 'string') return value.isWellFormed() ? undefined : ' has a lone surrogate'
  if (typeof value === 'boolean' || value === null || Number.isFinite(value)) return undefined
  const isArray = Array.isArray(value)
  if (!isArray && !isPlainObject(value)) return ` is ${describe(value)}, which JSON would not give back`
  if (parents.includes(value)) return ' contains itself'
  if (parents.push(value) > maxDepth) return ` is nested more than ${maxDepth} deep`
  const problem = isArray ? findInArray(value, parents) : findInObject(value, parents)
  parents.pop()
  return problem
}

function findInArray(array: unknown[], parents: object[]): string | undefined {
  for (let i = 0; i < array.length; i++) {
    const problem = findProblem(array[i], parents)
    if (problem) return `[${i}]${problem}`
  }
  return undefined
}

function findInObject(object: Record<string, unknown>, parents: object[]): string | undefined {
  for (const key of Object.keys(object)) {
    const value = object[key]
    const problem = findProblem(key, parents) ?? (value === undefined ? undefined : findProblem(value, parents))
    if (problem) return (/^[a-z_$][\w$]*$/i.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`) + problem
  }
  return undefined
}

const strictDecoder = /* @__PURE__ */ new TextDecoder('utf-8', { fatal: true })

/** Gives undefined for what is not UTF-8. */
export function strictText(bytes: Uint8Array): string | undefined {
  try {
    return strictDecoder.decode(bytes)
  } catch {
    return undefined
  }
}

/** Gives undefined for what is not JSON. */
export function fromJson(source: string | Uint8Array): unknown {
  const text = typeof source === 'string' ? source : strictText(source)
  try {
    return text ? JSON.parse(text) : undefined
  } catch {
    return undefined
  }
}
