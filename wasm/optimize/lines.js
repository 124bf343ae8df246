// Go keeps a file and a line for every instruction, even with -s -w, and they are a tenth of the
// download. Without them a panic still names its functions, and prints "?:0" for their places.
// The layout is that of pcHeader and _func in Go's runtime, which changes only with the magic number.

const magic = Buffer.from([0xf1, 0xff, 0xff, 0xff, 0, 0, 1, 8])
const header = { functionCount: 8, tables: 56, functions: 64 }
const func = {
  stackTable: 16,
  fileTable: 20,
  lineTable: 24,
  dataTableCount: 28,
  unit: 32,
  startLine: 36,
  dataTables: 44,
}

/** A table is pairs of varints, and ends at a zero in the place of any pair but the first. */
function tableAt(tables, start) {
  let at = start
  do {
    for (let varints = 0; varints < 2; at++) if (tables[at] < 0x80) varints++
  } while (tables[at] > 0)
  return tables.subarray(start, at + 1)
}

/** Removes the files and lines from a Go program's initial memory, and moves nothing else that has an address. */
export function dropLineNumbers(memory) {
  const start = memory.indexOf(magic)
  if (start < 0) throw new Error("This Go version's symbol table is unknown: build with --lines.")
  const headerField = (offset) => memory.readUInt32LE(start + offset)
  const functions = memory.subarray(start + headerField(header.functions))
  const tables = memory.subarray(start + headerField(header.tables), start + headerField(header.functions))
  const oldTables = Buffer.from(tables)
  tables.fill(0)

  // Functions share tables, and offset 0 means none.
  const moved = new Map([[0, 0]])
  let end = 1
  const keepTable = (field) => {
    const offset = functions.readUInt32LE(field)
    if (!moved.has(offset)) {
      moved.set(offset, end)
      end += tableAt(oldTables, offset).copy(tables, end)
    }
    functions.writeUInt32LE(moved.get(offset), field)
  }
  for (let i = 0; i < headerField(header.functionCount); i++) {
    const at = functions.readUInt32LE(8 * i + 4)
    for (const field of [func.fileTable, func.lineTable, func.unit, func.startLine])
      functions.writeUInt32LE(0, at + field)
    keepTable(at + func.stackTable)
    for (let n = 0; n < functions.readUInt32LE(at + func.dataTableCount); n++) keepTable(at + func.dataTables + 4 * n)
  }
}
