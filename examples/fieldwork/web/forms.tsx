import { useState } from 'react'

/** Runs what the user asked for, and keeps the message if it fails. */
export function useAttempt() {
  const [failure, setFailure] = useState('')
  const attempt = (action: () => Promise<unknown>) =>
    action().then(
      () => setFailure(''),
      (error: Error) => setFailure(error.message),
    )
  return [failure, attempt] as const
}

export function SignIn({ action }: { action: (form: FormData) => Promise<void> }) {
  return (
    <form action={action}>
      <input name="code" type="password" aria-label="Access code" placeholder="Access code" required />
      <button type="submit">Sign in</button>
    </form>
  )
}
