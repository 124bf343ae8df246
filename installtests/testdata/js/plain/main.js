import { open } from './ferrylog/index.js'
import { showJob } from '../job.js'

showJob(open)
