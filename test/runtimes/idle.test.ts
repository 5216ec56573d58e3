import { setTimeout as sleep } from 'node:timers/promises'
import { redisStore } from 'stillwarm/redis'
import { expect, onTestFinished, test } from 'vitest'
import { startRedis, until } from '../support/redis.js'
import { watchCommands } from './commands.js'
import { goIdle } from './idle-client.js'

test('an idle instance with 41 caches sends Redis two commands in a minute', async () => {
  const server = await startRedis()
  onTestFinished(server.stop)
  const caches = await goIdle(redisStore(server.url))
  const take = await watchCommands(server)
  await sleep(60_000)
  const { sent, inner } = await take()
  console.info('inside those scripts:', inner)
  expect(sent).toEqual(['evalsha', 'evalsha'])
  await until('the local tier is back', async () => (await caches[1].read('a')).source === 'local')
})
