// Go compiles every jump as a trip through one table at the top of its function, where an engine can
// neither predict it nor keep values in registers. This gives each function real loops and direct
// branches. A table is left only where a goroutine resumes, or where a loop is entered in its middle.

import { Cursor, noType, op, signed, unsigned, withSize } from './binary.js'
import { readSteps } from './steps.js'

/** Rewrites the functions of a code section. */
export function straightenFlow(section) {
  const cursor = new Cursor(section)
  const count = cursor.number()
  const bodies = Array.from({ length: count }, () => withSize(straighten(cursor.take(cursor.number()))))
  return Buffer.concat([Buffer.from(unsigned(count)), ...bodies])
}

function straighten(body) {
  const { start, steps } = readSteps(body) ?? {}
  if (!steps) return body
  const [first] = steps
  for (const step of steps) step.sources = []
  for (const step of steps) {
    const targets = [step.next, ...step.parts.map((part) => part.to)].filter(Boolean)
    for (const target of targets) target.sources.push(step)
    // Visiting later steps first keeps Go's order, which has the unlikely ones last.
    step.targets = targets.sort((a, b) => b.id - a.id)
  }
  if (first.sources.length > 0) return body
  first.targets.push(...steps.filter((step) => step.resumes))
  return new Writer(start).function(region(first, new Set(steps)))
}

/**
 * A region is a function or a loop: its head, and then the rest of its steps and its inner loops, in an
 * order where every jump goes forwards or to the head. The loops are Tarjan's strongly connected components.
 */
function region(head, members) {
  const [items, stack, numbers, placed] = [[], [], new Map(), new Set()]
  function visit(step) {
    const [number, height] = [numbers.size, stack.length]
    numbers.set(step, number)
    stack.push(step)
    let lowest = number
    for (const target of step.targets) {
      if (target === head || !members.has(target) || placed.has(target)) continue
      lowest = Math.min(lowest, numbers.get(target) ?? visit(target))
    }
    if (lowest < number) return lowest
    const component = new Set(stack.splice(height))
    for (const member of component) placed.add(member)
    const loops = component.size > 1 || (step !== head && step.targets.includes(step))
    items.push(loops ? region(step, component) : { head: step, members: component })
    return lowest
  }
  visit(head)
  const entered = (step) => step.resumes || step.sources.some((source) => !members.has(source))
  const entries = [...placed].filter((step) => step !== head && entered(step))
  return { head, members, entries, items: items.reverse() }
}

class Writer {
  #out = []
  /** The open blocks, outermost first. A branch to one goes on with its item. */
  #labels = []

  constructor(start) {
    this.#out.push(start)
  }

  function(whole) {
    const [unwind, trap] = [{}, {}]
    this.#open(op.block, unwind)
    this.#open(op.block, trap)
    this.#region({ ...whole, entries: [whole.head, ...whole.entries] }, undefined, trap)
    this.#write(op.end, op.unreachable, op.end, op.i32Const, 1, op.end)
    return Buffer.concat(this.#out)
  }

  #write(...bytes) {
    this.#out.push(Buffer.from(bytes))
  }

  #open(kind, label) {
    this.#write(kind, noType)
    this.#labels.push(label)
  }

  #close() {
    this.#write(op.end)
    this.#labels.pop()
  }

  #depthOf(label, more = 0) {
    return unsigned(this.#labels.length - 1 - this.#labels.lastIndexOf(label) + more)
  }

  /** Following is the item that control runs into after the region's last. */
  #region({ entries, items }, following, otherwise = items[0]) {
    for (const item of items.slice(1).reverse()) this.#open(op.block, item)
    if (entries.length > 0) this.#dispatch(entries, items, otherwise)
    for (const [i, item] of items.entries()) {
      if (i > 0) this.#close()
      const next = items[i + 1] ?? following
      if (item.items) {
        this.#open(op.loop, { ...item, members: new Set([item.head]) })
        this.#region(item, next)
        this.#close()
      } else {
        this.#step(item.head, next)
      }
    }
  }

  /** A counter of 0 asks for the head, and any other for its own step. */
  #dispatch(entries, items, otherwise) {
    this.#write(op.localGet, 0)
    this.#open(op.if, items[0])
    const lowest = Math.min(...entries.map((step) => step.counters[0]))
    const table = []
    const wanted = new Set(entries)
    for (const item of items) {
      for (const step of item.members) {
        if (wanted.has(step)) for (const counter of step.counters) table[counter - lowest] = item
      }
    }
    this.#write(op.localGet, 0, ...(lowest > 0 ? [op.i32Const, ...signed(lowest), op.i32Sub] : []))
    this.#write(op.brTable, ...unsigned(table.length))
    for (const item of [...table, otherwise]) this.#write(...this.#depthOf(item ?? otherwise))
    this.#close()
  }

  #step(step, next) {
    const parts = [
      ...step.parts.filter((part) => part.length !== 0),
      ...(step.next ? [{ to: step.next, depth: 0 }] : []),
    ]
    for (const part of parts) {
      if (part.to) this.#jump(part, part === parts.at(-1) ? next : undefined)
      else if (part.unwind) this.#write(op.brIf, ...this.#depthOf(this.#labels[0], part.depth))
      else this.#out.push(part)
    }
  }

  #jump({ to, conditional, depth }, next) {
    const label = this.#labels.findLast((open) => open.members?.has(to))
    // Whatever the counter held, a loop with a table must be told where to go.
    if (label.entries?.length > 0)
      this.#write(op.i32Const, ...signed(to === label.head ? 0 : to.counters[0]), op.localSet, 0)
    if (label !== next) this.#write(conditional ? op.brIf : op.br, ...this.#depthOf(label, depth))
  }
}
