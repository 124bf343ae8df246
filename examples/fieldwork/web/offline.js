// A service worker that keeps the app's files. Ferrylog keeps only the events.

// The build sets VERSION, so that the page, the worker and the wasm are always replaced together.
const cacheName = `fieldwork-${VERSION}`
const files = ['./', 'main.js', 'worker.js', 'ferrylog.wasm']

async function keepFiles() {
  const cache = await caches.open(cacheName)
  await cache.addAll(files.map((file) => new Request(file, { cache: 'no-cache' })))
}

async function takeOver() {
  for (const name of await caches.keys()) if (name !== cacheName) await caches.delete(name)
  await clients.claim()
}

addEventListener('install', (event) => event.waitUntil(keepFiles()))
addEventListener('activate', (event) => event.waitUntil(takeOver()))
addEventListener('fetch', (event) => {
  if (event.request.method !== 'GET') return
  event.respondWith(caches.match(event.request, { cacheName }).then((kept) => kept ?? fetch(event.request)))
})
