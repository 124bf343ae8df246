// The HTTP API beside this page. The token lasts as long as the tab.

const tokenKey = 'ferrylog.token'

export const hasToken = () => sessionStorage.getItem(tokenKey) !== null
export const keepToken = (token) => sessionStorage.setItem(tokenKey, token)
export const forgetToken = () => sessionStorage.removeItem(tokenKey)

const failure = (details) => Object.assign(new Error(), details)

/** Calls a route, leaving out the parameters that are empty, and throws the server's errors. */
export async function call(route, query = {}, init = {}) {
  const parameters = new URLSearchParams(Object.entries(query).filter(([, value]) => value))
  const headers = { Authorization: `Bearer ${sessionStorage.getItem(tokenKey)}` }
  const response = await fetch(`v1/${route}?${parameters}`, { ...init, headers, redirect: 'error' })
  if (!response.headers.has('Ferrylog-Protocol')) {
    throw failure({ code: 'unavailable', message: `something other than Ferrylog answered with ${response.status}` })
  }
  if (!response.ok) throw failure(await response.json())
  return response
}

/** Yields the text of each line that is not blank, as many at a time as have come. */
export async function* lines(route, query, signal) {
  const reader = (await call(route, query, { signal })).body.pipeThrough(new TextDecoderStream()).getReader()
  let partial = ''
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const whole = part.value.split('\n')
    whole[0] = partial + whole[0]
    partial = whole.pop()
    const error = whole.find((line) => line.startsWith('{"error":'))
    if (error) throw failure(JSON.parse(error).error)
    yield whole.filter(Boolean)
  }
}

/** Returns the lines of a read, or throws if it broke off. */
export async function list(route, query, signal) {
  const all = []
  for await (const some of lines(route, { ...query, end: true }, signal)) all.push(...some)
  if (all.pop() !== '{"end":true}') throw failure({ code: 'unavailable', message: 'the answer broke off' })
  return all
}
