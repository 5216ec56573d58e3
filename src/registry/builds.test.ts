import { expect, test } from 'vitest'
import { fleet, v1, v2, v3 } from '../../test/support/fleet.js'
import { Keyspace } from '../store/keyspace.js'
import { StoreLink } from '../store/link.js'
import { Activity } from './activity.js'
import { type Fleet, HEARTBEAT_MS, toFleet } from './fleet.js'
import { Presence } from './presence.js'
import { summon } from './summons.js'

test('short listings show an instance the fleet that whole ones would', async () => {
  const world = fleet()
  const { store, clock } = world
  let wholeListings = 0
  const roster = (key, change) => {
    if (!change?.listing) wholeListings++
    return store.roster(key, change)
  }
  const options = { clock, timeout: 500, probeKey: 'probe', onError() {}, onCircuit() {} }
  const place = { link: new StoreLink({ ...store, roster }, options), keyspace: new Keyspace('sw') }
  let seen: Fleet
  const onBeat = (sighting) => (seen = sighting.fleet)
  const activity = new Activity(() => true)
  new Presence({ ...place, clock, instance: 'me', activity, onBeat, onConflict() {} }).add(v3, 1000)
  await clock.advance(1)

  const outline = ({ builds, unknownInstances, since }) => ({
    builds: builds.map((it) => ({ ...it, instances: it.instances > 0 })),
    isUnknown: unknownInstances > 0,
    since,
  })
  /** Makes a change just after one heartbeat, and gives how many whole listings the next one took. */
  async function afterChange(change) {
    await clock.run(change())
    wholeListings = 0
    await clock.advance(HEARTBEAT_MS - 1)
    const whole = toFleet(await store.roster('sw!instances'), await store.roster('sw!builds'))
    expect(outline(seen)).toEqual(outline(whole))
    await clock.advance(1)
    return wholeListings
  }
  async function start(contract) {
    const client = world.client()
    client.cache(contract, { ttl: '1h' })
    await client.ready()
    return client
  }
  const visit = async (contract) => (await start(contract)).close()
  const nothing = async () => {}

  expect(await afterChange(nothing)).toBe(0)
  expect(await afterChange(() => visit(v1))).toBe(1)
  expect(await afterChange(() => Promise.all([start(v2), start(v2)]))).toBe(1)
  for (let beats = 0; beats < 4; beats++) expect(await afterChange(nothing)).toBe(0)
  expect(await afterChange(() => visit(v1)), 'a known build that ran between two heartbeats').toBe(0)
  expect(await afterChange(() => summon(place, 'user'))).toBe(1)
  const unflag = () => store.roster('sw!builds', { member: 'summons:user', value: null, ttl: 1 })
  expect(await afterChange(unflag)).toBe(1)
  expect(await afterChange(() => world.remove('sw!builds'))).toBe(1)
})
