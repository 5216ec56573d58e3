import { once } from 'node:events'
import { Redis } from 'ioredis'
import { describe, expect, onTestFinished, test } from 'vitest'
import { redisStore } from '../../src/store/redis/index.js'
import { open, SHORT_TIMEOUT, STORE_ERROR, setUp } from './support/instance.js'
import { startProxy } from './support/proxy.js'

const FIRST_REVISION = '"revision":1'

/** `flaky` is behind the proxy, on an ioredis that by default sends again whatever got no reply. */
async function setUpLine(options = {}) {
  const { redis, origin } = await setUp()
  const proxy = await startProxy(redis.port)
  const ioredis = new Redis(proxy.url).on('error', () => {})
  onTestFinished(() => ioredis.disconnect())
  await once(ioredis, 'ready')
  const [flaky, steady] = [open(redisStore(ioredis), origin, options), open(redis.url, origin)]
  // Loads the script, so that each command below is sent once unless it is replayed.
  await flaky.hit('other')
  return { origin, proxy, ioredis, flaky, steady }
}

describe.each(['command', 'reply'])('a line that is cut and loses a %s', (lost) => {
  test('replays a set, which does not overwrite newer data', async () => {
    const { origin, proxy, flaky, steady } = await setUpLine()
    const cut = proxy.cutAt(FIRST_REVISION, lost)
    const older = flaky.items.set('a', origin.change('a'))
    await cut
    await steady.items.set('a', origin.change('a'))

    proxy.mend()
    await older
    expect(proxy.timesSent(FIRST_REVISION)).toBe(2)
    await steady.expectRead('a', 'store')
    await flaky.expectRead('a', 'store')
  })

  test("replays a load's commit, which does not undo a delete", async () => {
    const { origin, proxy, flaky, steady } = await setUpLine()
    origin.change('a')
    const cut = proxy.cutAt(FIRST_REVISION, lost)
    const older = flaky.items.get('a')
    await cut
    origin.change('a')
    await steady.items.delete('a')

    proxy.mend()
    expect(await older).toMatchObject({ revision: 1 })
    await flaky.client.idle()
    expect(proxy.timesSent(FIRST_REVISION)).toBe(2)
    await steady.expectRead('a', 'origin')
  })

  test('replays a set that has already rejected, which can only delete', async () => {
    const { origin, proxy, ioredis, flaky, steady } = await setUpLine(SHORT_TIMEOUT)
    proxy.cutAt('sw:item:a', lost)
    await expect(flaky.items.set('a', origin.change('a'))).rejects.toMatchObject(STORE_ERROR)
    await steady.items.set('a', origin.change('a'))

    proxy.mend()
    await ioredis.ping()
    expect(proxy.timesSent('sw:item:a')).toBeGreaterThanOrEqual(2)
    expect(await steady.items.get('a')).toEqual(origin.current('a'))
    expect(await flaky.items.get('a')).toEqual(origin.current('a'))
    expect(proxy.timesSent(FIRST_REVISION)).toBe(0)
  })
})
