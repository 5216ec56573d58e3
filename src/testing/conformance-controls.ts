import assert from 'node:assert/strict'
import { type Claim, type Grant, type Listing, type Roster, WANT_MEMORY_MS } from '../store/store.js'
import { APPLIED, type Cases, type Kit, LONG, put, remove, SHORT } from './conformance-kit.js'

type Claimer = (instance: string, claim: Partial<Claim>) => Promise<Grant>

function claimer({ store, key }: Kit, name: string, limits: Partial<Claim>): Claimer {
  let sequence = 0
  const idle = { held: 0, ttl: LONG, urgent: 0, background: 0, concurrency: 10, perSecond: undefined }
  return (instance, claim) =>
    store.claim(key(name), { ...idle, ...limits, instance, sequence: ++sequence, ...claim })
}

/** Plays claims in turn and compares what each is granted. A run so slow that a want lapsed is repeated. */
async function expectGrants(
  kit: Kit,
  limits: Partial<Claim>,
  steps: readonly (readonly [instance: string, claim: Partial<Claim>, granted: number])[],
): Promise<void> {
  const granted: number[] = []
  let run = 0
  await kit.until('the claims run quickly enough', async () => {
    const claim = claimer(kit, `budget${run++}`, limits)
    const start = kit.store.now()
    granted.length = 0
    for (const [instance, position] of steps) granted.push((await claim(instance, position)).granted)
    return kit.store.now() - start < WANT_MEMORY_MS - 20
  })
  assert.deepEqual(
    granted,
    steps.map((step) => step[2]),
  )
}

export const controlCases: Cases = {
  async 'claim grants what is free and reports the fleet'(kit) {
    const claim = claimer(kit, 'budget', {})
    await claim('a', { urgent: 2, background: 5 })
    const grant = await claim('b', { background: 5 })
    assert.deepEqual(grant, { granted: 3, concurrency: 10, perSecond: undefined, inUse: 10, instances: 2 })
    assert.equal((await claim('a', { held: 4 })).inUse, 7)
  },

  async 'a claim with the sequence 0 only gets a report'(kit) {
    const claim = claimer(kit, 'budget', {})
    const look = (): Promise<Grant> => claim('observer', { sequence: 0, urgent: 1, concurrency: 99 })
    assert.equal((await look()).inUse, 0)
    await claim('a', { urgent: 3 })
    assert.deepEqual(await look(), {
      granted: 0,
      concurrency: 10,
      perSecond: undefined,
      inUse: 3,
      instances: 2,
    })
    assert.equal((await claim('a', { held: 3 })).instances, 1)
  },

  async 'a throttle raises or lowers the limits, and is not remembered'(kit) {
    const claim = claimer(kit, 'budget', { background: 50 })
    assert.equal((await claim('a', { throttle: { concurrency: 20 } })).granted, 20)
    assert.equal((await claim('a', { throttle: { concurrency: 0 } })).granted, 0)
    assert.equal((await claim('a', { throttle: { perSecond: 1 } })).granted, 1)
    const { concurrency, perSecond } = await claim('b', {})
    assert.deepEqual([concurrency, perSecond], [10, undefined])
  },

  async 'a repeated or late claim changes nothing'(kit) {
    const claim = claimer(kit, 'budget', {})
    await claim('a', { sequence: 5, urgent: 3 })
    for (const sequence of [5, 4]) {
      const grant = await claim('a', { sequence, urgent: 1, concurrency: 1 })
      assert.deepEqual([grant.granted, grant.inUse, grant.concurrency], [0, 3, 10])
    }
  },

  async 'the lowest limits apply, until their instance states others'(kit) {
    const claim = claimer(kit, 'budget', {})
    await claim('a', { concurrency: 2 })
    await claim('b', { perSecond: 1000.5 })
    const low = await claim('c', { urgent: 9, perSecond: 2000 })
    assert.deepEqual([low.granted, low.concurrency, low.perSecond], [2, 2, 1000.5])
    await claim('a', { concurrency: 20 })
    const high = await claim('b', {})
    assert.deepEqual([high.concurrency, high.perSecond], [10, 2000])
  },

  async 'the slots of a silent instance lapse'(kit) {
    const claim = claimer(kit, 'budget', { concurrency: 2 })
    await claim('lasting', { urgent: 1 })
    assert.equal((await claim('dead', { urgent: 1, ttl: SHORT })).granted, 1)
    await kit.until('its slot lapses', async () => (await claim('next', {})).inUse === 1)
    assert.equal((await claim('next', { urgent: 2 })).granted, 1)
  },

  "background work yields to another instance's urgent want": (kit) =>
    expectGrants(kit, { concurrency: 4 }, [
      ['a', { background: 4 }, 4],
      ['b', { urgent: 3 }, 0],
      ['a', { background: 4 }, 1],
      ['b', { urgent: 3 }, 3],
    ]),

  async 'a want that is not repeated is forgotten'(kit) {
    const claim = claimer(kit, 'budget', { concurrency: 1 })
    await claim('a', { background: 1 })
    await claim('gone', { urgent: 1 })
    await kit.wait(WANT_MEMORY_MS + 20)
    assert.equal((await claim('a', { background: 1 })).granted, 1)
  },

  'instances that compete get a share each': (kit) =>
    expectGrants(kit, { concurrency: 9 }, [
      ['a', { background: 99 }, 9],
      ['b', { background: 99 }, 0],
      ['a', { background: 99 }, 5],
      ['b', { background: 99 }, 4],
    ]),

  'a single slot goes to whoever has waited longest': (kit) =>
    expectGrants(kit, { concurrency: 1 }, [
      ['a', { urgent: 9 }, 1],
      ['b', { urgent: 9 }, 0],
      ['c', { urgent: 9 }, 0],
      ['a', { urgent: 1 }, 1],
      ['a', { urgent: 9 }, 0],
      ['c', { urgent: 9 }, 0],
      ['b', { urgent: 9 }, 1],
      ['b', { urgent: 9 }, 0],
      ['a', { urgent: 9 }, 0],
      ['c', { urgent: 9 }, 1],
    ]),

  'background work leaves a rate token to an urgent want': (kit) =>
    expectGrants(kit, { concurrency: 2, perSecond: 0.01 }, [
      ['a', { held: 2 }, 0],
      ['b', { urgent: 1 }, 0],
      ['a', { background: 1 }, 0],
      ['b', { urgent: 1 }, 1],
      ['b', { urgent: 1 }, 0],
    ]),

  async 'no second holds more grants than perSecond'(kit) {
    const perSecond = 100
    const claim = claimer(kit, 'budget', { concurrency: 1000, perSecond })
    const grants: { sent: number; received: number }[] = []
    await kit.until('more than a second of grants is made', async () => {
      const sent = kit.store.now()
      const { granted } = await claim('a', { urgent: 1000 })
      for (let count = 0; count < granted; count++) grants.push({ sent, received: kit.store.now() })
      return grants.length > perSecond + 10
    })
    for (const [index, last] of grants.slice(perSecond).entries()) {
      assert.ok(last.received - (grants[index]?.sent ?? 0) >= 1000)
    }
  },

  async 'a roster adds, renews, removes and expires members'({ store, key, until }) {
    const roster = key('roster')
    const nothing = { members: new Map(), since: undefined }
    assert.deepEqual(await store.roster(roster), nothing)
    assert.deepEqual(await store.roster(roster, { member: 'a', value: null, ttl: LONG }), nothing)
    const { since } = await store.roster(roster, { member: 'a', value: 'old', ttl: LONG })
    assert.ok(Math.abs(store.now() - (since ?? 0)) < 60_000)
    await store.roster(roster, { member: 'a', value: 'é', ttl: LONG })
    await store.roster(roster, { member: '', value: '', ttl: LONG })
    const added = await store.roster(roster, { member: 'brief', value: 'B', ttl: SHORT })
    assert.deepEqual(Object.fromEntries(added.members), { a: 'é', '': '', brief: 'B' })
    await until('the member expires', async () => !(await store.roster(roster)).members.has('brief'))
    await store.roster(roster, { member: '', value: null, ttl: SHORT })
    assert.deepEqual(await store.roster(roster, { member: 'a', value: null, ttl: SHORT }), {
      ...nothing,
      since,
    })
  },

  async 'a short listing of a roster, if one is given, has all that was asked for'({ store, key }) {
    const roster = key('roster')
    const put = (member: string, value: string, listing?: Listing): Promise<Roster> =>
      store.roster(roster, { member, value, ttl: LONG, listing })
    await put('old', '10 é', 'none')
    await put('twin', '10 é', 'none')
    await put('short', '0', 'values')
    await put('new', '20 é', { from: '15' })
    const starts = await put('new', '30 é', { from: '15' })
    const values = await put('twin', '10 é', 'values')
    const all = { old: '10 é', twin: '10 é', short: '0', new: '30 é' }
    assert.deepEqual(Object.fromEntries((await store.roster(roster)).members), all)
    assert.deepEqual(new Set(values.members.values()), new Set(Object.values(all)))
    assert.equal(values.size ?? values.members.size, 4)
    if (starts.size === undefined) return assert.deepEqual(Object.fromEntries(starts.members), all)
    assert.equal(starts.size, 4)
    assert.deepEqual([...starts.members.keys()].sort(), ['new', 'short'])
    assert.equal(starts.members.get('short'), '0')
    assert.match(starts.members.get('new') ?? '', /^[23]0$/)
  },

  async 'a roster that lapsed starts anew'({ store, key, until }) {
    const change = { member: 'a', value: 'A', ttl: SHORT }
    const first = await store.roster(key('roster'), change)
    await until('the roster expires', async () => (await store.roster(key('roster'))).since === undefined)
    assert.ok(((await store.roster(key('roster'), change)).since ?? 0) > (first.since ?? Infinity))
  },

  async 'a tally tells when names were last bumped'({ store, key }) {
    const tally = (bump: string[], ask: string[]) => store.tally(key('tally'), { bump, ask, ttl: LONG })
    const { epoch, ...empty } = await tally([], ['a'])
    assert.deepEqual(empty, { count: 0, latest: 0 })
    assert.deepEqual(await tally(['a', 'count'], ['a']), { epoch, count: 1, latest: 1 })
    assert.deepEqual(await tally(['b'], ['count', 'c']), { epoch, count: 2, latest: 1 })
    assert.deepEqual(await tally([], ['b', 'a']), { epoch, count: 2, latest: 2 })
    assert.deepEqual(await tally([], []), { epoch, count: 2, latest: 0 })
  },

  async 'a tally lasts for its longest ttl, then gets a new epoch'({ store, key, wait }) {
    const tally = (name: string, ttl: number) => store.tally(key(name), { bump: ['a'], ask: [], ttl })
    const lasting = await tally('lasting', LONG)
    await tally('lasting', SHORT)
    const brief = await tally('brief', SHORT)
    await wait(2 * SHORT)
    const successor = await tally('brief', SHORT)
    assert.deepEqual([successor.epoch === brief.epoch, successor.count], [false, 1])
    assert.deepEqual(await tally('lasting', SHORT), { ...lasting, count: 3 })
  },

  async 'budgets, rosters and tallies are keys like any other'(kit) {
    const { store, key, prefix, write, text, scanAll } = kit
    const claim = claimer(kit, 'control', {})
    const control = key('control')
    let member = 0
    // Each gives 1 on a fresh key, and more on one that it has used before.
    const uses = [
      async () => (await claim(`${member++}`, {})).instances,
      async () => (await store.roster(control, { member: `${member++}`, value: '', ttl: LONG })).members.size,
      async () => (await store.tally(control, { bump: ['a'], ask: [], ttl: LONG })).count,
    ]
    for (const use of uses) {
      assert.deepEqual([await use(), await use()], [1, 2])
      assert.deepEqual(await scanAll(prefix), [control])
      assert.equal(await text(control), null)
      assert.deepEqual(await write(remove(control)), APPLIED)
      assert.deepEqual(await scanAll(prefix), [])
      assert.equal(await use(), 1)
      assert.deepEqual(await write(put(control, 'bytes', 'absent')), APPLIED)
      assert.equal(await use(), 1)
    }
  },
}
