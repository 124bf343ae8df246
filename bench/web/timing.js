/** Gives the milliseconds that work takes, and its result. */
export async function timed(work) {
  globalThis.gc()
  const start = performance.now()
  const result = await work()
  return [performance.now() - start, result]
}

/** Gives the longest wait of a 4 ms timer during work. No task on the main thread was longer. */
export async function longestGap(work) {
  let longest = 0
  let last = performance.now()
  const tick = () => {
    const now = performance.now()
    longest = Math.max(longest, now - last)
    last = now
  }
  const timer = setInterval(tick, 4)
  await work().finally(() => clearInterval(timer))
  tick()
  return longest
}
