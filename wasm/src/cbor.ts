// The part of CBOR that the bridge speaks. It is written here because it sits under every append,
// writes straight into the outgoing message, and must keep the leading BOM of a stream id.

import { isBytes } from './check.js'
import { errorOf } from './errors.js'

/** Text that Go receives as bytes. */
export class Utf8 {
  constructor(readonly text: string) {}
}

const [majorUint, majorNegative, majorBytes, majorText, majorArray, majorMap] = [0, 0x20, 0x40, 0x60, 0x80, 0xa0]
const [simpleFalse, simpleTrue, simpleNull, float64] = [0xf4, 0xf5, 0xf6, 0xfb]
const [following8, following16, following32, following64] = [24, 25, 26, 27]

/** Up to this length, a loop is quicker than a call of the browser's codec. */
const shortText = 23
/** Far above any call that Go accepts, and far below what would exhaust its memory. */
const maxBytes = 256 << 20

export const encoder = /* @__PURE__ */ new TextEncoder()
export const decoder = /* @__PURE__ */ new TextDecoder('utf-8', { ignoreBOM: true })

export class Writer {
  bytes = new Uint8Array(4096)
  view = new DataView(this.bytes.buffer)
  length = 0

  /** Makes room, and returns where it starts. */
  claim(size: number): number {
    const start = this.length
    if (start + size > this.bytes.length) {
      if (start + size > maxBytes)
        throw errorOf('tooLarge', 'the call is far too large: an append takes at most 32 MiB')
      const larger = new Uint8Array(Math.max(start + size, 2 * this.bytes.length))
      larger.set(this.bytes.subarray(0, start))
      this.bytes = larger
      this.view = new DataView(larger.buffer)
    }
    this.length += size
    return start
  }

  /** Fields that are undefined are left out. Elsewhere, undefined is null. */
  write(value: unknown): void {
    if (typeof value === 'string') this.#text(majorText, value)
    else if (typeof value === 'number') this.#number(value)
    else if (typeof value === 'boolean') this.#byte(value ? simpleTrue : simpleFalse)
    else if (value === undefined || value === null) this.#byte(simpleNull)
    else if (value instanceof Utf8) this.#text(majorBytes, value.text)
    else if (Array.isArray(value)) {
      this.#head(majorArray, value.length)
      for (const item of value) this.write(item)
    } else if (isBytes(value)) {
      this.#head(majorBytes, value.length)
      const start = this.claim(value.length)
      this.bytes.set(value, start)
    } else {
      const entries = Object.entries(value).filter((entry) => entry[1] !== undefined)
      this.#head(majorMap, entries.length)
      for (const [key, field] of entries) {
        this.#text(majorText, key)
        this.write(field)
      }
    }
  }

  #byte(value: number): void {
    const at = this.claim(1)
    this.bytes[at] = value
  }

  #head(major: number, argument: number): void {
    this.#byte(major | (argument < following8 ? argument : following64))
    if (argument < following8) return
    const at = this.claim(8)
    this.view.setUint32(at, argument / 2 ** 32)
    this.view.setUint32(at + 4, argument)
  }

  #number(value: number): void {
    if (Number.isSafeInteger(value) && value >= 0) {
      this.#head(majorUint, value)
    } else {
      this.#byte(float64)
      const at = this.claim(8)
      this.view.setFloat64(at, value)
    }
  }

  #text(major: number, text: string): void {
    const start = this.claim(5 + 3 * text.length)
    const { bytes } = this
    let size = 0
    if (text.length <= shortText) {
      for (; size < text.length && text.charCodeAt(size) < 0x80; size++) bytes[start + 5 + size] = text.charCodeAt(size)
    }
    if (size < text.length) size = encoder.encodeInto(text, bytes.subarray(start + 5)).written
    bytes[start] = major | following32
    this.view.setUint32(start + 1, size)
    this.length = start + 5 + size
  }
}

export class Reader {
  readonly view: DataView
  at = 0

  constructor(readonly bytes: Uint8Array<ArrayBuffer>) {
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length)
  }

  /** Byte strings are views of the input. */
  read(): unknown {
    const first = this.view.getUint8(this.at++)
    if (first === simpleFalse || first === simpleTrue) return first === simpleTrue
    if (first === simpleNull) return undefined
    if (first === float64) return this.view.getFloat64(this.#skip(8))
    const argument = this.#argument(first & 0x1f)
    switch (first & 0xe0) {
      case majorUint:
        return argument
      case majorNegative:
        return -1 - argument
      case majorBytes:
        return this.bytes.subarray(this.#skip(argument), this.at)
      case majorText:
        return this.#text(this.#skip(argument), this.at)
      case majorArray: {
        const array = []
        while (array.length < argument) array.push(this.read())
        return array
      }
      case majorMap: {
        const object: Record<string, unknown> = {}
        for (let i = 0; i < argument; i++) object[this.read() as string] = this.read()
        return object
      }
      default:
        throw errorOf('malformed', `the worker sent the CBOR head ${first}`)
    }
  }

  #skip(size: number): number {
    this.at += size
    return this.at - size
  }

  #argument(info: number): number {
    if (info < following8) return info
    if (info === following8) return this.view.getUint8(this.#skip(1))
    if (info === following16) return this.view.getUint16(this.#skip(2))
    const first = this.view.getUint32(this.#skip(4))
    return info === following32 ? first : first * 2 ** 32 + this.view.getUint32(this.#skip(4))
  }

  #text(start: number, end: number): string {
    if (end - start <= shortText) {
      const codes = []
      for (let at = start; at < end && this.view.getUint8(at) < 0x80; at++) codes.push(this.view.getUint8(at))
      if (codes.length === end - start) return String.fromCharCode(...codes)
    }
    return decoder.decode(this.bytes.subarray(start, end))
  }
}
