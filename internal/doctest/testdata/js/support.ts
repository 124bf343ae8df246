export function equal(got: unknown, want: unknown) {
  if (JSON.stringify(got) !== JSON.stringify(want)) throw new Error(`got ${JSON.stringify(got)}, want ${JSON.stringify(want)}`)
}

export async function until(condition: () => unknown) {
  while (!(await condition())) await new Promise((resolve) => setTimeout(resolve, 10))
}

/** The first argument of each console.log. */
export const logged: unknown[] = []
console.log = (first) => logged.push(first)

/** The test's server takes a token for the name of its user. */
export const getToken = async () => 'ann'
