// Go's linker cuts a program's data into some 65,000 segments, to leave out short runs of zeros.
// Their addresses compress far worse than the zeros would, so joining them saves about 100 kB of
// download. The memory that the program starts with stays the same.

const headerBytes = 8
const dataSection = 11
const [activeSegment, i32Const, endOfExpression] = [0x00, 0x41, 0x0b]

class Cursor {
  at = 0

  constructor(bytes) {
    this.bytes = bytes
  }

  take(size) {
    this.at += size
    return this.bytes.subarray(this.at - size, this.at)
  }

  expect(byte) {
    if (this.take(1)[0] !== byte) throw new Error("The wasm's data is not laid out as Go's linker used to do it.")
  }

  /** Reads a LEB128 number that is not negative. */
  number() {
    const [byte] = this.take(1)
    return byte < 0x80 ? byte : (byte & 0x7f) + 0x80 * this.number()
  }
}

/** Writes five bytes, which read the same as a signed and as an unsigned number. */
function encodeNumber(value) {
  return [0, 7, 14, 21, 28].map((shift) => ((value >> shift) & 0x7f) | (shift < 28 ? 0x80 : 0))
}

function joinSegments(section, edit) {
  const cursor = new Cursor(section)
  const segments = Array.from({ length: cursor.number() }, () => {
    cursor.expect(activeSegment)
    cursor.expect(i32Const)
    const address = cursor.number()
    cursor.expect(endOfExpression)
    return { address, bytes: cursor.take(cursor.number()) }
  }).sort((a, b) => a.address - b.address)
  const start = segments[0].address
  const memory = Buffer.alloc(segments.at(-1).address + segments.at(-1).bytes.length - start)
  for (const { address, bytes } of segments) memory.set(bytes, address - start)
  edit?.(memory)
  const head = [1, activeSegment, i32Const, ...encodeNumber(start), endOfExpression, ...encodeNumber(memory.length)]
  return Buffer.concat([Buffer.from(head), memory])
}

/** Returns a Go wasm module with its data in one segment, which edit may change in place. */
export function compact(wasm, edit) {
  const cursor = new Cursor(wasm)
  const parts = [cursor.take(headerBytes)]
  while (cursor.at < wasm.length) {
    const [id] = cursor.take(1)
    const section = cursor.take(cursor.number())
    const content = id === dataSection ? joinSegments(section, edit) : section
    parts.push(Buffer.from([id, ...encodeNumber(content.length)]), content)
  }
  return Buffer.concat(parts)
}
