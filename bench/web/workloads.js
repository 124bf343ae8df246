// What site.go publishes.

export const fetchJson = async (workload, what) => (await fetch(`/workloads/${workload}/${what}`)).json()
export const fetchChunk = async (workload) => (await fetch(`/workloads/${workload}/chunk`)).arrayBuffer()
