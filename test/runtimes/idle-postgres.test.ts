import { setTimeout as sleep } from 'node:timers/promises'
import { postgresStore } from 'stillwarm/postgres'
import { expect, onTestFinished, test } from 'vitest'
import { startServer } from '../postgres/support/server.js'
import { until } from '../support/redis.js'
import { goIdle } from './idle-client.js'

test('an idle instance with 41 caches sends Postgres two statements in a minute', async () => {
  const server = await startServer({ log_statement: 'all' })
  onTestFinished(server.stop)
  const caches = await goIdle(postgresStore(server.url))
  const from = server.postgres.log.length
  await sleep(60_000)
  expect(server.postgres.log.slice(from).match(/LOG: +(statement|execute)/g)).toHaveLength(2)
  await until('the local tier is back', async () => (await caches[1].read('a')).source === 'local')
})
