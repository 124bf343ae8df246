// The frames of a message. jsbridge/frame.go has the format.

import { Reader, Writer } from './cbor.js'

export const toGo = { call: 0, cancel: 1, more: 2, answer: 3, refusal: 4 } as const
export const fromGo = { result: 0, failure: 1, item: 2, question: 3 } as const

/** Frames in a buffer of their own, or one large frame in a view of a buffer that the worker can use again. */
export type Frames = ArrayBuffer | Uint8Array<ArrayBuffer>

/** How many such buffers are worth keeping. */
export const mostSpares = 6

const headerBytes = 9
/** A message of this size leaves at once, and a buffer far above it is not kept. */
const messageBytes = 1 << 20

/** Gathers the frames of one tick into one message. */
export class FrameSender {
  #writer = new Writer()

  constructor(private readonly post: (message: ArrayBuffer) => void) {}

  send(id: number, kind: number, ...values: unknown[]): void {
    const writer = this.#writer
    const start = writer.claim(headerBytes)
    try {
      for (const value of values) writer.write(value)
    } catch (error) {
      writer.length = start
      throw error
    }
    writer.view.setUint32(start, writer.length - start - headerBytes, true)
    writer.view.setUint32(start + 4, id, true)
    writer.view.setUint8(start + 8, kind)
    if (writer.length >= messageBytes) this.#flush()
    else if (start === 0) queueMicrotask(this.#flush)
  }

  readonly #flush = (): void => {
    const { bytes, length } = this.#writer
    this.#writer.length = 0
    if (bytes.length > 2 * messageBytes) this.#writer = new Writer()
    if (length > 0) this.post(bytes.buffer.slice(0, length))
  }
}

export function readFrames(
  message: Frames,
  each: (id: number, kind: number, value: unknown, lent: ArrayBuffer | undefined) => void,
): void {
  const [bytes, lent] = 'buffer' in message ? [message, message.buffer] : [new Uint8Array(message)]
  const reader = new Reader(bytes)
  while (reader.at < bytes.length) {
    const start = reader.at
    reader.at += headerBytes
    each(reader.view.getUint32(start + 4, true), reader.view.getUint8(start + 8), reader.read(), lent)
  }
}
