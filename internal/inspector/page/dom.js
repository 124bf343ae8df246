export const byId = (id) => document.getElementById(id)

/** Makes an element. Strings among the children become text, never markup. */
export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className })
  made.append(...children)
  return made
}

export function button(onClick, ...children) {
  return Object.assign(element('button', '', ...children), { type: 'button', onclick: guarded(onClick) })
}

export const describe = (error) => (typeof error.code === 'string' ? `${error.code}: ${error.message}` : error.message)

export function showProblem(error) {
  if (error?.name === 'AbortError') return
  byId('problem').hidden = !error
  byId('problem').textContent = error ? describe(error) : ''
  if (error?.code === 'unauthenticated') dispatchEvent(new Event('tokenrefused'))
}

/** Wraps what the user sets off, so that its failure is shown. */
export const guarded = (action) => async (event) => {
  if (event?.type === 'submit') event.preventDefault()
  showProblem()
  try {
    await action()
  } catch (error) {
    showProblem(error)
  }
}

export const count = (number, noun) => `${number.toLocaleString('en')} ${noun}${number === 1 ? '' : 's'}`
