// The pieces of WebAssembly's binary format that the other files here share.

export class Cursor {
  at = 0

  constructor(bytes) {
    this.bytes = bytes
  }

  get done() {
    return this.at >= this.bytes.length
  }

  byte() {
    return this.bytes[this.at++]
  }

  take(size) {
    this.at += size
    return this.bytes.subarray(this.at - size, this.at)
  }

  expect(byte) {
    if (this.byte() !== byte) throw new Error("The wasm is not laid out as Go's linker used to do it.")
  }

  /** Reads a LEB128 number. A negative one is passed over, but its value is wrong. */
  number() {
    const byte = this.byte()
    return byte < 0x80 ? byte : (byte & 0x7f) + 0x80 * this.number()
  }
}

export function unsigned(value) {
  return value < 0x80 ? [value] : [(value & 0x7f) | 0x80, ...unsigned(value >>> 7)]
}

/** Encodes a number that is not negative, for a place that takes a signed one. */
export function signed(value) {
  return value < 0x40 ? [value] : [(value & 0x7f) | 0x80, ...signed(value >>> 7)]
}

export function withSize(bytes) {
  return Buffer.concat([Buffer.from(unsigned(bytes.length)), bytes])
}

/** Returns a module with the sections replaced that edits, which is keyed by their ids, has a function for. */
export function editSections(wasm, edits) {
  const cursor = new Cursor(wasm)
  const parts = [cursor.take(8)]
  while (!cursor.done) {
    const id = cursor.take(1)
    const section = cursor.take(cursor.number())
    parts.push(id, withSize(edits[id[0]]?.(section) ?? section))
  }
  return Buffer.concat(parts)
}

export const op = {
  unreachable: 0x00,
  block: 0x02,
  loop: 0x03,
  if: 0x04,
  end: 0x0b,
  br: 0x0c,
  brIf: 0x0d,
  brTable: 0x0e,
  return: 0x0f,
  call: 0x10,
  callIndirect: 0x11,
  localGet: 0x20,
  localSet: 0x21,
  localTee: 0x22,
  globalGet: 0x23,
  globalSet: 0x24,
  i32Const: 0x41,
  i32Sub: 0x6b,
}

/** The type of a block that takes and gives nothing. */
export const noType = 0x40

const [f32Const, f64Const, extended, memoryCopy, memoryFill] = [0x43, 0x44, 0xfc, 10, 11]

/** How many numbers follow an opcode, for those that Go uses. */
function operandCount(code) {
  const within = (first, last) => code >= first && code <= last
  if (code === op.callIndirect || within(0x28, 0x3e)) return 2
  if (within(op.block, op.if) || within(op.br, op.brIf) || code === op.call) return 1
  if (within(op.localGet, op.globalSet) || within(0x3f, 0x42)) return 1
  if (code <= 0x05 || [op.end, op.return, 0x1a, 0x1b].includes(code) || within(0x45, 0xc4)) return 0
  throw new Error(`Go now emits the WebAssembly opcode ${code}, which the build does not know.`)
}

/** Reads an instruction: its opcode, its first operand or its table, and where its bytes are. */
export function readInstruction(cursor) {
  const start = cursor.at
  const code = cursor.byte()
  let operand
  if (code === f32Const || code === f64Const) {
    cursor.take(code === f32Const ? 4 : 8)
  } else if (code === op.brTable) {
    operand = Array.from({ length: cursor.number() + 1 }, () => cursor.number())
  } else if (code === extended) {
    operand = cursor.number()
    cursor.take({ [memoryCopy]: 2, [memoryFill]: 1 }[operand] ?? 0)
  } else {
    const count = operandCount(code)
    if (count > 0) operand = cursor.number()
    if (count > 1) cursor.number()
  }
  return { code, operand, start, end: cursor.at }
}
