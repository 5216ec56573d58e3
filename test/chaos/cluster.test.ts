import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { startCluster, type TestCluster, until } from '../support/redis.js'
import { clusterClients } from '../support/redis-clients.js'
import { connectTo, ids, Origin, open, SHORT_TIMEOUT, STORE_ERROR } from './support/instance.js'
import { startTraffic } from './support/traffic.js'

const ODD_KEYS = ['', '{', '}', '{}', '{}{a}', '{a}', '{a}b', 'b{a}', '}{', '{{a}}', '*', ' \r\n', 'é😀']

let cluster: TestCluster
beforeAll(async () => {
  cluster = await startCluster()
})
afterAll(() => cluster.stop())

const slotOf = (key) => cluster.nodes[0].command<number>('cluster', 'keyslot', key)
const anIdOn = async (node, prefix) => (await node.command('keys', `${prefix}:item:*`))[0].split(':')[2]

describe.each(Object.entries(clusterClients))('through %s', (client, connect) => {
  // A prefix with a hash tag puts every key in one slot.
  test.each(['app:', '{app}:'])(
    'every operation takes odd keys, under the key prefix %s',
    async (keyPrefix) => {
      const origin = new Origin()
      const prefix = `${client} ${keyPrefix.length}`
      const store = await connectTo(cluster, connect, keyPrefix)
      const cache = { tags: ({ id }) => ['all', id] }
      const { items, labelled, errors, client: instance } = open(store, origin, { prefix, cache })
      const keys = [...ODD_KEYS, ...ids(20)]
      const changeAll = () => keys.map((id) => [id, origin.change(id)])
      async function expectAll(loads) {
        origin.loads = 0
        for (const _ of ['first', 'again']) {
          expect(await items.getMany(keys)).toEqual(keys.map((id) => origin.current(id)))
        }
        expect(origin.loads).toBe(loads)
      }

      await expectAll(keys.length)
      const hydrated = await labelled.getMany(keys, { need: ['label'] })
      expect(hydrated.map(({ label }) => label)).toEqual(keys.map((id) => `label ${id}`))
      await items.setMany(changeAll())
      await expectAll(0)
      for (const invalidate of [
        () => items.deleteMany(keys),
        () => instance.invalidateTags(['all']),
        () => instance.invalidateTags(keys),
        () => items.clear(),
      ]) {
        changeAll()
        await invalidate()
        await expectAll(keys.length)
      }
      expect(errors).toEqual([])
    },
  )
})

test('slots move under traffic from every client, and nothing fails or goes stale', async () => {
  const origin = new Origin()
  const instances = []
  for (const connect of Object.values(clusterClients)) {
    instances.push(open(await connectTo(cluster, connect), origin, { prefix: 'moving' }))
  }
  // Keys that share a slot travel in one command, which Redis refuses while they are on two nodes.
  const keys = [...ids(6, '{a}'), ...ids(6, '{b}'), ...ids(6)]
  const traffic = startTraffic(instances, origin, keys)
  await traffic.flow()
  for (const key of ['{a}', '{b}', 'moving!budget:item.label']) {
    await cluster.moveSlot(await slotOf(key), () => traffic.flow(1))
    await traffic.flow(1)
  }

  const { hits, ...faults } = await traffic.stop()
  expect(faults).toEqual({ stale: [], failedReads: [], failedWrites: [] })
  expect(hits).toBeGreaterThan(0)
  expect(instances.flatMap(({ errors }) => errors)).toEqual([])
})

test("a silent primary holds its own keys' reads for one timeout, and no others", async () => {
  const origin = new Origin()
  const { client, items, expectRead, hit } = open(cluster.url, origin, { ...SHORT_TIMEOUT, prefix: 'silent' })
  for (const id of ids(20)) await hit(id)
  const [silent, alive] = cluster.nodes
  const [held, kept] = [await anIdOn(silent, 'silent'), await anIdOn(alive, 'silent')]

  silent.pause()
  onTestFinished(silent.resume)
  const reads = [held, kept].map((id) => items.read(id))
  expect(await Promise.race(reads)).toMatchObject({ value: { id: kept }, source: 'store' })
  expect(await reads[0]).toMatchObject({ value: { id: held }, source: 'origin' })
  expect(client.stats()).toMatchObject({ circuitOpen: true })
  const errors = client.stats().storeErrors
  for (const _ of ids(5)) await expectRead(held, 'origin')
  await expectRead(kept, 'store')
  // Each wait would have counted as an error. One heartbeat may have timed out meanwhile.
  expect(client.stats().storeErrors - errors).toBeLessThan(2)
  silent.resume()
  await hit(held)
  await expectRead(kept, 'store')
})

test.each(['URL', 'iovalkey', 'node-redis 5'])(
  'a silent primary spoils no batch of another, through %s',
  async (client) => {
    const prefix = `batches ${client}`
    const store = await connectTo(cluster, clusterClients[client])
    const { items, hit } = open(store, new Origin(), { ...SHORT_TIMEOUT, prefix })
    const keys = ids(20)
    for (const id of keys) await hit(id)
    const [silent] = cluster.nodes
    const held = await silent.command<string[]>('keys', `${prefix}:item:*`)
    expect(held.length).toBeGreaterThan(1)

    silent.pause()
    onTestFinished(silent.resume)
    const reads = await Promise.all(keys.map((id) => items.read(id)))
    silent.resume()
    expect(reads.map(({ source }) => source)).toEqual(
      keys.map((id) => (held.includes(`${prefix}:item:${id}`) ? 'origin' : 'store')),
    )
  },
)

test("a dead primary costs only its own keys' hits, and is used again after a restart", async () => {
  const origin = new Origin()
  const { items, expectRead, hit } = open(cluster.url, origin, { ...SHORT_TIMEOUT, prefix: 'dead' })
  for (const id of ids(20)) await hit(id)
  const [dead, alive] = cluster.nodes
  const [lost, kept] = [await anIdOn(dead, 'dead'), await anIdOn(alive, 'dead')]

  await dead.stop()
  origin.change(lost)
  await expectRead(lost, 'origin')
  await expect(items.delete(lost)).rejects.toMatchObject(STORE_ERROR)
  await hit(kept)

  await dead.restart()
  await until('it takes writes', () => items.set(lost, origin.change(lost)).then(() => true))
  await hit(lost)
  await expectRead(lost, 'store')
})
