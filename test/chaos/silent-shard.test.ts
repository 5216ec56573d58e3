import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { hashSlotOf } from '../../src/store/redis/hash-slot.js'
import { startCluster, type TestCluster } from '../support/redis.js'
import { ids, Origin, open, SHORT_TIMEOUT, STORE_ERROR } from './support/instance.js'

let cluster: TestCluster
beforeAll(async () => {
  cluster = await startCluster()
})
afterAll(() => cluster.stop())

test('while the shard of the tally and the rosters is silent, only what needs the tally fails', async () => {
  const ranges = await cluster.nodes[0].command<[number, number, [string, number]][]>('cluster', 'slots')
  const portOf = (key) => {
    const slot = hashSlotOf(key)
    return Number(ranges.find(([from, to]) => Number(from) <= slot && slot <= Number(to))[2][1])
  }
  const prefix = ids(100, 'p').find(
    (it) => new Set(['tags', 'instances', 'builds'].map((name) => portOf(`${it}!${name}`))).size === 1,
  )
  const silent = cluster.nodes.find(({ port }) => port === portOf(`${prefix}!tags`))
  const [plainId, taggedId, loadedId] = ids(100).filter((id) =>
    [`${prefix}:item:${id}`, `${prefix}!tag:${id}`].every((key) => portOf(key) !== silent.port),
  )
  const origin = new Origin()
  const plain = open(cluster.url, origin, { ...SHORT_TIMEOUT, prefix })
  const tagged = open(cluster.url, origin, { ...SHORT_TIMEOUT, prefix, cache: { tags: ({ id }) => [id] } })
  await Promise.all([plain.hit(plainId), tagged.hit(taggedId)])
  silent.pause()
  onTestFinished(silent.resume)

  // A heartbeat that goes unanswered opens the circuit of its shard.
  await plain.client.ready()
  expect(plain.client.stats()).toMatchObject({ circuitOpen: true })
  for (const [{ items }, id] of [
    [plain, plainId],
    [tagged, taggedId],
  ]) {
    await items.set(id, { id, revision: 1 })
    await items.update(id, (it) => ({ ...it, revision: it.revision + 1 }))
    expect(await items.read(id)).toMatchObject({ value: { revision: 2 }, source: 'store' })
    await items.expire(id)
    await items.setMany([[id, { id, revision: 3 }]])
    expect(await items.invalidating([id], () => 'done')).toBe('done')
    await items.set(id, { id, revision: 4 })
    await items.delete(id)
    expect(await items.peek(id)).toBeUndefined()
  }
  expect(await plain.items.update(plainId, (it) => ({ ...it, revision: 5 }))).toMatchObject({ revision: 5 })

  await tagged.expectRead(loadedId, 'origin')
  await tagged.expectRead(loadedId, 'origin')
  await expect(tagged.items.update(loadedId, (it) => it)).rejects.toMatchObject(STORE_ERROR)
  await expect(tagged.client.invalidateTags([taggedId])).rejects.toMatchObject(STORE_ERROR)
})
