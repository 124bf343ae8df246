/** Counts events and sums a hash of each, in any order. Reading into one visits every value of `data`. */
export class Tally {
  events = 0
  sum = 0

  add({ stream, version, type, data }) {
    this.events++
    this.sum = (this.sum + Math.imul(hash(data), version * 2 + 1) + hash(stream) + hash(type)) >>> 0
  }

  addAll(events) {
    for (const event of events) this.add(event)
    return this
  }
}

function hash(value) {
  if (typeof value === 'string') return value.length * 131 + (value.charCodeAt(value.length - 1) | 0)
  if (typeof value !== 'object') return value | 0
  let sum = 0
  // Taking an array by its keys would have V8 compile this anew hundreds of times in one read.
  if (Array.isArray(value)) for (const item of value) sum = (sum * 31 + hash(item)) | 0
  else for (const key in value) sum = (sum * 31 + hash(value[key])) | 0
  return sum
}
