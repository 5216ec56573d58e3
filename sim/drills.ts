import { crc32 } from 'node:zlib'
import { CycleError } from '../src/index.js'
import { HEARTBEAT_MS } from '../src/registry/fleet.js'
import { attempt, invalidate, read, set, update } from './calls.js'
import type { Instance } from './instance.js'
import { liveKeyOf } from './model.js'
import { startInstance } from './operations.js'
import { ITEMS, type World } from './world.js'

/**
 * Short scripts whose right outcome is known exactly, since no command fails during them. Each seed ends with
 * one, on whichever releases and options it has left running.
 */
export const DRILLS: readonly ((world: World) => Promise<void>)[] = [
  busyKey,
  callOrder,
  stalledWrites,
  overtakenSet,
  setBesideRefresh,
  setBehindRefresh,
  setBesideEviction,
  deadHolder,
  ownMiss,
  lastMiss,
  readBesideSet,
  nestedLoads,
  lostLiveRecord,
]

const ROW = { group: 'x', roles: ['admin'], dollars: 5, status: 'open', skus: ['p'] } as const
const LEASE_MS = 2000

/** Tags that no value has, but that share a counter of the tally with the tags of `ROW`. */
const CLASHING_TAGS = ['ax', 'bx'].map((tag) => {
  for (let n = 0; ; n++) if ((crc32(`other${n}`) - crc32(tag)) % 16_384 === 0) return `other${n}`
})

/** Commands may overtake each other, but none fails. */
function prepare(world: World, ...keys: string[]): void {
  for (const key of keys) world.model.put(key, { ...ROW, roles: [...ROW.roles], skus: [...ROW.skus] })
  for (const { network } of world.running) network.setFaults({ latency: world.dice.pick([2, 10]) })
}

/** Sets a key, and gives the id of the value. */
function setNew(world: World, by: Instance, key: string): { id: string; done: Promise<void> } {
  const id = `#${world.model.data.length}`
  const done = set(world, by, [key]).then((resolved) => {
    if (!resolved) world.fail('writes', `${by.name}'s set of ${id} rejected, with no fault`)
  })
  return { id, done }
}

/** A key that the whole fleet sets faster than a round trip is never empty, whatever other tags are invalidated. */
async function busyKey(world: World): Promise<void> {
  const { dice, running } = world
  prepare(world, 'busy')
  await setNew(world, dice.pick(running), 'busy').done
  world.onlySet.add(`${ITEMS}busy`)
  const latest = new Map<Instance, string>()
  const calls: Promise<unknown>[] = []
  for (let count = 0; count < 8; count++) {
    const by = dice.pick(running)
    const { id, done } = setNew(world, by, 'busy')
    latest.set(by, id)
    calls.push(done)
    if (world.scenario.shares.tags > 0) calls.push(by.client.invalidateTags(CLASHING_TAGS))
    await world.sleep(dice.between(0, 6))
  }
  await Promise.all(calls)
  world.onlySet.clear()
  const found = await Promise.all(
    [...latest].map(async ([by, id]) => (await by.cache.peek('busy'))?.id === id),
  )
  if (!found.includes(true)) world.fail('writes', `a busy key ended with none of ${[...latest.values()]}`)
}

/** One instance's writes end in the order of the calls, though none is awaited. */
async function callOrder(world: World): Promise<void> {
  const by = world.dice.pick(world.running)
  prepare(world, 'ordered')
  let expected: string | undefined
  const calls = Array.from({ length: 5 }, () => {
    const kind = world.dice.pick(['set', 'set', 'set', 'delete', 'update'])
    if (kind === 'update' && expected) return update(world, by, 'ordered')
    if (kind === 'delete') {
      expected = undefined
      return invalidate(world, by, 'delete', { keys: ['ordered'] }, () => by.cache.delete('ordered'))
    }
    const { id, done } = setNew(world, by, 'ordered')
    expected = id
    return done
  })
  await Promise.all(calls)
  const found = (await by.cache.peek('ordered'))?.id
  if (found !== expected) world.fail('writes', `${by.name}'s writes ended with ${found}, and not ${expected}`)
}

/** A `set` and a load that stall for longer than a lease's term are stored all the same. */
async function stalledWrites(world: World): Promise<void> {
  const by = world.dice.pick(world.running)
  prepare(world, 'set late', 'loaded late')
  by.network.setFaults({ latency: 2 })
  world.calmOriginTime = 50
  const calls = [read(world, by, 'loaded late')]
  await world.sleep(30)
  const { id, done } = setNew(world, by, 'set late')
  await world.sleep(world.dice.between(0, 3))
  await by.stall(LEASE_MS + 300)
  await Promise.all([...calls, done])
  world.calmOriginTime = 1
  const isKept = world.model.named(id)?.storedAt !== undefined
  if (!isKept) world.fail('writes', `${by.name}'s set of ${id} was lost to a stall`)
  // With a shorter timeout, the load itself has run past it.
  if (world.scenario.timeout > LEASE_MS + 400 && !(await by.cache.peek('loaded late'))) {
    world.fail('writes', `${by.name}'s load was not stored after a stall`)
  }
}

/** A `set` that has claimed its key, and then stalls, does not undo a delete, though the key is loaded again meanwhile. */
async function overtakenSet(world: World): Promise<void> {
  const by = world.dice.pick(world.running)
  const other = world.running.find((it) => it !== by)
  if (!other) return
  prepare(world, 'overtaken')
  await read(world, by, 'overtaken')
  await world.sleep(100)
  by.network.setFaults({ latency: 2 })
  const { id, done } = setNew(world, by, 'overtaken')
  // By now the claim has reached the store, and often its reply has not come back.
  await world.sleep(2)
  const stalled = by.stall(300)
  await world.sleep(5)
  world.model.put('overtaken', { ...ROW, roles: [...ROW.roles], skus: [...ROW.skus] })
  await invalidate(world, other, 'delete', { keys: ['overtaken'] }, () => other.cache.delete('overtaken'))
  await read(world, other, 'overtaken')
  await Promise.all([stalled, done])
  if ((await by.cache.peek('overtaken'))?.id === id)
    world.fail('P3', `${by.name}'s set of ${id} undid a delete`)
}

/** A refresh is no later write, so a `set` that claimed the stale entry and then stalled is stored over it. */
async function setBesideRefresh(world: World): Promise<void> {
  const other = world.running.find(({ features }) => features.staleIfError)
  const by = world.running.find((it) => it !== other)
  if (!other || !by || world.oldCode) return
  prepare(world, 'refreshed')
  await setNew(world, other, 'refreshed').done
  await world.sleep(world.scenario.ttl + 10)
  by.network.setFaults({ latency: 2 })
  const { id, done } = setNew(world, by, 'refreshed')
  await world.sleep(2)
  const stalled = by.stall(300)
  await world.sleep(5)
  await read(world, other, 'refreshed')
  await Promise.all([stalled, done])
  if (world.model.named(id)?.storedAt === undefined)
    world.fail('writes', `${by.name}'s set of ${id} was lost to a refresh`)
}

/** A `set` that stalled gives way to a later one, even if that has been refreshed since. */
async function setBehindRefresh(world: World): Promise<void> {
  const { ttl } = world.scenario
  const other = world.running.find(({ features }) => features.staleIfError)
  const by = world.running.find((it) => it !== other)
  if (!other || !by || world.oldCode || ttl > LEASE_MS) return
  prepare(world, 'behind')
  await setNew(world, other, 'behind').done
  by.network.setFaults({ latency: 2 })
  const id = `#${world.model.data.length}`
  const done = set(world, by, ['behind'])
  await world.sleep(2)
  const stalled = by.stall(ttl + 500)
  await world.sleep(5)
  await setNew(world, other, 'behind').done
  await world.sleep(ttl + 10)
  await read(world, other, 'behind')
  await Promise.all([stalled, done])
  if ((await other.cache.peek('behind'))?.id === id)
    world.fail('P3', `${by.name}'s set of ${id} replaced a later one`)
}

/** A `set` whose key is evicted under it stores nothing, but local tiers must still let go of the older value. */
async function setBesideEviction(world: World): Promise<void> {
  const other = world.running.find(({ features }) => features.local)
  const by = world.running.find((it) => it !== other)
  if (!other || !by) return
  prepare(world, 'evicted')
  await setNew(world, other, 'evicted').done
  await world.sleep(50)
  await read(world, other, 'evicted')
  by.network.setFaults({ latency: 2 })
  const done = set(world, by, ['evicted'])
  await world.sleep(2)
  const stalled = by.stall(50)
  world.noteLost([`${ITEMS}evicted`])
  await world.store.write([{ key: `${ITEMS}evicted`, when: 'always', action: 'remove' }])
  await Promise.all([stalled, done])
  await world.sleep(50)
  await read(world, other, 'evicted')
}

/** A process that dies while it loads holds others up for one term, and their load is then stored. */
async function deadHolder(world: World): Promise<void> {
  const reader = world.dice.pick(world.running)
  world.model.put('orphan', { ...ROW, roles: [...ROW.roles], skus: [...ROW.skus] })
  const holder = startInstance(world)
  world.calmOriginTime = 100
  read(world, holder, 'orphan')
  await world.sleep(50)
  holder.crash()
  world.calmOriginTime = 1
  const diedAt = world.now
  await read(world, reader, 'orphan')
  if (world.now - diedAt > LEASE_MS + 200 || !(await reader.cache.peek('orphan'))) {
    world.fail('settle', `${reader.name} did not take over from a dead process within a lease's term`)
  }
}

/** A miss may be answered before it is stored, but the process's next read finds the entry all the same. */
async function ownMiss(world: World): Promise<void> {
  const by = world.dice.pick(world.running)
  prepare(world, 'own')
  // The commit must land within `storeTimeout`, and a tagged one takes three trips.
  by.network.setFaults({ latency: 5 })
  await read(world, by, 'own')
  if (!(await by.cache.peek('own'))) world.fail('writes', `${by.name} did not find what it had just loaded`)
}

/** A process that reads once and closes leaves its entry in the store. */
async function lastMiss(world: World): Promise<void> {
  const by = world.dice.pick(world.running)
  prepare(world, 'last')
  const answer = await read(world, by, 'last')
  await by.close()
  if (world.model.named(answer?.value?.id)?.storedAt === undefined)
    world.fail('writes', `${by.name} closed before what it had loaded was stored`)
}

/** A slow read may ask for a tag's token before a `set` mints it, and find that set's entry. It must not evict that. */
async function readBesideSet(world: World): Promise<void> {
  const by = world.running.find(({ features }) => features.tagScheme)
  const reader = world.running.find((it) => it !== by)
  if (!by || !reader) return
  prepare(world, 'raced')
  by.network.setFaults({})
  reader.network.setFaults({ latency: 20 })
  const tags = [`${by.features.tagScheme}${ROW.group}`]
  for (let round = 0; round < 6; round++) {
    await invalidate(world, by, 'invalidateTags', { tags }, () => by.client.invalidateTags(tags))
    const reading = read(world, reader, 'raced')
    await world.sleep(10)
    await Promise.all([reading, set(world, by, ['raced'])])
  }
}

/** Loaders that read their own cache end, whatever `maxLoads` is, and one that reads its own key is told so. */
async function nestedLoads(world: World): Promise<void> {
  const by = world.dice.pick(world.running)
  const keys = world.dice.some(['child of p', 'p', 'child of child of p', 'child of q'])
  prepare(world, ...keys, 'p', 'q', 'child of p', 'loop')
  const values = await attempt(world, by, `getMany ${keys}`, 'read', () => by.cache.getMany(keys))
  if (!values?.every(Boolean)) world.fail('settle', `${by.name}'s nested loads did not end`)
  const error = await by.cache.get('loop').catch((reason) => reason)
  if (!(error instanceof CycleError)) world.fail('settle', `a loader that read its own key gave ${error}`)
}

/** Instances put a go-live record back, with its time, if the store loses it. */
async function lostLiveRecord(world: World): Promise<void> {
  const by = world.running.find(({ release }) => release.kept.length > 1 || release.isAuto)
  if (!by) return
  // An idle instance restores nothing until it is next used.
  await by.cache.peek('shared')
  const key = liveKeyOf(by.release)
  const [before] = await world.store.read([key])
  world.noteLost([key])
  await world.store.write([{ key, when: 'always', action: 'remove' }])
  await world.sleep(2 * HEARTBEAT_MS + 100)
  const [after] = await world.store.read([key])
  if (before && !(Number(`${after}`) <= Number(`${before}`))) {
    world.fail('P1', `v${by.release.version} went live at ${before}, and its record came back as ${after}`)
  }
}
