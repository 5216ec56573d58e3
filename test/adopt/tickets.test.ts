import ms from 'ms'
import { expect, test } from 'vitest'
import type { Entry } from '../../src/entry/format.js'
import { parseStored } from '../../src/entry/parse.js'
import { user1, user2, v2 } from '../support/fleet.js'
import { ADOPT, adoptingFleet } from './world.js'

/** Has old code write these bytes now, and gives the ticket of the entry that they become. */
async function ticketOf({ oldSet, run, raw }, users, written: unknown = user1('1', 'Bo')) {
  await oldSet('1', written)
  expect(await run(users.peek('1'))).toEqual(user2('1', 'Bo'))
  return (parseStored(await raw('sw:user:1')) as Entry).ticket
}

test('the ticket is 0 where nothing shows when old code wrote', async () => {
  const world = adoptingFleet()
  expect(await ticketOf(world, world.cache())).toBe(0)
})

test.each([
  ['a delete', '3h', (users) => users.delete('1')],
  ['a set that has since expired', '3h', (users) => users.set('1', user2('1'))],
  ['a load that has since expired', '90m', (users) => users.get('1')],
  [
    'a load that failed',
    '1m',
    (users, { load }) => load.mockRejectedValue(new Error()) && users.get('1').catch(() => {}),
  ],
  [
    'the adoption of what it replaced',
    '1m',
    (users, { oldSet }) => oldSet('1', user1('1')).then(() => users.get('1')),
  ],
] as const)('it is the time of %s, %s before', async (_, later, act) => {
  const world = adoptingFleet()
  const at = world.store.now()
  await world.run(act(world.cache(), world))
  await world.clock.advance(ms(later))
  expect(await ticketOf(world, world.cache())).toBe(at)
})

test('a later miss does not shorten the record of a delete', async () => {
  const world = adoptingFleet()
  const [users, at] = [world.cache(), world.store.now()]
  await world.run(users.delete('1').then(() => users.get('1')))
  await world.clock.advance(ms('3h'))
  expect(await ticketOf(world, users)).toBe(at)
})

test.each([
  ['is taken as it is', -500, -500],
  ["yields to the order of events, if old code's clock is behind", -5000, -1000],
  ["is never in the future, if old code's clock is ahead", 5000, 0],
])('a creation time %s', async (_, created, expected) => {
  const world = adoptingFleet()
  const users = world.cache({ adopt: { ...ADOPT, format: 'bentocache' } })
  await world.run(users.delete('1'))
  await world.clock.advance(1000)
  const now = world.store.now()
  expect(await ticketOf(world, users, { value: user1('1', 'Bo'), createdAt: now + created })).toBe(
    now + expected,
  )
})

test('a second role survives a load by code from before stillwarm', async () => {
  const { client, oldSet, run, clock } = adoptingFleet()
  await oldSet('before', user1('before'))
  const load = (id) => ({ ...user2(id), roles: ['admin', 'billing'] })
  const users = client().cache(v2, { ttl: '1h', load, adopt: ADOPT })
  await clock.advance(10)
  await run(users.delete('1'))
  await oldSet('1', user1('1'))
  expect(await run(users.getMany(['before', '1']))).toEqual([user2('before'), load('1')])
})
