import { requestPersistence } from 'ferrylog'
import { StrictMode, useState } from 'react'
import { createRoot } from 'react-dom/client'
import { SignIn, useAttempt } from './forms.js'
import { knownPeople, type Person, signIn } from './people.js'
import { Work } from './Work.js'

function Tablet() {
  const [person, setPerson] = useState<Person>()
  const [failure, attempt] = useAttempt()
  if (person) return <Work key={person.name} person={person} setPerson={setPerson} />
  return (
    <>
      <h1>Who is working?</h1>
      {knownPeople().map((known) => (
        <button key={known.name} type="button" onClick={() => setPerson(known)}>
          {known.name}
        </button>
      ))}
      <SignIn action={(form) => attempt(async () => setPerson(await signIn(form)))} />
      <p role="alert">{failure}</p>
    </>
  )
}

// The first lets the page start with no network, and the second asks the browser not to evict unsent work.
void navigator.serviceWorker?.register('offline.js')
void requestPersistence()

createRoot(document.body.appendChild(document.createElement('main'))).render(
  <StrictMode>
    <Tablet />
  </StrictMode>,
)
