// The package's worker, which freezes in the middle of a write and tells the test, so that it can
// be killed there. The write is the `nth` that adds a page to $all, and the moment is `at`: "put" for
// just after that page, and "commit" for just after the order to commit.

import '../../dist/worker.js'

const settings = new URL(import.meta.url).searchParams
const packing = new Set()

function freezeIfDue(moment, transaction) {
  if (moment !== settings.get('at') || !packing.has(transaction) || packing.size < Number(settings.get('nth'))) return
  const request = new XMLHttpRequest()
  request.open('POST', '/tripped', false)
  request.send()
  for (;;);
}

const { put } = IDBObjectStore.prototype
IDBObjectStore.prototype.put = function (...args) {
  const request = put.apply(this, args)
  if (this.name === 'events_global') packing.add(this.transaction)
  freezeIfDue('put', this.transaction)
  return request
}

const { commit } = IDBTransaction.prototype
IDBTransaction.prototype.commit = function () {
  commit.call(this)
  freezeIfDue('commit', this)
}
