import { describe, expect, test } from 'vitest'
import { memoryStore, type Store } from '../../src/index.js'
import { regionalStore } from '../../src/regions/index.js'
import { meets } from '../../src/store/condition.js'
import { NO_ROOM } from '../../src/store/store.js'
import { fakeClock, storeConformance } from '../../src/testing/index.js'
import { threeRegions } from './world.js'

const LOCAL = { local: { ttl: '1h', maxBytes: 100_000 } }

const WRITES = {
  delete: ({ cache }) => cache.delete('a'),
  set: ({ cache }) => cache.set('a', { row: 2 }),
  update: ({ cache }) => cache.update('a', () => ({ row: 2 })),
  expire: ({ cache }) => cache.expire('a'),
  invalidating: ({ cache }) => cache.invalidating(['a'], () => {}),
  invalidateTags: ({ client }) => client.invalidateTags(['tag of a']),
  clear: ({ cache }) => cache.clear(),
}

describe.for(Object.entries(WRITES))('%s', ([, write]) => {
  test('reaches the other regions and their local tiers, whatever the clocks say', async () => {
    const { join, clock, db } = threeRegions({}, { us: -90_000, ap: 90_000 })
    const [eu, us, ap] = [join('eu'), join('us', {}, LOCAL), join('ap')]
    await clock.advance(3000)
    for (const region of [eu, us, ap]) await region.rowOf('a')
    const sources: string[] = []
    us.client.on('hit', ({ source }) => sources.push(source))
    await us.rowOf('a')
    expect(sources).toEqual(['local'])

    db.row = 2
    await clock.run(write(eu))
    await clock.advance(1000)
    expect([await eu.rowOf('a'), await us.rowOf('a'), await ap.rowOf('a')]).toEqual([2, 2, 2])
  })

  test('voids a load in flight in another region', async () => {
    const { join, clock, db } = threeRegions()
    const [eu, us] = [join('eu'), join('us')]
    await clock.advance(3000)
    await eu.rowOf('a')
    db.loadTime = 2000
    const slow = us.cache.get('a')
    await clock.advance(10)
    Object.assign(db, { row: 2, loadTime: 0 })
    await clock.run(write(eu))
    expect(await clock.run(slow)).toEqual({ row: 1 })
    expect(await us.rowOf('a')).toBe(2)
  })

  test('takes no time in a partition, and is delivered after its writer has died', async () => {
    const { join, clock, db, cutOff, mend } = threeRegions()
    const [eu, us] = [join('eu'), join('us')]
    await clock.advance(3000)
    await us.rowOf('a')
    cutOff('eu')
    db.row = 2
    const began = clock.now()
    await eu.rowOf('a')
    await clock.run(write(eu))
    expect(clock.now()).toBe(began)

    eu.kill()
    await clock.advance(5000)
    expect(await us.rowOf('a')).toBe(1)
    mend('eu')
    await clock.advance(3000)
    expect(await us.rowOf('a')).toBe(2)
    expect(us.events).toEqual([])
  })

  test('is not stored again elsewhere for replicaLag', async () => {
    const { join, clock, db } = threeRegions({ replicaLag: '2s' })
    const [eu, us] = [join('eu'), join('us', {}, LOCAL)]
    await clock.advance(5000)
    await us.rowOf('a')
    await clock.run(write(eu))
    await clock.advance(1000)
    // The replica still has the old row. A load that begins now and ends after the lag is no better.
    expect(await us.rowOf('a')).toBe(1)
    db.loadTime = 2000
    expect(await us.rowOf('a')).toBe(1)
    Object.assign(db, { row: 2, loadTime: 0 })
    await clock.advance(1000)
    expect(await us.rowOf('a')).toBe(2)
    const { loads } = db
    await us.rowOf('a')
    expect(db.loads).toBe(loads)
  })
})

test.for(['set', 'update', 'delete'])(
  '%s of a key that is held for replicaLag still reaches the others',
  async (how) => {
    const { join, clock, db } = threeRegions({ replicaLag: '2s' })
    const [eu, us] = [join('eu'), join('us')]
    await clock.advance(5000)
    await clock.run(eu.cache.set('a', { row: 1 }))
    await clock.advance(500)
    db.row = 2
    await clock.run(WRITES[how](us))
    await clock.advance(1000)
    expect(await eu.rowOf('a')).toBe(2)
  },
)

test.for([
  ['no loader', { load: undefined }],
  ['a loader that finds nothing', { load: () => undefined }],
  ['a stored "not found"', { load: () => undefined, notFoundTtl: '1h' }],
] as const)(
  'an update with nothing to edit, in a cache with %s, still reaches the others',
  async ([, options]) => {
    const { join, clock } = threeRegions()
    const [eu, us] = [join('eu'), join('us', {}, options)]
    await clock.advance(3000)
    await eu.rowOf('a')
    expect(await clock.run(us.cache.update('a', (it) => it && { row: 2 }))).toBeUndefined()
    await clock.advance(1000)
    expect(await clock.run(eu.cache.peek('a'))).toBeUndefined()
  },
)

test('loads and refreshes stay in their region, and a removal does not come back', async () => {
  const { join, clock, db } = threeRegions()
  const [eu, us] = [join('eu', {}, { ttl: '1s', staleWhileRevalidate: '1h' }), join('us')]
  await clock.advance(3000)
  await clock.run(us.cache.set('a', { row: 7 }))
  await clock.advance(1000)
  for (let reads = 0; reads < 3; reads++) {
    await eu.rowOf('a')
    await clock.advance(2000)
  }
  expect(db.loads).toBe(3)
  expect(await us.rowOf('a')).toBe(7)
})

test('a writer that dies inside `invalidating` leaves no region with the row from before its change', async () => {
  const { join, clock, db } = threeRegions()
  const [eu, us] = [join('eu'), join('us')]
  await clock.advance(3000)
  eu.cache.invalidating(['a'], () => new Promise(() => {}))
  await clock.advance(3000)
  expect(await us.rowOf('a')).toBe(1)
  db.row = 2
  eu.kill()
  await clock.advance(20_000)
  expect([await us.rowOf('a'), await us.rowOf('a'), db.loads]).toEqual([2, 2, 2])
})

test('past maxLag a region says so, serves nothing older, and still caches hot keys', async () => {
  const { join, clock, db, settle, cutOff, mend } = threeRegions()
  const us = join('us', {}, LOCAL)
  await settle()
  for (const key of ['hot', 'updated', 'cold']) await us.rowOf(key)
  cutOff('us')
  db.row = 2
  for (let second = 0; second < 25; second++) {
    await clock.advance(1000)
    await clock.run(us.cache.update('updated', (value) => value))
    expect(await us.rowOf('hot')).toBe(1)
  }
  expect(us.events).toEqual([])

  await clock.advance(7000)
  expect(us.events).toEqual(['ap', 'eu'].map((region) => ({ region, isBehind: true })))
  expect([await us.rowOf('hot'), await us.rowOf('updated')]).toEqual([2, 2])
  db.loads = 0
  for (let second = 0; second < 70; second++) {
    await clock.advance(1000)
    await us.rowOf('hot')
  }
  expect(db.loads).toBe(2)

  mend('us')
  await clock.advance(4000)
  expect(us.events.slice(2)).toContainEqual({ region: 'eu', isBehind: false })
  // Nothing invalidated it, and nobody asked for it while it could not be vouched for.
  expect(await us.rowOf('cold')).toBe(1)
})

test('the log is bounded, and a region that is owed more drops its entries', async () => {
  const { join, clock, db, stores, keysIn, settle, cutOff, mend } = threeRegions({ maxBacklog: 200_000 })
  const [eu, us, ap] = [join('eu'), join('us', {}, LOCAL), join('ap')]
  await settle()
  for (const key of ['a', 'other']) await Promise.all([us.rowOf(key), ap.rowOf(key)])
  cutOff('us')
  db.row = 2
  await clock.run(eu.cache.delete('a'))
  for (let round = 0; round < 30; round++) {
    await clock.run(eu.cache.deleteMany(Array.from({ length: 10 }, (_, at) => `${at}`.padEnd(900))))
    await clock.advance(500)
  }
  const log = await stores.eu.read(await keysIn('eu', 'sw!regions:log:'))
  expect(log.reduce((sum, page) => sum + page.length, 0)).toBeLessThan(200_000)

  mend('us')
  await clock.advance(4000)
  expect(us.events).toEqual([{ dropped: 'eu' }])
  expect(await keysIn('us', 'sw:')).toEqual([])
  expect([await us.rowOf('a'), await ap.rowOf('a'), await ap.rowOf('other')]).toEqual([2, 2, 1])
})

test('after the log is lost, nothing older is served even while the sweep has yet to get there', async () => {
  const { join, clock, db, stores, evict, settle, cutOff, mend } = threeRegions()
  const { scan } = stores.us
  let isStuck = false
  stores.us = { ...stores.us, scan: (...page) => (isStuck ? new Promise(() => {}) : scan(...page)) }
  const [eu, us] = [join('eu'), join('us', {}, LOCAL)]
  await settle()
  await us.rowOf('a')
  cutOff('us')
  db.row = 2
  await clock.run(eu.cache.delete('a'))
  await evict('eu', 'sw!regions:log:')
  isStuck = true
  mend('us')
  await clock.advance(4000)
  expect(await stores.us.read(['sw:user:a'])).not.toEqual([null])
  expect([await us.rowOf('a'), await us.rowOf('a'), db.loads]).toEqual([2, 2, 2])
})

test('a failover that loses a record which nobody had read is made up for by its writer', async () => {
  const { join, clock, db, stores, keysIn, settle, cutOff, mend } = threeRegions()
  const watchers: (() => void)[] = []
  const watch = (onChange: () => void) => {
    watchers.push(onChange)
    return () => {}
  }
  stores.eu = { ...stores.eu, watch }
  const [eu, us] = [join('eu'), join('us')]
  await settle()
  await us.rowOf('a')
  const reconnect = async () => {
    for (const onChange of watchers) onChange()
    await clock.advance(4000)
  }
  await clock.run(eu.cache.delete('b'))
  await reconnect()
  db.row = 2
  expect(await us.rowOf('a')).toBe(1)

  cutOff('us')
  const heads = await keysIn('eu', 'sw!regions:log:')
  const replica = await stores.eu.read(heads)
  await clock.run(eu.cache.delete('a'))
  await stores.eu.write(
    heads.map((key, at) => ({ key, when: 'always', action: 'put', bytes: replica[at], ttl: 'forever' })),
  )
  mend('us')
  await reconnect()
  expect(await us.rowOf('a')).toBe(2)
  expect(us.events).toEqual([{ dropped: 'eu' }])
})

test('a store that is full still deletes, in every region', async () => {
  const { join, clock, db, stores, settle } = threeRegions()
  const roomy = stores.eu
  let isFull = false
  const write: Store['write'] = async (writes) => {
    const results = []
    for (const one of writes) {
      const needsRoom = isFull && (one.action === 'put' || one.action === 'mint')
      const [current] = await roomy.read([one.key])
      if (needsRoom && meets(one.when, current)) results.push(NO_ROOM)
      else results.push(...(await roomy.write([one])))
    }
    return results
  }
  stores.eu = { ...roomy, write }
  const [eu, us] = [join('eu'), join('us')]
  await settle()
  await us.rowOf('a')
  isFull = true
  db.row = 2
  await clock.run(eu.cache.delete('a'))
  await clock.advance(31_000)
  expect(await us.rowOf('a')).toBe(2)
})

test('the first instance of a region that had none serves nothing old before it has caught up', async () => {
  const { join, clock, db, settle } = threeRegions()
  const [eu, first] = [join('eu'), join('us')]
  await settle()
  for (const key of ['a', 'b']) await first.rowOf(key)
  await clock.run(first.client.close())
  db.row = 2
  await clock.run(eu.cache.delete('a'))
  await clock.advance(60_000)

  const second = join('us')
  expect(await second.rowOf('a')).toBe(2)
  await clock.advance(3000)
  expect([await second.rowOf('b'), second.events]).toEqual([1, []])
})

test('a region that is added costs the others no entries, and is followed', async () => {
  const { join, clock, db, stores, settle } = threeRegions()
  const { ap } = stores
  Reflect.deleteProperty(stores, 'ap')
  const before = join('us')
  await settle()
  for (const key of ['a', 'b']) await before.rowOf(key)
  await clock.run(before.client.close())

  stores.ap = ap
  const after = join('us')
  db.row = 2
  await clock.run(join('ap').cache.delete('a'))
  await settle()
  expect([await after.rowOf('a'), await after.rowOf('b')]).toEqual([2, 1])
})

test('an idle region stays warm, on a few commands a minute', async () => {
  const { join, clock, db, stores, settle } = threeRegions()
  let commands = 0
  for (const [name, store] of Object.entries(stores)) {
    const counted = ['read', 'write', 'roster'].map((method) => [
      method,
      (...args) => ++commands && store[method](...args),
    ])
    stores[name] = { ...store, ...Object.fromEntries(counted) }
  }
  const us = join('us')
  await settle()
  await us.rowOf('a')
  await clock.advance(120_000)
  commands = 0
  await clock.advance(600_000)
  // Two heartbeats, six looks at the progress, and for each other region six reads of its log and six saves.
  expect(commands / 10).toBeLessThanOrEqual(2 + 6 + 2 * 12)
  expect([await us.rowOf('a'), db.loads, us.events]).toEqual([1, 1, []])
})

test('a hit is one read of the local store, and a closed client leaves no timer', async () => {
  const { join, clock, stores } = threeRegions()
  const reads: string[][] = []
  const { read } = stores.us
  stores.us = { ...stores.us, read: (keys) => reads.push([...keys]) && read(keys) }
  const us = join('us', {}, { tags: undefined })
  await clock.advance(3100)
  await us.rowOf('a')
  reads.length = 0
  await us.rowOf('a')
  expect(reads).toEqual([['sw:user:a']])
  await clock.run(us.client.close())
  await clock.advance(200)
  expect(clock.strongTimers).toBe(0)
})

test('fleets with other prefixes are kept apart, and a branch stays in its region', async () => {
  const { join, clock, db } = threeRegions()
  const shop = { prefix: 'app:shop' }
  const [eu, us, other, branch] = [
    join('eu', shop),
    join('us', shop),
    join('us'),
    join('eu', { branch: 'b' }),
  ]
  await clock.advance(3000)
  for (const region of [us, other]) await region.rowOf('a')
  db.row = 2
  await clock.run(Promise.all([eu.cache.delete('a'), branch.cache.delete('a')]))
  await clock.advance(1000)
  expect([await us.rowOf('a'), await other.rowOf('a')]).toEqual([2, 1])
})

test('regions that disagree about home are told so', async () => {
  const options = { home: 'eu' }
  const { join, clock } = threeRegions(options)
  join('eu')
  await clock.advance(1000)
  options.home = 'us'
  const us = join('us')
  await clock.advance(1000)
  expect(us.errors.map(({ message }) => message)).toContainEqual(
    expect.stringMatching(/for "eu".*home "eu".*same home/),
  )
})

test('a region that is given the wrong store for another is told so, and one with no instances is no fault', async () => {
  const { join, clock, stores } = threeRegions()
  const us = join('us')
  stores.us = memoryStore({ clock })
  const eu = join('eu')
  for (let reads = 0; reads < 8; reads++) {
    for (const region of [eu, us]) await region.rowOf('a')
    await clock.advance(20_000)
  }
  expect(eu.errors.map(({ message }) => message)).toEqual([
    expect.stringContaining(`The store given for "us" is not the one that the region's instances use`),
  ])
  expect(us.errors).toEqual([])
})

test('bad options are refused with their name', () => {
  const [eu, us] = [memoryStore(), memoryStore()]
  const good = { here: 'eu', home: 'eu', regions: { eu, us } }
  for (const [bad, message] of [
    [{ here: 'ap' }, 'here must be one of "eu", "us", not "ap"'],
    [{ home: undefined }, 'home must be one of'],
    [{ regions: { eu } }, 'two regions or more'],
    [{ regions: { eu, us: eu } }, 'the same store'],
    [
      { regions: { eu, us: 'redis://:secret@host' } },
      'regions.us must be a store, such as redisStore(…), not this string',
    ],
    [{ regions: { eu, 'u s': us } }, "A region's name"],
    [{ maxLag: 30 }, 'maxLag must be a second or more'],
    [{ replicaLag: 'soon' }, 'replicaLag must be'],
    [{ maxBacklog: 100 }, 'maxBacklog must be'],
    [{ maxlag: '1s' }, 'no option "maxlag"'],
  ] as const)
    expect(() => regionalStore({ ...good, ...bad })).toThrow(message)
})

describe('conformance', () => {
  const clock = fakeClock()
  const regions = () => ({ eu: memoryStore({ clock }), us: memoryStore({ clock }) })
  const createStore = () => regionalStore({ here: 'us', home: 'eu', regions: regions(), clock })
  for (const { name, run } of storeConformance({ createStore, wait: clock.advance })) test(name, run)
})
