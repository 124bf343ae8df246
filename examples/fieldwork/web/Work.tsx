import { useConflicts, useProjectionByStream, useStore, useSyncStatus } from 'ferrylog/react'
import { useMemo } from 'react'
import { SignIn, useAttempt } from './forms.js'
import { job, jobHandler } from './jobs.js'
import { forget, type Person, signIn } from './people.js'

export function Work({ person, setPerson }: { person: Person; setPerson: (person?: Person) => void }) {
  // The tablet has one cookie and a store for each person. `user` keeps this store's work from going
  // out under the cookie of whoever signed in last.
  const opened = useStore(`fieldwork-${person.name}`, { sync: { url: '/events', user: person.name } })
  const store = opened.value
  const path = `jobs/${person.team}`
  const { value: jobs, error } = useProjectionByStream(store, job, { path })
  const status = useSyncStatus(store).value
  const conflicts = useConflicts(store).value
  const commands = useMemo(() => store && jobHandler(store), [store])
  const [failure, attempt] = useAttempt()
  if (!store || !commands || !jobs || !status) return <p>{(opened.error ?? error)?.message ?? 'Loading…'}</p>

  const open = (title: string) =>
    commands.handle(`${path}/${crypto.randomUUID()}`, { do: 'open', title }, { note: `Open “${title}”` })
  const claim = (stream: string, title: string) =>
    commands.handle(stream, { do: 'claim' }, { note: `Claim “${title}”` })
  const signInAgain = async (form: FormData) => {
    setPerson(await signIn(form))
    await store.sync.resume()
  }
  const leave = async () => {
    await store.destroy() // Refuses while work is unsent.
    await forget(person, status.state === 'live').finally(setPerson)
  }
  const button = (label: string, action: () => Promise<unknown>) => (
    <button type="button" onClick={() => attempt(action)}>
      {label}
    </button>
  )

  return (
    <>
      <h1>Jobs for {person.name}</h1>
      <p role="status">
        {status.state}, {status.pending} unsent
      </p>
      {(status.state === 'needsToken' || status.state === 'wrongUser') && (
        <SignIn action={(form) => attempt(() => signInAgain(form))} />
      )}
      <p role="alert">{failure}</p>
      {conflicts?.map((conflict) => (
        <p key={conflict.id}>
          Not accepted: {`${conflict.note ?? conflict.reason.message}`}{' '}
          {!conflict.readOnly && button('Try again', () => commands.redecide(conflict))}
          {button('Discard', () => store.sync.discard(conflict.id))}
        </p>
      ))}
      <ul>
        {[...jobs].map(([stream, { title, claimed, claimedBy, pending }]) => (
          <li key={stream}>
            {title}: {claimed ? (claimedBy ?? person.name) : button('Claim', () => claim(stream, title))}
            {pending && ' (unsent)'}
          </li>
        ))}
      </ul>
      <form action={(form) => attempt(() => open(`${form.get('title')}`))}>
        <input name="title" aria-label="New job" placeholder="New job" required />
        <button type="submit">Add</button>
      </form>
      {button('Hand over', async () => setPerson())}
      {button('Remove me from this tablet', leave)}
    </>
  )
}
