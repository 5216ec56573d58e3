import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { sleep } from '../../src/base/clock.js'
import { contract } from '../../src/index.js'
import { seededRandom } from '../../src/testing/seeded-random.js'
import { deferred, range, user1, user2 } from '../support/fleet.js'
import { ADOPT, adoptingFleet } from './world.js'

const CUSTOM = { decode: (bytes) => JSON.parse(`${bytes}`), encode: (value) => JSON.stringify(value) }
const isMirror = ({ key, action }) => key === 'user:1' && action === 'put'

describe.each([
  ['signed', ADOPT],
  ['marked by a control key', { ...ADOPT, format: CUSTOM }],
])('a mirror that is %s', (_, adopt) => {
  test('is taken back if a delete overtook it, and never adopted if it lands again', async () => {
    const { cache, delaying, run, oldGet, load } = adoptingFleet()
    const [wire, other] = [delaying(isMirror), cache({ adopt })]
    load.mockReturnValueOnce(user2('1', 'stale'))
    const loading = cache({ adopt }, wire.client).get('1')
    await wire.reached()
    await run(other.delete('1'))
    wire.release()
    await run(loading)
    expect(await oldGet('1')).toBeNull()
    await wire.repeatAlone()
    expect(await oldGet('1')).toEqual(user1('1', 'stale'))
    expect(await run(other.get('1'))).toEqual(user2('1', 'loaded'))
  })

  test('does not come back after an instance without adopt deletes', async () => {
    const { cache, run } = adoptingFleet()
    await run(cache({ adopt }).set('1', user2('1')))
    await run(cache({ adopt: undefined }).delete('1'))
    expect(await run(cache({ adopt }).get('1'))).toEqual(user2('1', 'loaded'))
  })
})

test('an entry that was adopted halfway through a delete does not outlive it', async () => {
  const { cache, delaying, oldSet, run } = adoptingFleet()
  await oldSet('1', user1('1'))
  const wire = delaying(({ key }) => key === 'user:1')
  const deleting = cache({}, wire.client).delete('1')
  await wire.reached()
  expect(await run(cache().get('1'))).toEqual(user2('1'))
  wire.release()
  await run(deleting)
  expect(await run(cache({ adopt: undefined }).peek('1'))).toBeUndefined()
})

test('what was read before a delete is not adopted after it', async () => {
  const { cache, delaying, oldSet, run } = adoptingFleet()
  await oldSet('1', user1('1'))
  const wire = delaying(({ action }) => action === 'mint')
  const reading = cache({}, wire.client).peek('1')
  await wire.reached()
  await run(cache().delete('1'))
  wire.release()
  await run(reading)
  expect(await run(cache({ adopt: undefined }).peek('1'))).toBeUndefined()
})

test("old code's set beats a load that began before it", async () => {
  const { cache, oldSet, oldGet, run, load, turn } = adoptingFleet()
  const [users, slow] = [cache(), deferred()]
  load.mockReturnValueOnce(slow.promise)
  const early = users.get('1')
  await turn()
  await oldSet('1', user1('1', 'newer'))
  const late = users.get('1')
  await turn()
  slow.resolve(user2('1', 'stale'))
  expect(await run(Promise.all([early, late]))).toEqual([user2('1', 'stale'), user2('1', 'newer')])
  expect(await oldGet('1')).toEqual(user1('1', 'newer'))
})

test("an update starts again from old code's write", async () => {
  const { cache, oldSet, oldGet, run } = adoptingFleet()
  await oldSet('1', user1('1'))
  const edit = async (user) => {
    if (user.name === 'Ada') await oldSet('1', user1('1', 'Bo'))
    return { ...user, name: `${user.name}!` }
  }
  await run(cache().update('1', edit))
  expect(await oldGet('1')).toEqual(user1('1', 'Bo!'))
})

test('a value that old code deleted during a refresh is not served stale', async () => {
  const { cache, oldDelete, run, clock, load } = adoptingFleet()
  const users = cache({ ttl: 1000, staleIfError: '1m', adopt: { ...ADOPT, format: 'bentocache' } })
  await run(users.get('1'))
  await clock.advance(2000)
  load.mockImplementationOnce(() => oldDelete('1').then(() => Promise.reject(new Error('down'))))
  await expect(run(users.get('1'))).rejects.toThrow('down')
})

test('of two sets that overlap, one wins on both sides', async () => {
  const { cache, oldSet, oldGet, run } = adoptingFleet()
  await oldSet('1', user1('1'))
  await run(Promise.all([cache().set('1', user2('1', 'Bo')), cache().set('1', user2('1', 'Cy'))]))
  const { name } = await run(cache().peek('1'))
  expect(['Bo', 'Cy']).toContain(name)
  expect(await oldGet('1')).toEqual(user1('1', name))
})

test('an update that changes nothing ends, where the old bytes bear no signature', async () => {
  const { client, run } = adoptingFleet()
  const counts = client().cache(contract('count').version(1, z.number()), {
    ttl: '1h',
    load: () => 1,
    adopt: ADOPT,
  })
  expect([await run(counts.update('1', (n) => n)), await run(counts.peek('1'))]).toEqual([1, 1])
})

test("one process's writes keep their order", async () => {
  const { cache, run } = adoptingFleet()
  const users = cache()
  await run(Promise.all([users.delete('1'), users.set('1', user2('1', 'Bo'))]))
  expect(await run(users.peek('1'))).toEqual(user2('1', 'Bo'))
})

test('a set that loses its lease to an adoption is stored over what was adopted', async () => {
  const { cache, delaying, oldSet, run, remove } = adoptingFleet()
  await oldSet('1', user1('1'))
  const wire = delaying(isMirror)
  const setting = cache({}, wire.client).set('1', user2('1', 'Bo'))
  await wire.reached()
  await remove('sw:user:1')
  await run(cache().get('1'))
  wire.release()
  await run(setting)
  expect(await run(cache({ adopt: undefined }).peek('1'))).toEqual(user2('1', 'Bo'))
})

test.each(['set', 'delete'])('a %s that fails leaves both keys untrusted', async (method) => {
  const { cache, client, line, oldSet, oldGet, run, takeErrors } = adoptingFleet()
  await oldSet('1', user1('1'))
  const wire = line()
  const users = cache({}, client({ store: wire.store }))
  await run(users.get('1'))
  await oldSet('1', user1('1', 'Bo'))
  wire.state = 'failing'
  await expect(run(users[method]('1', user2('1')))).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' })
  wire.state = 'up'
  expect([await run(users.peek('1')), await oldGet('1')]).toEqual([undefined, null])
  takeErrors()
})

test('while some instances have dropped adopt, nothing old comes back and nothing is reloaded', async () => {
  const { cache, oldSet, run, load } = adoptingFleet()
  const [still, dropped] = [cache(), cache({ adopt: undefined })]
  await oldSet('1', user1('1'))
  await run(still.get('1'))
  expect(await run(dropped.get('1'))).toEqual(user2('1'))
  await run(dropped.set('1', user2('1', 'Bo')))
  expect(await run(still.get('1'))).toEqual(user2('1', 'Bo'))
  expect(load).not.toHaveBeenCalled()
  await run(dropped.delete('1'))
  expect(await run(still.peek('1'))).toBeUndefined()
})

test("losing the tally does not undo a tag's invalidation", async () => {
  const { cache, client, oldSet, run, remove, turn } = adoptingFleet()
  await oldSet('1', user1('1'))
  const own = client()
  const users = cache({ tags: () => ['staff'] }, own)
  await turn()
  await run(own.invalidateTags(['staff']))
  await remove('sw!tags')
  expect(await run(users.peek('1'))).toBeUndefined()
})

test('nor does losing it during the invalidation, before its epoch is pinned', async () => {
  const { cache, delaying, oldSet, run, remove, turn } = adoptingFleet()
  await oldSet('1', user1('1'))
  const wire = delaying(({ key }) => key === 'sw!tag:staff')
  const users = cache({ tags: () => ['staff'] }, wire.client)
  await turn()
  const invalidating = wire.client.invalidateTags(['staff'])
  await turn()
  await remove('sw!tags')
  await remove('sw!adopt-epoch')
  wire.release()
  await run(invalidating)
  expect(await run(users.peek('1'))).toBeUndefined()
})

test("a late copy of a placeholder does not hide old code's delete", async () => {
  const { cache, delaying, run, remove, load, turn } = adoptingFleet()
  const [wire, origin] = [delaying(isMirror), deferred()]
  load.mockReturnValueOnce(origin.promise)
  const users = cache({ adopt: { ...ADOPT, format: 'telejson' } }, wire.client)
  const loading = users.get('1')
  await wire.reached()
  wire.release()
  await turn()
  expect(load).toHaveBeenCalledOnce()
  await remove('user:1')
  await wire.repeat()
  origin.resolve(user2('1', 'stale'))
  await run(loading)
  expect(await run(users.peek('1'))).toBeUndefined()
})

test("a late copy of a set that filled the old key does not undo old code's delete", async () => {
  const { cache, delaying, run, remove, oldGet } = adoptingFleet()
  const wire = delaying(isMirror)
  const users = cache({}, wire.client)
  const setting = users.set('1', user2('1', 'deleted'))
  await wire.reached()
  wire.release()
  await run(setting)
  expect(await oldGet('1')).toEqual(user1('1', 'deleted'))
  await remove('user:1')
  await wire.repeat()
  expect([await run(users.peek('1')), await oldGet('1')]).toEqual([undefined, null])
})

test('a set is stored over an adoption of what old code wrote while it was under way', async () => {
  const { cache, delaying, oldSet, oldGet, run, clock } = adoptingFleet()
  await run(cache().set('1', user2('1')))
  let mints = 0
  const wire = delaying(({ action }) => action === 'mint' && ++mints === 2)
  const adopt = { ...ADOPT, format: 'cachified' }
  const setting = cache({ adopt }, wire.client).set('1', user2('1', 'Bo'))
  await wire.reached()
  await clock.advance(10)
  await oldSet('1', { value: user1('1', 'slow load'), metadata: { createdTime: clock.now(), ttl: null } })
  expect(await run(cache({ adopt }).get('1'))).toEqual(user2('1', 'slow load'))
  wire.release()
  await run(setting)
  expect([await run(cache({ adopt }).peek('1')), (await oldGet('1')).value]).toEqual([
    user2('1', 'Bo'),
    user1('1', 'Bo'),
  ])
})

test.each([
  ['signed', z.string(), (n) => `${n}`],
  ['numbers, which repeat', z.number(), (n) => n % 2],
])('a key that instances only ever set is never empty, with mirrors that are %s', async (_, schema, nth) => {
  const { client, store, clock, run, oldGet } = adoptingFleet()
  const random = seededRandom(3)
  const pause = (most) => sleep(clock, Math.floor(random() * most))
  const slowly = (send) => (batch) => pause(6).then(() => send(batch))
  const versions = contract('user').version(1, schema)
  const [reader, ...writers] = range(4).map(() =>
    client({ store: { ...store, read: slowly(store.read), write: slowly(store.write) } }).cache(versions, {
      ttl: '1h',
      adopt: ADOPT,
    }),
  )
  await run(reader.set('1', nth(0)))
  for (let round = 0; round < 60; round++) {
    const sets = writers.map((it, at) => pause(20).then(() => it.set('1', nth(round * 3 + at))))
    const reads = range(4).map(() => pause(40).then(() => reader.get('1')))
    expect(await run(Promise.all(reads)), `round ${round}`).not.toContain(undefined)
    await run(Promise.all(sets))
    const value = await run(reader.get('1'))
    expect([0, 1, 2].map((at) => nth(round * 3 + at))).toContain(value)
    expect(await oldGet('1')).toBe(value)
  }
})
