import { makeWorker } from '@livestore/adapter-web/shared-worker'

export { makeWorker }
