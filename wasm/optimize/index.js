import { editSections } from './binary.js'
import { joinData } from './data.js'
import { straightenFlow } from './flow.js'
import { dropLineNumbers } from './lines.js'

const [codeSection, dataSection] = [10, 11]

/** Returns a smaller and faster module that does the same as one from Go's linker. */
export function optimize(wasm, { withLines }) {
  return editSections(wasm, {
    [codeSection]: straightenFlow,
    [dataSection]: (section) => joinData(section, withLines ? undefined : dropLineNumbers),
  })
}
