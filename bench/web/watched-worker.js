import './watch-memory.js'
import '/dist/worker.js'
