import { createRoot } from 'react-dom/client'
import { until } from './support.js'

// sample: docs/projections.md#a-synced-list-in-react
createRoot(document.body.appendChild(document.createElement('main'))).render(<List url="/events" token="ann" />)
await until(() => document.querySelector('input'))
document.querySelector('input')!.value = 'Milk'
document.querySelector('form')!.requestSubmit()
await until(() => document.querySelector('p')?.textContent === 'Milk Done')
document.querySelector('button')!.click()
await until(() => !document.querySelector('p'))
