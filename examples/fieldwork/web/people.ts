// The people who have signed in on this tablet. They can take turns on it with no network.

export interface Person {
  name: string
  team: string
}

export const knownPeople = (): Person[] => JSON.parse(localStorage.getItem('people') ?? '[]')

const others = (person: Person) => knownPeople().filter(({ name }) => name !== person.name)

export async function signIn(form: FormData): Promise<Person> {
  const response = await fetch('/session', {
    method: 'POST',
    body: new URLSearchParams({ code: `${form.get('code')}` }),
  })
  if (!response.ok) throw new Error(await response.text())
  const person: Person = await response.json()
  localStorage.setItem('people', JSON.stringify([...others(person), person]))
  return person
}

/** Ends the session, if the cookie is this person's, and takes them off the tablet's list. */
export async function forget(person: Person, ownsCookie: boolean) {
  localStorage.setItem('people', JSON.stringify(others(person)))
  if (ownsCookie) await fetch('/session', { method: 'DELETE' })
}
