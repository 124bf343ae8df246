import { StrictMode } from 'react'
import { createRoot } from 'react-dom/client'
import { Bulk } from './Bulk'
import { Device } from './Device'

createRoot(document.body).render(
  <StrictMode>
    <header className="masthead">
      <img src="logo.svg" alt="" width="44" height="44" />
      <div>
        <h1>Ferrylog</h1>
        <p>One board on two devices, each with its own event store in this browser.</p>
      </div>
      <aside aria-labelledby="hint">
        <h2 id="hint">Try a conflict</h2>
        <ol>
          <li>Switch one device offline</li>
          <li>Change the same card on both</li>
          <li>Switch it back</li>
        </ol>
      </aside>
    </header>
    <main>
      <Device name="Laptop" user="laptop" />
      <Device name="Phone" user="phone" />
      <Bulk />
    </main>
  </StrictMode>,
)
