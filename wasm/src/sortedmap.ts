type Leaf<Value> = [key: string, value: Value][]

const maxLeaf = 256

/** Counts the items, from the start, for which `before` holds. */
function search<Item>(items: Item[], before: (item: Item) => boolean): number {
  let [low, high] = [0, items.length]
  while (low < high) {
    const middle = (low + high) >>> 1
    if (before(items[middle] as Item)) low = middle + 1
    else high = middle
  }
  return low
}

/** A map in order of keys. Unlike with a Map, a changed copy costs little however large it is. */
export class SortedMap<Value> implements ReadonlyMap<string, Value> {
  size: number
  /** Only a lone leaf may be empty. */
  readonly #leaves: Leaf<Value>[]
  /** The leaves that no earlier map has, and that `put` may therefore change. */
  readonly #own = new WeakSet<Leaf<Value>>()

  /** The earlier map must not be changed afterwards. */
  constructor(earlier?: SortedMap<Value>) {
    this.#leaves = earlier ? earlier.#leaves.slice() : [[]]
    this.size = earlier?.size ?? 0
  }

  #find(key: string): [at: number, leaf: Leaf<Value>, index: number] {
    const at = Math.max(0, search(this.#leaves, (leaf) => (leaf[0]?.[0] ?? '') <= key) - 1)
    const leaf = this.#leaves[at] as Leaf<Value>
    return [at, leaf, search(leaf, (entry) => entry[0] < key)]
  }

  /** Sets a key, or removes it for undefined. */
  put(key: string, value: Value | undefined): void {
    const [at, found, index] = this.#find(key)
    const leaf = this.#own.has(found) ? found : found.slice()
    this.#leaves[at] = leaf
    this.#own.add(leaf)
    const [length, replaced] = [leaf.length, leaf[index]?.[0] === key ? 1 : 0]
    if (value === undefined) leaf.splice(index, replaced)
    else leaf.splice(index, replaced, [key, value])
    this.size += leaf.length - length
    if (leaf.length > maxLeaf) this.#leaves.splice(at + 1, 0, leaf.splice(maxLeaf / 2))
    else if (leaf.length === 0 && this.#leaves.length > 1) this.#leaves.splice(at, 1)
  }

  get(key: string): Value | undefined {
    const [, leaf, index] = this.#find(key)
    return leaf[index]?.[0] === key ? leaf[index][1] : undefined
  }

  has(key: string): boolean {
    return this.get(key) !== undefined
  }

  *entries(): MapIterator<[string, Value]> {
    for (const leaf of this.#leaves) for (const [key, value] of leaf) yield [key, value]
  }

  *keys(): MapIterator<string> {
    for (const [key] of this) yield key
  }

  *values(): MapIterator<Value> {
    for (const [, value] of this) yield value
  }

  [Symbol.iterator](): MapIterator<[string, Value]> {
    return this.entries()
  }

  forEach(visit: (value: Value, key: string, map: ReadonlyMap<string, Value>) => void, self?: unknown): void {
    for (const [key, value] of this) visit.call(self, value, key, this)
  }
}
