/** Appends to one store, carries its events to another in a chunk, and reads them there. */
export async function job(open, options) {
  const [first, second] = [await open('first', options), await open('second', options)]
  const { head } = await first.append('cart/1', [{ type: 'Added', data: { sku: 'a' } }], { expected: 0 })
  await first.append('cart/1', [{ type: 'Paid' }], { expected: head })
  await second.importChunk(first.exportAll())
  const events = await second.readAll().toArray()
  await Promise.all([first.close(), second.close()])
  return events.map((event) => `${event.stream} ${event.version} ${event.type}`).join(', ')
}

export async function showJob(open) {
  document.querySelector('output').textContent = await job(open).catch(String)
}
