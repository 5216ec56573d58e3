import { Redis } from 'ioredis'
import { expect, onTestFinished, test } from 'vitest'
import { endWhenSilent } from '../../src/store/redis/silence.js'
import { fakeClock } from '../../src/testing/fake-clock.js'
import { startRedis } from '../support/redis.js'

test('a connection is ended after ten seconds of owing a reply, and not for being idle or slow', async () => {
  const server = await startRedis()
  onTestFinished(server.stop)
  const clock = fakeClock()
  const client = endWhenSilent(new Redis(server.url, { retryStrategy: null }), clock).on('error', () => {})
  onTestFinished(() => client.disconnect())
  await client.ping()
  await clock.advance(60_000)

  for (const _ of ['slow', 'slow again']) {
    server.pause()
    const slow = client.ping()
    await clock.advance(10_000)
    server.resume()
    expect(await slow).toBe('PONG')
  }

  server.pause()
  const lost = client.ping().catch(String)
  await clock.advance(11_000)
  expect(await lost).toContain('Connection is closed')
})
