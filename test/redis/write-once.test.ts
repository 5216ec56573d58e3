import { once } from 'node:events'
import { Cluster, Redis } from 'ioredis'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { systemClock } from '../../src/base/clock.js'
import { StoreLink } from '../../src/store/link.js'
import { hashSlotOf } from '../../src/store/redis/hash-slot.js'
import { redisStore } from '../../src/store/redis/index.js'
import type { Store, Write } from '../../src/store/store.js'
import { connectTo, ids, setUp } from '../chaos/support/instance.js'
import { startProxy } from '../chaos/support/proxy.js'
import { startCluster, type TestCluster, until } from '../support/redis.js'
import { clusterClients } from '../support/redis-clients.js'

const START = 'sw!receipt:'
const UNKNOWN = /outcome of a write is unknown/
const stamped = (name: string) => Buffer.from(name.padEnd(20, '.'))
const put = (key: string, name: string, over?: string): Write => ({
  key,
  when: over ? { startsWith: stamped(over) } : 'always',
  action: 'put',
  bytes: stamped(name),
  ttl: 3_600_000,
})

function linkTo(store: Store) {
  onTestFinished(store.retain())
  const options = { clock: systemClock, timeout: 20_000, probeKey: 'probe', onError() {}, onCircuit() {} }
  return new StoreLink(store, options)
}

test('a guarded put into an empty key is refused when it is sent again after a delete', async () => {
  const { redis } = await setUp()
  const store = redisStore(redis.url)
  const sent: (readonly Write[])[] = []
  const link = linkTo({ ...store, write: (writes) => store.write(sent[sent.push(writes) - 1]) })
  // Until its probe has ended, a store sends a write and its receipt as two commands.
  const refused = [put('x', 'new', 'other'), put('y', 'new', 'other')]
  await until('the probe has ended', async () => !(await store.write(refused))[0].wasSentAlone)
  expect((await link.writeGuarded({ ...put('a', 'mine'), when: 'absent' }, START, '1')).applied).toBe(true)
  await redis.command('del', 'a')
  expect((await store.write(sent[0]))[1]).toEqual({ applied: false, current: null })
  expect(await redis.command('exists', 'a')).toBe(0)
})

describe('a put that ioredis resends after a cut', () => {
  async function cutOff(lose: 'command' | 'reply') {
    const { redis } = await setUp()
    const proxy = await startProxy(redis.port)
    const ioredis = new Redis(proxy.url).on('error', () => {})
    onTestFinished(() => ioredis.disconnect())
    await once(ioredis, 'ready')
    const [flaky, steady] = [linkTo(redisStore(ioredis)), linkTo(redisStore(redis.url))]
    // Until its probe has ended, a store sends a write and its receipt as two commands.
    await Promise.all([flaky.write(put('a', 'old')), flaky.write(put('b', 'old'))])
    await until('the probe has ended', async () => proxy.timesSent('unpack(KEYS)') > 0 && ioredis.ping())
    const cut = proxy.cutAt('mine', lose)
    const outcome = flaky.writeOnce(put('a', 'mine', 'old'), START, '1')
    await cut
    return { proxy, steady, outcome }
  }

  test('counts as applied if its first run is still there', async () => {
    const { proxy, outcome } = await cutOff('reply')
    proxy.mend()
    expect(await outcome).toEqual({ applied: true, current: null })
    expect(proxy.timesSent('mine')).toBe(2)
  })

  test('rejects if its first run was overwritten', async () => {
    const { proxy, steady, outcome } = await cutOff('reply')
    expect(await steady.write(put('a', 'theirs', 'mine'))).toMatchObject({ applied: true })
    proxy.mend()
    await expect(outcome).rejects.toThrow(UNKNOWN)
  })

  test('is plainly refused if it never ran before it lost', async () => {
    const { proxy, steady, outcome } = await cutOff('command')
    await steady.write(put('a', 'theirs', 'old'))
    proxy.mend()
    expect(await outcome).toEqual({ applied: false, current: stamped('theirs') })
  })
})

describe('on a cluster', () => {
  let cluster: TestCluster
  beforeAll(async () => {
    cluster = await startCluster()
  })
  afterAll(() => cluster.stop())

  test.each(Object.keys(clusterClients))("a receipt shares its write's hash slot (%s)", async (client) => {
    for (const keyPrefix of ['app:', '{app}:']) {
      const link = linkTo(await connectTo(cluster, clusterClients[client], keyPrefix))
      for (const id of [...ids(20), '{a}', '{', '{}{a}', 'é😀']) {
        const key = `${client}${keyPrefix.length}:${id}`
        await link.write(put(key, 'old'))
        expect(await link.writeOnce(put(key, 'mine', 'old'), START, `${key}1`)).toMatchObject({
          applied: true,
        })
        const lose = () => link.writeOnce(put(key, 'late', 'old'), START, `${key}2`)
        expect(await lose()).toEqual({ applied: false, current: stamped('mine') })
        // The same command again is what a resend looks like to the server.
        await expect(lose()).rejects.toThrow(UNKNOWN)
      }
    }
  })

  test('while a hash slot moves, a put applies, and only a client that never resends trusts a refusal', async () => {
    const seeds = [{ host: '127.0.0.1', port: cluster.nodes[0].port }]
    const ioredis = new Cluster(seeds, { retryDelayOnTryAgain: 1 }).on('error', () => {})
    onTestFinished(() => ioredis.disconnect())
    await once(ioredis, 'ready')
    const [own, users] = [linkTo(redisStore(cluster.url)), linkTo(redisStore(ioredis))]
    const keys = ids(3, '{moving}')
    for (const key of keys) await own.write(put(key, 'old'))

    await cluster.moveSlot(hashSlotOf('moving'), async () => {
      for (const key of keys) {
        expect(await users.writeOnce(put(key, 'mine', 'old'), START, `${key}1`)).toMatchObject({
          applied: true,
        })
        expect(await own.writeOnce(put(key, 'late', 'old'), START, `${key}2`)).toMatchObject({
          applied: false,
        })
        await expect(users.writeOnce(put(key, 'late', 'old'), START, `${key}3`)).rejects.toThrow(UNKNOWN)
      }
    })
    expect(await own.readAll(keys)).toEqual(keys.map(() => stamped('mine')))
  })
})
