// Reads a function as Go's assembler lays it out (cmd/internal/obj/wasm). Local 0 is a program counter:
//
//   block $unwind                      to here when a goroutine is put aside
//     loop $dispatch                   every jump sets the counter and comes back here
//       block × (n + 1)
//         br_table on the counter
//       end  step 0  end  step 1 … end  step n
//     end  unreachable
//   end  i32.const 1
//
// A goroutine is resumed by calling its function with the counter of the step after its call.

import { Cursor, noType, op, readInstruction } from './binary.js'

const opens = ({ code }) => code === op.block || code === op.loop || code === op.if

/** Each pattern is an opcode and, if it matters, an operand. */
function matches(code, at, ...patterns) {
  return patterns.every(([opcode, operand], i) => {
    const found = code[at + i]
    return found?.code === opcode && (operand === undefined || found.operand === operand)
  })
}

const loadStackPointer = [
  [op.globalGet, 0],
  [op.localSet, 1],
]
const jump = [[op.i32Const], [op.localSet, 0], [op.br]]
const pushReturnAddress = [[op.localGet, 1], [op.i32Const, 8], [op.i32Sub]]

/**
 * Returns a function's steps and the bytes around them, or nothing if it is laid out in another way.
 *
 * A step's parts are bytes to keep, a jump `{ to, conditional, depth }` and an exit `{ unwind, depth }`,
 * where depth counts the step's own blocks around it. It has `next` if it can run into another step, and
 * `resumes` if the function can be entered there.
 */
export function readSteps(body) {
  const cursor = new Cursor(body)
  // Each group of locals is a count and a type.
  for (let numbers = 2 * cursor.number(); numbers > 0; numbers--) cursor.number()
  const code = []
  while (!cursor.done) code.push(readInstruction(cursor))
  if (!matches(code, 0, ...loadStackPointer)) return

  let at = loadStackPointer.length
  const start = body.subarray(0, code[at].start)
  while (code[at].operand === noType && opens(code[at]) && code[at].code !== op.if) at++
  if (!matches(code, at, [op.localGet, 0], [op.brTable], [op.end])) return
  const table = code[at + 1].operand
  const steps = Array.from({ length: table.at(-1) + 1 }, (_, id) => ({ id, parts: [], counters: [] }))
  for (const [counter, id] of table.entries()) steps[id].counters.push(counter)
  const around = code.slice(loadStackPointer.length, at - steps.length).reverse()
  const [dispatch, unwind] = [op.loop, op.block].map((kind) => around.findIndex((found) => found.code === kind))

  at += 3
  const tailLength = 2 + (dispatch < 0 ? 0 : 1) + (unwind < 0 ? 0 : 2)
  const end = code.length - tailLength
  for (const step of steps) {
    const enclosing = steps.length - 1 - step.id
    const reaches = (branch, depth, label) => label >= 0 && branch.operand === depth + enclosing + label
    const first = at
    let [depth, kept] = [0, code[at].start]
    const replace = (count, part) => {
      step.parts.push(body.subarray(kept, code[at].start), part)
      at += count
      kept = code[at].start
    }
    while (at < end && (code[at].code !== op.end || depth > 0)) {
      const instruction = code[at]
      if (matches(code, at, [op.if, noType], ...jump, [op.end]) && reaches(code[at + 3], depth + 1, dispatch)) {
        replace(5, { to: steps[table[code[at + 1].operand]], conditional: true, depth })
      } else if (matches(code, at, ...jump) && reaches(code[at + 2], depth, dispatch)) {
        replace(3, { to: steps[table[instruction.operand]], conditional: false, depth })
      } else if (instruction.code === op.brIf && reaches(instruction, depth, unwind)) {
        if (depth === 0 && enclosing > 0) steps[step.id + 1].resumes = true
        replace(1, { unwind: true, depth })
      } else {
        const branches = instruction.code === op.br || instruction.code === op.brIf
        if (instruction.code === op.brTable || (branches && instruction.operand >= depth)) return
        depth += opens(instruction) ? 1 : instruction.code === op.end ? -1 : 0
        at++
      }
    }
    step.parts.push(body.subarray(kept, code[at].start))
    if (at === first || ![op.br, op.return, op.unreachable].includes(code[at - 1].code)) step.next = steps[step.id + 1]
    // After a recovered panic, the runtime enters at the step that calls deferreturn.
    step.resumes ||= matches(code, first, ...pushReturnAddress)
    step.resumes &&= !matches(code, first, [op.unreachable])
    at++
  }
  return { start, steps }
}
