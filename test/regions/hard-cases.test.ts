import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { sleep } from '../../src/base/clock.js'
import { contract, type Store } from '../../src/index.js'
import { threeRegions, user } from './world.js'

type World = ReturnType<typeof threeRegions>

/** Lets a region's store fail over. Call it before any instance joins. */
function withFailovers({ stores, keysIn }: World, region: string) {
  const watchers: (() => void)[] = []
  const store = stores[region]
  const watch: Store['watch'] = (onChange) => {
    watchers.push(onChange)
    return () => {}
  }
  stores[region] = { ...store, watch }
  return {
    reconnect() {
      for (const onChange of watchers) onChange()
    },
    /** Gives a function that puts back what the keys under `start` hold now. */
    async replicate(start: string) {
      const keys = await keysIn(region, start)
      const held = await store.read(keys)
      return () =>
        store.write(
          keys.map((key, at) => ({ key, when: 'always', action: 'put', bytes: held[at], ttl: 86_400_000 })),
        )
    },
  }
}

describe('a failover', () => {
  const WRITES = {
    delete: ({ cache }) => cache.delete('a'),
    invalidateTags: ({ client }) => client.invalidateTags(['tag of a']),
    clear: ({ cache }) => cache.clear(),
  }

  /** `us` has applied a write of `eu`, and then lost that, but not its record of progress. */
  async function afterLostRemoval(write: (typeof WRITES)['delete']) {
    const world = threeRegions()
    const { join, clock, db, settle } = world
    const { reconnect, replicate } = withFailovers(world, 'us')
    const [eu, us] = [join('eu'), join('us')]
    await settle()
    await settle()
    await settle()
    for (const key of ['a', 'other']) await us.rowOf(key)
    const rollBacks = [await replicate('sw:'), await replicate('sw!tag:')]
    db.row = 2
    await clock.run(write(eu))
    await clock.advance(20_000)
    for (const rollBack of rollBacks) await rollBack()
    expect(await us.rowOf('a')).toBe(1)
    return { ...world, us, reconnect }
  }

  test.for(Object.entries(WRITES))("that undoes another region's %s is repaired", async ([name, write]) => {
    const { clock, us, reconnect } = await afterLostRemoval(write)
    reconnect()
    await clock.advance(2000)
    expect([await us.rowOf('a'), await us.rowOf('other')]).toEqual([2, name === 'clear' ? 2 : 1])
  })

  test('is repaired by the next instance, if the log was out of reach', async () => {
    const { clock, us, reconnect, cutOff, mend, join } = await afterLostRemoval(WRITES.delete)
    cutOff('us')
    reconnect()
    await clock.advance(100)
    mend('us')
    us.kill()
    const next = join('us')
    await clock.advance(2000)
    expect(await next.rowOf('a')).toBe(2)
  })

  test('repeats a removal for a minute, however often it is reported', async () => {
    const { clock, db, us, reconnect } = await afterLostRemoval(WRITES.delete)
    const loadsOver = async (reconnections: number) => {
      db.loads = 0
      for (let done = 0; done < reconnections; done++) {
        reconnect()
        await clock.advance(10_000)
        await us.rowOf('a')
      }
      return db.loads
    }
    expect(await loadsOver(6)).toBeGreaterThan(3)
    expect(await loadsOver(3)).toBe(0)
  })

  test("is repaired in the writer's region while that is behind", async () => {
    const world = threeRegions()
    const { join, clock, db, settle, cutOff, mend } = world
    const { reconnect, replicate } = withFailovers(world, 'us')
    const us = join('us')
    await settle()
    await us.rowOf('a')
    const rollBack = await replicate('sw:')
    cutOff('us')
    await settle()
    db.row = 2
    await clock.run(us.cache.delete('a'))
    await rollBack()
    reconnect()
    await clock.advance(1000)
    mend('us')
    await clock.advance(5000)
    expect(await us.rowOf('a')).toBe(2)
  })

  test('after a long outage, is still made up for by the writer, with no timer that holds its process', async () => {
    const world = threeRegions()
    const { join, clock, db, stores, settle, cutOff, mend } = world
    const { reconnect, replicate } = withFailovers(world, 'eu')
    let isDown = false
    const { read, write } = stores.eu
    const down = () => Promise.reject(new Error('down'))
    stores.eu = {
      ...stores.eu,
      read: (keys) => (isDown ? down() : read(keys)),
      write: (writes) => (isDown ? down() : write(writes)),
    }
    const [eu, us] = [join('eu'), join('us')]
    await settle()
    await us.rowOf('a')
    const rollBack = await replicate('sw!regions:log:')
    cutOff('us')
    db.row = 2
    await clock.run(eu.cache.delete('a'))
    await rollBack()
    isDown = true
    mend('us')
    await clock.advance(120_000)
    reconnect()
    await clock.advance(4500)
    const timers: number[] = []
    for (let look = 0; look < 20; look++) timers.push(await clock.advance(97).then(() => clock.strongTimers))
    expect(Math.min(...timers)).toBe(0)
    isDown = false
    await clock.advance(20_000)
    expect(await us.rowOf('a')).toBe(2)
  })
})

test('a cache with no loader has its entries back after a partition, unless they were invalidated', async () => {
  const { join, clock, settle, cutOff, mend } = threeRegions()
  const [eu, us] = ['eu', 'us'].map((region) => join(region, {}, { load: undefined }).cache)
  await settle()
  for (const key of ['kept', 'deleted']) await clock.run(us.set(key, { row: 1 }))
  cutOff('us')
  await clock.run(eu.delete('deleted'))
  await settle()
  expect(await clock.run(us.getMany(['kept', 'deleted']))).toEqual([undefined, undefined])
  mend('us')
  await clock.advance(5000)
  expect(await clock.run(us.getMany(['kept', 'deleted']))).toEqual([{ row: 1 }, undefined])
})

test('a load that is longer than maxLag is shared and stored while the other regions are heard', async () => {
  const { join, clock, db, settle } = threeRegions({ maxLag: '2s' })
  const us = join('us', {}, { tags: undefined })
  await settle()
  db.loadTime = 5000
  us.cache.get('a')
  await clock.advance(3000)
  expect([await us.rowOf('a'), await us.rowOf('a'), db.loads]).toEqual([1, 1, 1])
})

test('a read does not share a load that is older than maxLag while they are not', async () => {
  const { join, clock, db, settle, cutOff } = threeRegions({ maxLag: '2s' })
  const [eu, us] = [join('eu'), join('us', {}, { tags: undefined })]
  await settle()
  cutOff('us')
  db.loadTime = 5000
  const early = us.cache.get('a')
  await clock.advance(100)
  db.row = 2
  await clock.run(eu.cache.delete('a'))
  await clock.advance(2100)
  expect([await us.rowOf('a'), await early]).toEqual([2, { row: 1 }])
})

describe('a slow commit', () => {
  /** A tagged value is committed only after its tally has answered. */
  function slowTallies({ stores, clock }: World, ms: number): void {
    const { tally } = stores.us
    stores.us = {
      ...stores.us,
      tally: (key, request) =>
        request.ask.length > 0 ? sleep(clock, ms).then(() => tally(key, request)) : tally(key, request),
    }
  }

  test('does not lengthen the bound', async () => {
    const world = threeRegions({ maxLag: '4s' })
    const { join, clock, db, settle, cutOff } = world
    slowTallies(world, 1500)
    const [eu, us] = [join('eu'), join('us', { storeTimeout: '2s' })]
    await settle()
    cutOff('us')
    us.cache.get('a')
    await clock.advance(100)
    db.row = 2
    await clock.run(eu.cache.delete('a'))
    await clock.advance(4000)
    expect(await us.rowOf('a')).toBe(2)
  })

  test('does not store what a lagging replica gave', async () => {
    const world = threeRegions({ replicaLag: '2s' })
    const { join, clock, db, settle } = world
    slowTallies(world, 1500)
    const [eu, us] = [join('eu'), join('us', { storeTimeout: '2s' })]
    await settle()
    await clock.run(eu.client.invalidateTags(['tag of a']))
    await clock.advance(1500)
    expect(await us.rowOf('a')).toBe(1)
    db.row = 2
    await clock.advance(60_000)
    expect(await us.rowOf('a')).toBe(2)
  })
})

test('adopt is refused', () => {
  const { client } = threeRegions().join('us')
  const adopt = { key: (id: string) => `user:${id}`, version: 1, format: 'json' } as const
  expect(() => client.cache(user, { ttl: '1h', adopt })).toThrow('adopt cannot be used with regionalStore')
})

test.for([{ concurrency: 6 }, { concurrency: 60, perSecond: 30 }])(
  'all the instances of a region that is cut off from home have one share between them: %o',
  async (budget) => {
    const { join, clock, cutOff } = threeRegions()
    const v1 = contract('plan').version(1, z.object({ id: z.number() }))
    const v2 = v1.version(2, z.object({ id: z.number(), tier: z.string() }), {
      hydrate: { tier: 'background' },
    })
    const origin = { running: 0, most: 0, begun: [] as number[] }
    async function tier() {
      origin.begun.push(clock.now())
      origin.most = Math.max(origin.most, ++origin.running)
      await sleep(clock, 50)
      origin.running--
      return 'gold'
    }
    const origins = { 'plan.tier': { ...budget, maxWait: '20s', overBudget: 'reject' } } as const
    const clients = Array.from({ length: 6 }, () => join('us', { origins }).client)
    const caches = clients.map((client) => client.cache(v2, { ttl: '1h', hydrate: { tier } }))
    await clock.advance(3000)
    const ids = Array.from({ length: 60 }, (_, id) => id)
    await clock.run(clients[0].cache(v1, { ttl: '1h' }).setMany(ids.map((id) => [id, { id }] as const)))
    cutOff('eu')
    await clock.run(Promise.all(ids.map((id) => caches[id % 6].get(id, { need: ['tier'] }))))

    expect(origin.begun.length).toBe(60)
    expect(origin.most).toBeLessThanOrEqual(budget.concurrency / 3)
    const inASecond = origin.begun.map((from) => origin.begun.filter((at) => at >= from && at < from + 1000))
    expect(Math.max(...inASecond.map(({ length }) => length))).toBeLessThanOrEqual(
      (budget.perSecond ?? Infinity) / 3,
    )
  },
)
