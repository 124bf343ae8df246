/**
 * A card that changes column is a new element, so the browser drops its focus. This ref callback
 * gives it to the control with the same `data-focus`, or to the board if there is none.
 */
export function keepFocus(root: HTMLElement) {
  let focused: HTMLElement | undefined
  const listening = new AbortController()
  const track = () => {
    if (root.contains(document.activeElement)) focused = document.activeElement as HTMLElement
    else if (focused?.isConnected) focused = undefined
  }
  root.addEventListener('focusin', track, { signal: listening.signal })
  // Removing an element blurs it while it is still in the page.
  root.addEventListener('focusout', () => queueMicrotask(track), { signal: listening.signal })

  const observer = new MutationObserver(() => {
    if (!focused || focused.isConnected || document.activeElement !== document.body) return
    const same = root.querySelector<HTMLElement>(`[data-focus="${CSS.escape(focused.dataset.focus ?? '')}"]`)
    const target = same ?? root.querySelector<HTMLElement>('.board')
    target?.focus()
  })
  observer.observe(root, { childList: true, subtree: true })
  return () => {
    listening.abort()
    observer.disconnect()
  }
}
