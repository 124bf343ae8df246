import { open } from 'ferrylog'
import { showJob } from '../../job.js'

showJob(open)
