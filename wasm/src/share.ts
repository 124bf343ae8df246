type Fields = Record<string, unknown>

/**
 * Copies a JSON value, and reuses every part of an earlier copy that is still equal. So a reducer
 * can never change what the app holds, and `===` tells the app what has changed. Bytes stay as they are.
 */
export function share<Value>(value: Value, earlier?: unknown): Value {
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) return value
  if (Array.isArray(value)) return shareArray(value, Array.isArray(earlier) ? earlier : undefined) as Value
  const alike = typeof earlier === 'object' && earlier !== null && !Array.isArray(earlier)
  return shareObject(value as Fields, alike ? (earlier as Fields) : undefined) as Value
}

function shareArray(array: unknown[], earlier: unknown[] | undefined): unknown[] {
  const copy = array.map((item, i) => share(item, earlier?.[i]))
  return earlier?.length === copy.length && copy.every((item, i) => item === earlier[i]) ? earlier : copy
}

function shareObject(object: Fields, earlier: Fields | undefined): Fields {
  // Spreading makes even a key named __proto__ an own one, which is then safe to assign.
  const copy = { ...object }
  const earlierKeys = earlier && Object.keys(earlier)
  let count = 0
  let equal = true
  for (const key of Object.keys(copy)) {
    if (copy[key] === undefined) {
      delete copy[key]
      continue
    }
    const inPlace = earlierKeys?.[count++] === key
    const before = earlier && (inPlace || Object.hasOwn(earlier, key)) ? earlier[key] : undefined
    if (typeof copy[key] === 'object') copy[key] = share(copy[key], before)
    equal &&= inPlace && copy[key] === before
  }
  return earlier && equal && count === earlierKeys?.length ? earlier : copy
}
