// Go's linker cuts a program's data into some 65,000 segments, to leave out short runs of zeros.
// Their addresses compress far worse than the zeros would, so joining them saves about 100 kB of
// download. The memory that the program starts with stays the same.

import { Cursor, op, signed, withSize } from './binary.js'

const activeSegment = 0

/** Returns a data section with one segment, which edit may change in place. */
export function joinData(section, edit) {
  const cursor = new Cursor(section)
  const segments = Array.from({ length: cursor.number() }, () => {
    cursor.expect(activeSegment)
    cursor.expect(op.i32Const)
    const address = cursor.number()
    cursor.expect(op.end)
    return { address, bytes: cursor.take(cursor.number()) }
  }).sort((a, b) => a.address - b.address)
  const start = segments[0].address
  const memory = Buffer.alloc(segments.at(-1).address + segments.at(-1).bytes.length - start)
  for (const { address, bytes } of segments) memory.set(bytes, address - start)
  edit?.(memory)
  return Buffer.concat([Buffer.from([1, activeSegment, op.i32Const, ...signed(start), op.end]), withSize(memory)])
}
