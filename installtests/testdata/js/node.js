import { open } from 'ferrylog'
import { job } from './job.js'

console.log(await job(open, { storage: 'memory' }))
