// Charts the events that arrive, second by second, over the last minute.

import { byId } from './dom.js'

const seconds = 60
const counts = new Map()
const thisSecond = () => Math.floor(performance.now() / 1000)

export function tally(events) {
  counts.set(thisSecond(), (counts.get(thisSecond()) ?? 0) + events)
}

export function resetChart() {
  counts.clear()
  draw()
}

function draw() {
  const first = thisSecond() - seconds + 1
  for (const second of counts.keys()) if (second < first) counts.delete(second)
  const peak = Math.max(0, ...counts.values())
  const bars = [...counts]
    .filter(([, events]) => events > 0)
    .map(([second, events]) => {
      const height = Math.max((80 * events) / peak, 2)
      const bar = document.createElementNS('http://www.w3.org/2000/svg', 'rect')
      for (const [name, value] of Object.entries({ x: (second - first) * 10 + 1, y: 80 - height, width: 8, height })) {
        bar.setAttribute(name, value)
      }
      return bar
    })
  byId('chart').replaceChildren(...bars)
  byId('rate').textContent = (counts.get(thisSecond() - 1) ?? 0).toLocaleString('en')
  byId('peak').textContent = peak.toLocaleString('en')
}

setInterval(draw, 250)
