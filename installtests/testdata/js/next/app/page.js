'use client'

import { open } from 'ferrylog'
import { useStore, useStream } from 'ferrylog/react'
import { useEffect, useState } from 'react'
import { job } from '../../job.js'

export default function Page() {
  const [result, setResult] = useState()
  const store = useStore('second')
  const cart = useStream(store.value, 'cart/1')
  useEffect(() => void job(open).then(setResult, (error) => setResult(String(error))), [])
  return (
    <>
      <p>{cart.status}</p>
      <output>{store.error?.message ?? (cart.value?.events.length === 2 && result)}</output>
    </>
  )
}
