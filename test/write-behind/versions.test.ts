import { describe, expect, it } from 'vitest'
import { z } from 'zod'
import { printQueues } from '../../src/cli/queues.js'
import { INSPECT } from '../../src/client/inspect.js'
import { publish } from '../../src/gate/publish.js'
import { contract } from '../../src/index.js'
import { status } from '../../src/ops/status.js'
import { metered, user1, user2, user3, V2, V3, v1, v2, v3 } from '../support/fleet.js'
import { behindFleet, lifeline } from './support.js'

/** Queues a write under one release, whose budget lets it save nothing before it is closed. */
async function leftBy(declared, value, world = behindFleet(), options = {}) {
  const cache = world.instance(declared, { ...options, client: world.withoutBudget })
  await world.run(
    (value === undefined ? cache.delete('u') : cache.set('u', value)).then(() => cache.client.close()),
  )
  return world
}

async function expectSetAside(world, cache, version) {
  await expect(world.run(cache.flush())).rejects.toMatchObject({ code: 'WRITE_SET_ASIDE' })
  expect(await world.run(cache.setAside())).toMatchObject([{ key: 'u', reason: 'version', version }])
  expect([world.batches, world.takeCodes()]).toEqual([[], ['WRITE_SET_ASIDE']])
}

describe('a rollout', () => {
  it('reads and saves an older write through its steps', async () => {
    const world = await leftBy(v1, user1('u'))
    const cache = world.instance(v2)
    expect(await world.run(cache.get('u'))).toEqual(user2('u'))
    await world.run(cache.flush())
    expect(world.rows.get('u')).toEqual(user2('u'))
  })

  it('leaves each write to its own version while that runs', async () => {
    const world = behindFleet()
    const [old, next] = [world.instance(v1), world.instance(v2)]
    await world.run(Promise.all([old.set('a', user1('a')), next.set('b', user2('b'))]))
    await world.run(next.flush())
    expect(Object.fromEntries(world.rows)).toEqual({ a: user1('a'), b: user2('b') })
  })

  it.each([
    ['a hydrator', { hydrate: { paymentTier: () => 'free' } }],
    ['a bulk hydrator', { hydrate: { paymentTier: { fetchMany: ([key]) => new Map([[key, 'free']]) } } }],
    ['the loader', {}],
  ])('reads a write that lacks a field with %s, and does not save it', async (_, options) => {
    const world = await leftBy(v2, user2('u', 'Queued'))
    world.rows.set('u', { ...user3('u', 'Older'), paymentTier: 'free' })
    const cache = world.instance(v3, options)
    expect(await world.run(cache.get('u'))).toEqual({ ...user2('u', 'Queued'), paymentTier: 'free' })
    await expectSetAside(world, cache, 2)
  })

  it.each([
    ['fetch', () => 'free'],
    ['fetchMany', { fetchMany: (keys) => new Map(keys.map((key) => [key, 'free'])) }],
  ])("takes a field from the queue, not from %s, over old code's view", async (_, paymentTier) => {
    const world = behindFleet()
    const [old, next] = [world.instance(v2), world.instance(v3, { delay: '1h', hydrate: { paymentTier } })]
    world.rows.set('other', user2('other'))
    await world.run(next.set('u', user3('u')))
    expect(await world.run(old.getMany(['u', 'other']))).toEqual([user2('u'), user2('other')])
    const read = await world.run(next.getMany(['u', 'other'], { need: ['paymentTier'] }))
    expect(read.map((it) => it.paymentTier)).toEqual(['pro', 'free'])
    expect(await world.layers('sw:user:u')).toContain('value 3')
  })

  it('does not keep what it made of an older write, once that is saved', async () => {
    const world = behindFleet()
    const load = (key) => world.rows.get(key) && { ...user2(key), roles: ['admin', 'kept by the origin'] }
    const [old, next] = [
      world.instance(v1, { saveMany: metered(world, 1000, world.save) }),
      world.instance(v2, { load }),
    ]
    await world.run(old.set('u', user1('u')).then(() => world.sleep(500)))
    expect(await world.run(next.get('u'))).toEqual(user2('u'))
    await world.run(old.flush())
    expect(await world.run(next.get('u'))).toEqual(load('u'))
  })

  it.each(['fetch', 'fetchMany'])("does not keep what %s made of the origin's older row", async (kind) => {
    const world = behindFleet()
    const fetch = (key) => (world.rows.has(key) ? 'pro' : 'free')
    const fetchMany = (keys) => new Map(keys.map((key) => [key, fetch(key)]))
    const old = world.instance(v2, { saveMany: metered(world, 1000, world.save) })
    const load = (key) => ({ ...user2(key), paymentTier: fetch(key) })
    const next = world.instance(v3, {
      load,
      hydrate: { paymentTier: kind === 'fetch' ? fetch : { fetchMany } },
    })
    const tier = async () => (await world.run(next.get('u', { need: ['paymentTier'] }))).paymentTier
    await world.run(old.set('u', user2('u')).then(() => world.sleep(500)))
    await world.run(old.get('u'))
    expect(await tier()).toBe('free')
    await world.run(old.flush())
    expect(await tier()).toBe('pro')
  })

  it('reads and hydrates a field in a list', async () => {
    const world = behindFleet()
    const Line = z.object({ sku: z.string() })
    const first = contract('cart').version(1, z.array(Line))
    const second = first.version(2, z.array(Line.extend({ price: z.number() })), {
      hydrate: { '[].price': 'wait' },
    })
    const [old, next] = [
      world.instance(first, { delay: '1h' }),
      world.instance(second, { delay: '1h', hydrate: { '[].price': (_, { item }) => item.sku.length } }),
    ]
    const cart = [
      { sku: 'a', price: 10 },
      { sku: 'b', price: 20 },
    ]
    await world.run(Promise.all([next.set('new', cart), old.set('old', [{ sku: 'abc' }])]))
    await world.run(old.get('new'))
    expect(await world.run(next.getMany(['new', 'old']))).toEqual([cart, [{ sku: 'abc', price: 3 }]])
  })
})

describe('a rolling deploy that adds a field', () => {
  const auto = (schema) => contract('user').auto(schema)

  it.each([
    ['with a hydrated step', v2, v3, {}],
    ['under auto', auto(V2), auto(V3), {}],
    ['under auto, with a hydrator', auto(V2), auto(V3), { hydrate: { paymentTier: () => 'free' } }],
  ])('%s reads and saves the writes of the last old instance', async (_, before, after, options) => {
    const world = behindFleet()
    const load = (key) => ({ paymentTier: 'free', ...world.rows.get(key) })
    const old = world.instance(before, { delay: '1h', saveMany: metered(world, 300, world.save) })
    const next = world.instance(after, { load, ...options })
    const read = () => next.get('u', after === v3 ? { need: ['paymentTier'] } : {})
    world.rows.set('u', user2('u', 'Older'))
    await world.run(read())
    await world.run(old.set('u', user2('u', 'Queued')).then(() => old.get('u')))
    const [during] = await world.run(Promise.all([read(), old.client.close()]))
    await world.run(next.flush())
    expect(world.batches).toEqual([new Map([['u', user2('u', 'Queued')]])])
    const expected = { ...user2('u', 'Queued'), paymentTier: 'free' }
    expect([during, await world.run(read())]).toEqual([expected, expected])
  })
})

describe('a rollback', () => {
  const twoRoles = { ...user2('u'), roles: ['admin', 'editor'] }

  it('reads a newer write through its view, never saves that, and has it saved on the way forward', async () => {
    const world = await leftBy(v2, twoRoles)
    const old = world.instance(v1)
    expect(await world.run(old.get('u'))).toEqual(user1('u'))
    await expectSetAside(world, old, 2)
    await world.run(old.set('other', user1('other')).then(() => world.sleep(200)))
    expect([...world.rows.keys()]).toEqual(['other'])
    world.instance(v2)
    await world.clock.advance(100)
    expect(world.rows.get('u')).toEqual(twoRoles)
  })

  it('lets the first flush on the way forward wait for what was set aside', async () => {
    const world = await leftBy(v2, twoRoles)
    await expectSetAside(world, world.instance(v1), 2)
    await world.run(world.instance(v2, { saveMany: metered(world, 300, world.save) }).flush())
    expect(world.rows.get('u')).toEqual(twoRoles)
  })

  it('does not let flush wait for a write that the version which made it has set aside, and still runs', async () => {
    const world = behindFleet()
    const next = world.instance(v2, {
      saveMany: (writes) => writes.has('u') && Promise.reject(new Error('no')),
    })
    await world.run(next.set('u', twoRoles).then(() => next.flush().catch(() => {})))
    await world.run(next.set('other', twoRoles).then(() => world.sleep(200)))
    const startedAt = world.clock.now()
    await expect(world.run(world.instance(v1).flush())).rejects.toMatchObject({ code: 'WRITE_SET_ASIDE' })
    expect(world.clock.now() - startedAt).toBeLessThan(1000)
    expect(world.takeCodes()).toEqual(['CALLBACK_FAILED', 'WRITE_SET_ASIDE'])
  })

  it('does not update a newer write through its view', async () => {
    const world = await leftBy(v2, twoRoles)
    const old = world.instance(v1)
    await expect(world.run(old.update('u', (it) => it))).rejects.toMatchObject({ code: 'WRITE_SET_ASIDE' })
    await expectSetAside(world, old, 2)
  })

  it('saves a newer delete', async () => {
    const world = await leftBy(v2, undefined)
    await world.run(world.instance(v1).flush())
    expect(world.batches).toEqual([new Map([['u', undefined]])])
  })

  it('waits for a write that has no view to be saved, or else fails that key alone', async () => {
    const world = behindFleet()
    const loadMany = (keys) =>
      new Map(keys.map((key) => [key, user1(key, world.rows.get(key)?.name ?? 'Older')]))
    const [old, next] = [world.instance(v1, { loadMany }), world.instance(v2)]
    await world.run(next.set('v', { ...user2('v', 'Queued'), roles: [] }))
    expect(await world.run(old.get('v'))).toEqual(user1('v', 'Queued'))

    await world.run(next.client.close())
    await leftBy(v2, { ...user2('u'), roles: [] }, world)
    const reads = await world.run(Promise.allSettled([old.get('u'), old.get('other')]))
    expect(reads).toMatchObject([{ reason: { code: 'WRITE_SET_ASIDE' } }, { value: user1('other', 'Older') }])
    await world.turn()
    expect(world.takeCodes()).toEqual(['WRITE_SET_ASIDE'])
  })
})

describe('auto', () => {
  const Base = z.object({ name: z.string(), kind: z.enum(['a']) })
  const auto = (schema) => contract('user').auto(schema)
  const row = { name: 'Ada', kind: 'a' }

  it('saves a write of another shape that has the same fields, long after the cache has forgotten it', async () => {
    const world = await leftBy(auto(Base), row)
    await world.clock.advance(30 * 86_400_000)
    const cache = world.instance(auto(Base.extend({ kind: z.enum(['a', 'b']) })))
    await world.run(cache.flush())
    expect(world.rows.get('u')).toEqual(row)
  })

  it.each([
    ['lacks a field', Base, Base.extend({ note: z.string().optional() }), row],
    ['has one more', Base.extend({ note: z.string() }), Base, { ...row, note: 'hi' }],
    ['has cleared one more', Base.extend({ note: z.string().optional() }), Base, row],
    ['has undeclared ones', Base.loose(), Base, { ...row, note: 'hi' }],
  ])('sets aside a write that %s', async (_, writer, reader, value) => {
    const world = await leftBy(auto(writer), value)
    await expectSetAside(world, world.instance(auto(reader)), 1)
  })

  it('reads one that has more, and hydrates one that has less', async () => {
    const world = await leftBy(auto(Base.extend({ note: z.string() })), { ...row, note: 'hi' })
    const cache = world.instance(auto(Base.extend({ tier: z.string() })), { hydrate: { tier: () => 'pro' } })
    expect(await world.run(cache.get('u'))).toEqual({ ...row, tier: 'pro' })
  })
})

describe.each(['apart', 'shared'])("commands, when the queue's store is %s", (where) => {
  const lockOf = (...versions) =>
    new Map([
      [
        'user',
        {
          compatibility: 'full',
          versions: versions.map(({ number, shapeId, shape }) => ({ version: number, id: shapeId, shape })),
        },
      ],
    ])
  const [both, second] = [lockOf(...v2.versions), lockOf(v2.versions[1])]
  const onlyV2 = contract('user').version(2, V2)

  function scene() {
    const world = behindFleet()
    const place = world.client().cache(contract('other').version(1, z.string()), { ttl: '1h' })[INSPECT]
    const refusals = async () =>
      (await world.run(publish(second, place, { force: true }))).findings.filter(
        (it) => it.severity === 'error',
      )
    return { world, place, refusals, queue: where === 'apart' ? world.queue : world.store }
  }

  it('publish refuses to retire a version whose last instance died with a write queued, until it is saved', async () => {
    const { world, place, refusals, queue } = scene()
    await world.run(publish(both, place))
    const line = lifeline()
    const old = world.instance(v1, { queue: line.wrap(queue), client: { store: line.wrap(world.store) } })
    await world.clock.advance(1000)
    await world.run(old.set('u', user1('u')))
    line.cut()
    await world.clock.advance(7_200_000)
    expect(await refusals()).toMatchObject([{ rule: 'writes-queued', version: 1 }])

    await world.run(world.instance(v2, { queue }).flush())
    await world.clock.advance(61_000)
    expect(await refusals()).toEqual([])
    expect(world.takeCodes()).toEqual(['STORE_UNAVAILABLE'])
  })

  it.runIf(where === 'apart').each(['up', 'down'])(
    "publish does not pass while it cannot know, after the cache's store is flushed and the queue is %s",
    async (state) => {
      const { world, place, refusals } = scene()
      await world.run(publish(both, place))
      const line = lifeline()
      const next = world.instance(v2, { queue: line.wrap(world.queue) })
      await leftBy(v1, user1('u'), world, { delay: '1h' })
      if (state === 'down') line.cut()
      const { keys } = await world.store.scan('sw', undefined, 1000)
      await Promise.all([...keys, 'sw!queues', 'sw!builds', 'sw!instances'].map(world.remove))
      while (!(await world.raw('sw!registry'))) await world.clock.advance(100)
      expect(await refusals()).toMatchObject([{ rule: 'writes-queued', version: 1 }])

      line.mend()
      await world.clock.advance(30_000)
      expect([await refusals(), await world.run(next.get('u'))]).toEqual([[], user2('u')])
      expect(world.takeCodes()).toEqual(state === 'down' ? ['STORE_UNAVAILABLE'] : [])
    },
  )

  it.runIf(where === 'apart')("a command that is given the queue's store needs no report", async () => {
    const world = await leftBy(v1, user1('u'))
    const other = contract('other').version(1, z.string())
    const place = world.client({ store: world.queue }).cache(other, { ttl: '1h' })[INSPECT]
    expect((await world.run(publish(second, place))).findings).toMatchObject([{ rule: 'writes-queued' }])
  })

  it('status shows what waits and what is set aside, which publish counts too, until it is replaced', async () => {
    const { world, place, refusals, queue } = scene()
    await leftBy(v1, user1('u'), world, { queue })
    const cache = world.instance(onlyV2, { queue, delay: '1h' })
    await world.run(cache.set('other', user2('other')))
    await world.clock.advance(10_000)
    const { queues, now } = await world.run(status(place))
    expect(queues).toMatchObject([{ contract: 'user', queued: { 2: 1 }, setAside: { 1: 1 } }])
    const lines = []
    printQueues({ line: (...parts) => lines.push(parts.flat().at(-1)) }, queues, now)
    expect(lines.join('\n')).toMatch(/user: 1 write of v2, the oldest for .*\n {2}Set aside: 1 write of v1/)
    expect(lines.join().includes('v2 may have been queued since')).toBe(where === 'apart')
    expect(await refusals()).toMatchObject([{ message: expect.stringContaining('0 waiting, 1 set aside') }])
    expect(world.takeCodes()).toEqual(['WRITE_SET_ASIDE'])

    await world.run(cache.set('u', user2('u')))
    await world.clock.advance(30_000)
    expect((await world.run(status(place))).queues[0].setAside).toEqual({})
    expect(await refusals()).toEqual([])
  })
})
