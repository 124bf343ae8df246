import { useState } from 'react'

interface Result {
  text: string
  failed: boolean
}

/** Runs what the user asked for, and shows the sentence that it returns, or its error. */
export type Act = (action: () => Promise<unknown>) => Promise<void>

export function useAction(hint = ''): [Result, Act] {
  const [result, setResult] = useState<Result>({ text: hint, failed: false })
  const act: Act = async (action) => {
    try {
      const text = await action()
      setResult({ text: typeof text === 'string' ? text : hint, failed: false })
    } catch (error) {
      setResult({ text: `That failed: ${(error as Error).message}`, failed: true })
    }
  }
  return [result, act]
}

export function Outcome({ text, failed }: Result) {
  return (
    <p role="status" className="outcome" data-failed={failed}>
      {text}
    </p>
  )
}
