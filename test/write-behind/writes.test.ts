import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { z } from 'zod'
import { contract, createClient, memoryStore } from '../../src/index.js'
import { writeBehind } from '../../src/write-behind/index.js'
import { deferred, metered, never, range } from '../support/fleet.js'
import { behindFleet, counts, lifeline } from './support.js'

const HOLD = { delay: '1h' }
const pairs = (count) => range(count).map((key) => [key, Number(key)])

describe('saving', () => {
  it('coalesces the writes of a key, saves deletes, and leaves nothing in the queue', async () => {
    const world = behindFleet()
    const [a, b] = [world.instance(), world.instance()]
    world.rows.set('gone', 0)
    await world.run(a.set(7, 1))
    await world.run(b.set(7, 2))
    await world.run(a.delete('gone'))
    expect(world.batches).toEqual([])
    await world.clock.advance(200)
    expect(world.batches).toEqual([
      new Map([
        [7, 2],
        ['gone', undefined],
      ]),
    ])
    expect(await world.held()).toEqual([])
  })

  it('saves in batches, within the budget of the whole fleet', async () => {
    const world = behindFleet()
    const saveMany = metered(world, 50, world.save)
    const client = { origins: { count: { concurrency: 2 } } }
    const caches = range(3).map(() => world.instance(counts, { client, saveMany, batchSize: 50 }))
    await world.run(
      Promise.all(caches.map((it, at) => it.setMany(pairs(1500).slice(500 * at, 500 * at + 500)))),
    )
    await world.run(caches[0].flush())
    expect([saveMany.calls, saveMany.peak, world.rows.size]).toEqual([30, 2, 1500])
    await world.clock.advance(2000)
    expect(await world.held()).toEqual([])
  })

  it("keeps the order of one instance's calls, though a schema is asynchronous", async () => {
    const world = behindFleet()
    const slow = z.number().refine(async (it) => (await world.sleep(100 - it)) ?? true)
    const cache = world.instance(contract('count').version(1, slow))
    await world.run(Promise.all([cache.set('k', 1), cache.set('k', 90), cache.delete('k'), cache.flush()]))
    expect(world.batches.at(-1)).toEqual(new Map([['k', undefined]]))
  })

  it('never has two calls for one key under way', async () => {
    const world = behindFleet()
    const saveMany = metered(world, 8000, world.save)
    const [a, b] = [world.instance(counts, { saveMany }), world.instance(counts, { saveMany })]
    await world.run(a.set('k', 1))
    await world.clock.advance(500)
    await world.run(b.set('k', 2))
    await world.run(b.flush())
    expect([saveMany.peak, world.batches.map((it) => it.get('k'))]).toEqual([1, [1, 2]])
  })

  it('gives each later write of a key a higher sequence, though no time passes', async () => {
    const world = behindFleet()
    const seen = []
    const cache = world.instance(counts, {
      ...HOLD,
      saveMany: (_, { sequences }) => seen.push(sequences.get('k')),
    })
    world.queue.now = () => 1
    for (const writes of [20, 1]) {
      for (const _ of range(writes)) await world.run(cache.set('k', 1))
      await world.run(cache.flush())
    }
    expect(seen[1]).toBeGreaterThan(seen[0])
  })

  it('lets flush resolve though writes go on', async () => {
    const world = behindFleet()
    const cache = world.instance(counts, { saveMany: metered(world, 300, world.save) })
    let [last, isOver] = [0, false]
    const writing = (async () => {
      while (!isOver) await cache.set('k', ++last).then(() => world.sleep(20))
    })()
    await world.clock.advance(1000)
    const before = last
    await world.run(cache.flush())
    expect(world.rows.get('k')).toBeGreaterThanOrEqual(before)
    isOver = true
    await world.run(writing)
  })

  it('loses no update of racing instances', async () => {
    const world = behindFleet()
    world.rows.set('k', 100)
    const caches = range(3).map(() =>
      world.instance(counts, { delay: 1, local: { maxBytes: 10_000, ttl: '1m' } }),
    )
    const add = async (cache) => {
      for (const _ of range(10)) await cache.update('k', async (it) => (await world.sleep(2)) ?? it + 1)
    }
    await world.run(Promise.all(caches.map(add)))
    await world.run(caches[0].flush())
    expect(world.rows.get('k')).toBe(130)
  })

  it('ends an update whose function waits for a later write of its key', async () => {
    const world = behindFleet()
    const cache = world.instance()
    await expect(world.run(cache.update('k', () => cache.set('k', 2)))).rejects.toThrow('ran past timeout')
    await world.run(cache.flush())
    expect(world.rows.get('k')).toBe(2)
  })

  it('keeps to a batchSize that a deploy has lowered, for a backlog too', async () => {
    const world = behindFleet()
    const line = world.line()
    line.state = 'failing'
    const cutOff = world.instance(counts, { client: { store: line.store } })
    await expect(world.run(cutOff.setMany(pairs(800)))).rejects.toThrow('will be saved')
    await world.clock.advance(100)
    expect(await world.held()).toHaveLength(803)
    await world.run(world.instance(counts, { batchSize: 40 }).flush())
    await world.clock.advance(1000)
    expect(Math.max(...world.batches.map(({ size }) => size))).toBe(40)
    expect([world.rows.size, await world.held(), world.takeCodes()]).toEqual([800, [], ['STORE_UNAVAILABLE']])
  })

  it('reads one key a minute when idle, and never scans', async () => {
    const world = behindFleet()
    const spies = ['read', 'write', 'scan', 'claim', 'roster'].map((name) => vi.spyOn(world.queue, name))
    await world.run(world.instance().set('k', 1))
    await world.clock.advance(60_000)
    expect(spies[2]).not.toHaveBeenCalled()
    for (const spy of spies) spy.mockClear()
    await world.clock.advance(600_000)
    expect(spies.map((it) => it.mock.calls.length)).toEqual([10, 0, 0, 0, 0])
  })
})

describe('a full queue', () => {
  it('rejects across the fleet, still coalesces, and keeps no trace of what it refused', async () => {
    const world = behindFleet()
    const options = {
      maxPending: 10,
      whenFull: 'reject',
      saveMany: never,
      batchSize: 5,
      client: { origins: { count: { concurrency: 1 } } },
    }
    const [a, b] = [world.instance(counts, options), world.instance(counts, options)]
    const results = await world.run(
      Promise.allSettled(range(40).map((key) => (+key % 2 ? a : b).set(key, 1))),
    )
    const refused = results.flatMap((it) => (it.status === 'rejected' ? it.reason.code : []))
    expect(refused).toEqual(Array(30).fill('LIMIT_EXCEEDED'))
    await world.clock.advance(500)
    expect(await world.held()).toHaveLength(10)
    await world.run(b.set(`${results.findLastIndex((it) => it.status === 'fulfilled')}`, 2))
  })

  it('makes a write wait for room, up to timeout', async () => {
    const world = behindFleet()
    const gate = deferred()
    const saveMany = (writes) => gate.promise.then(() => world.save(writes))
    const cache = world.instance(counts, { maxPending: 1, saveMany })
    const hasty = world.instance(counts, { maxPending: 1, timeout: '2s' })
    await world.run(cache.set('a', 1))
    const waiting = cache.set('b', 2)
    const startedAt = world.clock.now()
    await expect(world.run(hasty.set('c', 3))).rejects.toThrow('stayed so for timeout (2000 ms)')
    expect(world.clock.now() - startedAt).toBe(2000)
    gate.resolve()
    await world.run(waiting.then(() => cache.flush()))
    expect([...world.rows.keys()]).toEqual(['a', 'b'])
  })

  it('shares its room with an instance that saves nothing itself', async () => {
    const world = behindFleet()
    const options = { maxPending: 4, timeout: '3s', saveMany: metered(world, 30, world.save) }
    const busy = world.instance(counts, options)
    const other = world.instance(counts, { ...options, client: world.withoutBudget })
    let [serial, isOver] = [0, false]
    const writers = range(12).map(async () => {
      while (!isOver) await busy.set(serial++, 1)
    })
    await world.clock.advance(200)
    await world.run(other.set('mine', 1))
    isOver = true
    await world.run(Promise.all(writers).then(() => busy.flush()))
    expect(world.rows.get('mine')).toBe(1)
  })

  it('holds a saver that is ten times slower than its writers to maxPending, with a small ledger', async () => {
    const world = behindFleet()
    const client = { origins: { count: { concurrency: 1 } } }
    const options = { client, maxPending: 2000, saveMany: metered(world, 1000, world.save) }
    const caches = [world.instance(counts, options), world.instance(counts, options)]
    let [most, largest] = [0, 0]
    for (let at = 0; at < 50; at++) {
      const batch = range(100).map((key) => [`a-longer-key-${at}-${key}`, at])
      await world.run(Promise.all([caches[at % 2].setMany(batch), world.sleep(100)]))
      most = Math.max(most, 100 * (at + 1) - world.rows.size)
      largest = Math.max(largest, (await world.queue.read(['sw!queue:{count}:ledger']))[0].length)
    }
    expect(most).toBe(2000)
    // The keys alone would take 42,000 bytes.
    expect(largest).toBeLessThan(20_000)
    await world.run(caches[0].flush())
    await world.clock.advance(2000)
    expect([world.rows.size, await world.held()]).toEqual([5000, []])
  })
})

describe('reading', () => {
  it.each(['load', 'loadMany'])(
    'gives the queued write through %s, whatever befalls the entry',
    async (kind) => {
      const world = behindFleet()
      const asked = []
      const loadMany = (keys) => new Map(keys.map((key) => asked.push(key) && [key, world.rows.get(key)]))
      const options = {
        ...HOLD,
        ttl: '1m',
        staleWhileRevalidate: '1m',
        local: { maxBytes: 10_000, ttl: '1m' },
      }
      const [a, b] = range(2).map(() =>
        world.instance(counts, kind === 'load' ? options : { ...options, loadMany }),
      )
      for (const key of ['set', 'deleted', 'other']) world.rows.set(key, 0)
      const read = () => world.run(b.getMany(['set', 'deleted', 'other']))
      expect(await read()).toEqual([0, 0, 0])
      asked.length = 0
      await world.run(Promise.all([a.set('set', 1), a.delete('deleted')]))
      const befalls = [
        () => world.turn(),
        () => a.clear(),
        () => a.expire('set'),
        () => a.invalidate('set'),
        () => world.sleep(90_000),
        () => world.sleep(600_000),
      ]
      for (const befall of befalls) {
        await world.run(befall())
        expect(await read()).toEqual([1, undefined, 0])
      }
      expect([world.batches, asked.filter((key) => key !== 'other')]).toEqual([[], []])
    },
  )

  it('does not store a load that a write overtook, though the write is saved by then', async () => {
    const world = behindFleet()
    const load = (key) => Promise.all([world.rows.get(key), world.sleep(1000)]).then(([row]) => row)
    const [a, b] = [world.instance(), world.instance(counts, { load })]
    world.rows.set('k', 0)
    const reading = b.get('k')
    await world.clock.advance(10)
    await world.run(a.set('k', 1).then(() => a.flush()))
    await world.run(reading)
    expect(await world.run(a.get('k'))).toBe(1)
  })

  it('runs a transform once', async () => {
    const world = behindFleet()
    const loud = contract('word').version(
      1,
      z
        .string()
        .transform((it) => `${it}!`)
        .pipe(z.string()),
    )
    const cache = world.instance(loud, HOLD)
    await world.run(cache.set('k', 'hi'))
    expect(await world.run(cache.get('k'))).toBe('hi!')
    await world.run(cache.flush())
    expect(world.rows.get('k')).toBe('hi!')
  })

  it('rejects a miss while the queue is down, and still serves a hit', async () => {
    const world = behindFleet()
    const line = lifeline()
    const cache = world.instance(counts, { queue: line.wrap(world.queue) })
    world.rows.set('hit', 1).set('miss', 1)
    await world.run(cache.get('hit'))
    line.cut()
    expect(await world.run(cache.get('hit'))).toBe(1)
    await expect(world.run(cache.get('miss'))).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' })
    expect(world.takeCodes()).toEqual(['STORE_UNAVAILABLE'])
  })

  it("keeps a write that rejected because the cache's store was down, and removes the older entry later", async () => {
    const world = behindFleet()
    const line = world.line()
    const [a, b] = [world.instance(counts, { client: { store: line.store } }), world.instance()]
    world.rows.set('k', 0)
    await world.run(b.get('k'))
    line.state = 'failing'
    await expect(world.run(a.set('k', 1))).rejects.toThrow('the write is queued and will be saved')
    expect(await world.run(a.get('k'))).toBe(1)
    await world.run(b.flush())
    expect([world.rows.get('k'), await world.run(b.get('k'))]).toEqual([1, 1])
    expect(world.takeCodes()).toEqual(['STORE_UNAVAILABLE'])
  })
})

describe('a saver that stalls', () => {
  async function overtaken(options = {}) {
    const world = behindFleet()
    const [line, gate] = [lifeline(), deferred()]
    const sequences = []
    const saveAfter = (wait) => async (writes, context) => {
      await wait
      sequences.push(context.sequences.get('k'))
      world.save(writes)
    }
    const stalled = world.instance(counts, {
      queue: line.wrap(world.queue),
      saveMany: saveAfter(gate.promise),
      ...options,
    })
    await world.run(stalled.set('k', 1))
    await world.clock.advance(200)
    line.cut()
    const other = world.instance(counts, { saveMany: saveAfter(undefined) })
    await world.run(other.set('k', 2).then(() => other.flush()))
    gate.resolve()
    return { world, line, other, sequences }
  }

  it('has the later write saved again when it comes back', async () => {
    const { world, line, sequences } = await overtaken({ client: { storeTimeout: '20s' } })
    await world.turn()
    expect(world.rows.get('k')).toBe(1)
    expect(sequences.at(-1)).toBeLessThan(sequences[0])
    line.mend()
    await world.clock.advance(2000)
    expect([world.rows.get('k'), await world.held()]).toEqual([2, []])
  })

  it('or else after ten timeouts, and until then its older row is never read', async () => {
    const { world, other } = await overtaken()
    await world.clock.advance(200_000)
    expect([world.rows.get('k'), await world.run(other.get('k'))]).toEqual([1, 2])
    await world.clock.advance(110_000)
    expect([world.rows.get('k'), await world.held()]).toEqual([2, []])
    expect(world.takeCodes()).toEqual(['STORE_UNAVAILABLE'])
  })

  it('says so if it ends too late for that', async () => {
    const world = behindFleet()
    const delays = [11_000]
    const cache = world.instance(counts, { saveMany: () => world.sleep(delays.pop() ?? 0), timeout: '1s' })
    await world.run(cache.set('k', 1))
    await world.clock.advance(12_000)
    expect(world.takeErrors().at(-1).message).toContain('may have overwritten later writes')
  })

  it('is aborted at timeout, and repaired if it lands all the same', async () => {
    const world = behindFleet()
    const signals = []
    const saveMany = async (writes, { signal }) => {
      if (signals.push(signal) === 1) await world.sleep(5000)
      world.save(writes)
    }
    const cache = world.instance(counts, { saveMany, timeout: '1s' })
    await world.run(cache.set('k', 1).then(() => world.sleep(500)))
    await world.run(cache.set('k', 2).then(() => cache.flush()))
    await world.clock.advance(5000)
    expect(world.batches.map((it) => it.get('k')).slice(-3)).toEqual([2, 1, 2])
    expect([signals[0].aborted, world.takeCodes()]).toEqual([true, ['ORIGIN_TIMEOUT']])
  })
})

describe('a write that saveMany refuses', () => {
  async function poisoned(options = {}) {
    const world = behindFleet()
    const bad = new Set(['13'])
    const saveMany = (writes) => {
      if ([...writes.keys()].some((key) => bad.has(key))) throw new Error('constraint')
      world.save(writes)
    }
    const cache = world.instance(counts, { saveMany, ...options })
    await world.run(cache.setMany(pairs(100)))
    await world.clock.advance(200)
    expect(world.rows.size).toBe(99)
    await expect(world.run(cache.flush())).rejects.toMatchObject({ name: 'SetAsideError' })
    expect(await world.run(cache.setAside())).toEqual([
      { key: '13', reason: 'refused', version: 1, value: 13 },
    ])
    expect(world.takeCodes()).toEqual(['CALLBACK_FAILED', 'WRITE_SET_ASIDE'])
    return { world, cache, bad }
  }

  it('is set aside, is still read, and takes no room', async () => {
    const { world, cache } = await poisoned({ maxPending: 100, whenFull: 'reject' })
    expect(await world.run(cache.get('13'))).toBe(13)
    await world.run(cache.setMany(range(100).map((key) => [`more${key}`, 1])))
  })

  it.each([
    ['retry', ({ cache }) => cache.retry(), 13],
    ['ten minutes', ({ world }) => world.sleep(601_000), 13],
    ['a later write', ({ cache }) => cache.set('13', 14), 14],
    ['discard', ({ cache }) => cache.get('13').then(() => cache.discard(['13'])), undefined],
  ])('is dealt with by %s', async (_, act, expected) => {
    const scene = await poisoned()
    const { world, cache, bad } = scene
    bad.clear()
    await world.run(act(scene).then(() => cache.flush()))
    expect([world.rows.get('13'), await world.run(cache.get('13'))]).toEqual([expected, expected])
    expect(await world.held()).toEqual([])
  })

  it('is not confused with an origin that is down, which is called seldom', async () => {
    const world = behindFleet()
    let [isDown, calls] = [true, 0]
    const saveMany = (writes) => (isDown && ++calls ? Promise.reject(new Error('down')) : world.save(writes))
    const cache = world.instance(counts, { saveMany })
    await world.run(cache.setMany(pairs(500)))
    await world.clock.advance(600_000)
    expect(calls).toBeLessThan(50)
    isDown = false
    await world.run(cache.flush())
    expect([world.rows.size, world.takeCodes()]).toEqual([500, ['CALLBACK_FAILED']])
  })

  it('cannot be confused by discard with one that is only waiting', async () => {
    const world = behindFleet()
    const cache = world.instance(counts, HOLD)
    await world.run(cache.set('k', 1).then(() => cache.discard(['k'])))
    await world.run(cache.flush())
    expect(world.rows.get('k')).toBe(1)
  })
})

describe('closing', () => {
  async function timeToClose(world, { client }) {
    const startedAt = world.clock.now()
    await world.run(client.close())
    return world.clock.now() - startedAt
  }

  it('finishes the writes under way, saves them, and leaves no older entry and no timer', async () => {
    const world = behindFleet()
    const a = world.instance(counts, HOLD)
    world.rows.set('k', 0)
    await world.run(a.get('k'))
    await world.run(Promise.all([a.set('k', 1), a.client.close()]))
    await expect(a.set('k', 2)).rejects.toMatchObject({ code: 'CLIENT_CLOSED' })
    expect([world.rows.get('k'), await world.raw('sw:count:k')]).toEqual([1, null])
    expect(world.clock.strongTimers).toBe(0)
  })

  it('leaves to others what it cannot save in ten seconds', async () => {
    const world = behindFleet()
    const a = world.instance(counts, { client: world.withoutBudget })
    await world.run(a.set('k', 1))
    expect(await timeToClose(world, a)).toBeLessThan(10_500)
    await world.run(world.instance().flush())
    expect(world.rows.get('k')).toBe(1)
  })

  it('does not wait for an origin that refuses, nor for a queue that is down', async () => {
    const world = behindFleet()
    const line = lifeline()
    const refused = world.instance(counts, { saveMany: () => Promise.reject(new Error('down')) })
    const cutOff = world.instance(counts, { queue: line.wrap(world.queue) })
    await world.run(refused.setMany(pairs(50)))
    line.cut()
    expect(await timeToClose(world, refused)).toBeLessThan(1000)
    expect(await timeToClose(world, cutOff)).toBeLessThan(3000)
    expect(world.takeCodes()).toEqual(['CALLBACK_FAILED', 'STORE_UNAVAILABLE'])
  })
})

describe('options', () => {
  it.each([
    [{ queue: undefined }, 'queue must be a store'],
    [{ saveMany: undefined }, 'saveMany must be a function'],
    [{ load: undefined }, 'needs load or loadMany'],
    [{ load: 5 }, 'load must be a function'],
    [{ maxPending: 0 }, 'maxPending must be a whole number'],
    [{ whenFull: 'drop' }, 'whenFull must be one of'],
    [{ maxPendin: 1 }, 'no option "maxPendin"'],
    [{ adopt: {} }, 'cannot be used with adopt'],
    [{ client: { branch: 'pr-1' } }, 'cannot be used in a branch'],
    [{ queue: { ...memoryStore(), isRemote: true, evicts: undefined } }, 'set queueNeverEvicts: true'],
    [{ queue: { ...memoryStore(), isRemote: true }, queueNeverEvicts: true }, 'may evict'],
  ])('refuses %#', (options, message) => {
    expect(() => behindFleet().instance(counts, options)).toThrow(message)
  })

  it('refuses a queue in memory outside tests', () => {
    vi.stubEnv('NODE_ENV', 'production')
    onTestFinished(() => void vi.unstubAllEnvs())
    const options = { ttl: '1h', queue: memoryStore(), load: () => 1, saveMany() {} }
    expect(() => writeBehind(createClient(), counts, options)).toThrow('the queue may evict keys')
  })

  it('quotes no value and no URL that is in the wrong place', async () => {
    const world = behindFleet()
    const error = await world
      .instance()
      .setMany(['secret'])
      .catch((it) => it)
    expect(error.message).toMatch(/^Each entry of setMany(?!.*secret)/)
    const queue = 'postgres://127.0.0.1/shop?password=secret'
    expect(() => world.instance(counts, { queue })).toThrow(/queue must be a store(?!.*secret)/)
  })

  it('queues nothing of a setMany with a bad value', async () => {
    const world = behindFleet()
    const setting = world.instance().setMany([
      ['a', 1],
      ['b', 'two'],
    ])
    await expect(world.run(setting)).rejects.toMatchObject({ code: 'VALUE_INVALID' })
    expect(await world.held()).toEqual([])
  })
})
