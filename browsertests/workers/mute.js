// The package's worker, whose broadcasts all get lost.

import '../../dist/worker.js'

BroadcastChannel.prototype.postMessage = () => {}
