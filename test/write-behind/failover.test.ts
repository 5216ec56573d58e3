import { describe, expect, it } from 'vitest'
import { deferred, metered, range } from '../support/fleet.js'
import { behindFleet, counts, lifeline } from './support.js'

const LEDGER = 'sw!queue:{count}:ledger'
const RECORD = 'sw!queue:{count}:write:k'
const pairs = (count) => range(count).map((key) => [key, 1])
const isPutOf = (wanted) => (write) => write.key === wanted && write.action === 'put'

/** Gives what takes a key back to what it holds now, as a failover would. Nobody is told. */
async function replicaOf({ queue }, key) {
  const [bytes] = await queue.read([key])
  const change = bytes ? { action: 'put', bytes, ttl: 'forever' } : { action: 'remove' }
  return () => queue.write([{ key, when: 'always', ...change }])
}

/** A view of the queue in which the first write that matches is made by `instead`. */
function intercepting({ queue }, matches, instead) {
  let isArmed = true
  async function write(writes) {
    if (!isArmed || !writes.some(matches)) return queue.write(writes)
    isArmed = false
    return instead(() => queue.write(writes))
  }
  return { ...queue, write }
}

/** Leaves a backlog, some of whose pages have their keys spilled. */
async function withBacklog(world) {
  await world.run(world.instance(counts, { client: world.withoutBudget }).setMany(pairs(800)))
  await world.clock.advance(100)
  const spilled = (await world.held()).filter((key) => key.includes(':page:'))
  expect(spilled).toHaveLength(3)
  return spilled
}

describe.each(['no backlog', 'a backlog'])('a failover that loses a listing, with %s', (kind) => {
  async function scene() {
    const world = behindFleet()
    if (kind === 'a backlog') await withBacklog(world)
    const loseListing = await replicaOf(world, LEDGER)
    const idle = (options = {}) => world.instance(counts, { client: world.withoutBudget, ...options })
    async function writeAndDie() {
      const line = lifeline()
      const queue = intercepting(world, isPutOf(RECORD), (send) => {
        line.cut()
        return loseListing().then(send)
      })
      const writing = idle({ queue: line.wrap(queue) }).set('k', 1)
      await world.run(writing.catch(() => {}))
      world.takeErrors()
    }
    async function saved() {
      await world.run(world.instance().flush())
      world.takeErrors()
      return world.rows.get('k')
    }
    return { world, loseListing, idle, writeAndDie, saved }
  }

  it('loses no write that is then acknowledged', async () => {
    const { world, loseListing, idle, saved } = await scene()
    const queue = intercepting(world, isPutOf(RECORD), (send) => loseListing().then(send))
    await world.run(idle({ queue }).set('k', 1))
    expect(await saved()).toBe(1)
  })

  it('loses no write that replaces that of a writer who died', async () => {
    const { world, idle, writeAndDie, saved } = await scene()
    await writeAndDie()
    await world.run(idle().set('k', 2))
    expect(await saved()).toBe(2)
  })

  it.each([
    ['runs on', (world) => world.sleep(1100)],
    ['is closed at once', (_, { client }) => client.close()],
  ])('saves the write of a writer who died, once it is served by a reader that %s', async (_, next) => {
    const { world, idle, writeAndDie, saved } = await scene()
    const reader = idle()
    await writeAndDie()
    expect(await world.run(reader.get('k'))).toBe(1)
    await world.run(next(world, reader))
    expect(await saved()).toBe(1)
  })
})

it('saves a write whose listing is lost while an earlier write of its key is being saved', async () => {
  const world = behindFleet()
  const saver = world.instance(counts, { saveMany: metered(world, 1000, world.save) })
  await world.run(saver.set('k', 1).then(() => world.sleep(200)))
  const loseListing = await replicaOf(world, LEDGER)
  const queue = intercepting(world, isPutOf(RECORD), (send) => loseListing().then(send))
  await world.run(world.instance(counts, { queue, client: world.withoutBudget }).set('k', 2))
  await world.run(saver.flush())
  expect(world.rows.get('k')).toBe(2)
})

describe("a failover that loses a saver's removal", () => {
  /** Gives a saver that then goes on to remove its page, but only once `write` has resolved. */
  function saverBefore(world, bringBack, write) {
    const isRemoval = ({ key, action }) => key === RECORD && action === 'remove'
    const queue = intercepting(world, isRemoval, async (send) => {
      const results = await send()
      await bringBack().then(write)
      return results
    })
    return world.instance(counts, { queue })
  }

  it('loses no write that joins the record', async () => {
    const world = behindFleet()
    const writer = world.instance(counts, { client: world.withoutBudget })
    await world.run(writer.set('k', 1))
    saverBefore(world, await replicaOf(world, RECORD), () => writer.set('k', 2))
    await world.clock.advance(2000)
    expect(world.batches.map((it) => it.get('k'))).toEqual([1, 2])
  })

  it('loses no slow write whose placeholder it was, if the writer hears of it', async () => {
    const world = behindFleet()
    const [watchers, gate] = [[], deferred()]
    const queue = {
      ...intercepting(world, isPutOf(RECORD), (send) => gate.promise.then(send)),
      watch: (onChange) => watchers.push(onChange) && (() => {}),
    }
    const client = { ...world.withoutBudget, storeTimeout: '10s' }
    const writing = world.instance(counts, { queue, client }).set('k', 1)
    await world.clock.advance(100)
    saverBefore(world, await replicaOf(world, RECORD), () => {
      for (const resume of [...watchers, gate.resolve]) resume()
      return writing
    })
    await world.clock.advance(4000)
    expect(world.rows.get('k')).toBe(1)
  })
})

it('lists no key twice that is written or read while its page is spilled', async () => {
  const world = behindFleet()
  await withBacklog(world)
  const cache = world.instance(counts, { client: world.withoutBudget, maxPending: 801, whenFull: 'reject' })
  await world.run(cache.setMany(pairs(800)).then(() => cache.getMany(range(800))))
  await world.clock.advance(2000)
  await world.run(cache.set('last', 1))
  await expect(world.run(cache.set('too many', 1))).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' })
})

it.each([0, 8000])('flushes the writes of a page whose keys are gone, if a scan takes %i ms', async (ms) => {
  const world = behindFleet()
  const spilled = await withBacklog(world)
  await world.queue.write(spilled.map((key) => ({ key, when: 'always', action: 'remove' })))
  const scan = metered(world, ms, world.queue.scan)
  const cache = world.instance(counts, {
    queue: { ...world.queue, scan },
    client: { storeTimeout: '10s', origins: { count: { concurrency: 3 } } },
    saveMany: metered(world, 500, world.save),
  })
  let savedByThen = 0
  cache.flush().then(() => (savedByThen = world.rows.size))
  await world.clock.advance(12_000)
  expect([savedByThen, scan.calls]).toEqual([800, 3])
})
