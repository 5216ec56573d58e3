import { expect, it } from 'vitest'
import { createClient } from '../../src/index.js'
import { faultyStore } from '../../src/testing/faulty-store.js'
import { seededRandom } from '../../src/testing/seeded-random.js'
import { writeBehind } from '../../src/write-behind/index.js'
import { range } from '../support/fleet.js'
import { behindFleet, counts, lifeline } from './support.js'

const SEEDS = Number(process.env.SEEDS ?? 12)
const KEYS = range(5)
const MAX_PENDING = 4
const TIMEOUT_MS = 2000
const FAULTS = { latency: 4, late: 0.02, repeats: 0.04, lostReplies: 0.004, errors: 0.02, lateBy: 3000 }

/** A write that was never acknowledged may take effect at any later time. */
interface Write {
  readonly value: number | undefined
  readonly began: number
  acknowledged: number
}

/** Three instances write and read a few keys while they die and freeze, and both stores and the origin misbehave. */
async function simulate(seed: number): Promise<void> {
  const world = behindFleet()
  const { clock } = world
  const random = seededRandom(seed)
  const pick = (list) => list[Math.floor(random() * list.length)]
  const histories = new Map<string, Write[]>(
    KEYS.map((key) => [key, [{ value: undefined, began: 0, acknowledged: 0 }]]),
  )
  const wrong = []
  let [tick, isCalm, acknowledged] = [0, false, 0]

  /** The values that no write had both followed and been acknowledged after, by then. */
  function allowed(key, asOf) {
    const writes = histories.get(key)
    const latest = Math.max(...writes.filter((it) => it.acknowledged < asOf).map((it) => it.began))
    return writes.filter((it) => it.acknowledged >= latest).map((it) => it.value)
  }

  function start() {
    const line = lifeline()
    const stores = [world.store, world.queue].map((it) =>
      faultyStore(it, { clock, seed: Math.floor(random() * 1e9), ...(isCalm ? {} : FAULTS) }),
    )
    // Only with a remote store is a miss answered before its commit has landed.
    const client = createClient({ store: { ...line.wrap(stores[0]), isRemote: seed % 3 > 0 }, clock, random })
    client.on('error', () => {})
    async function saveMany(writes) {
      const fate = isCalm ? 1 : random()
      // Some calls land long after their timeout, and some land in part and then fail.
      await world.sleep(fate < 0.1 ? random() * 4 * TIMEOUT_MS : random() * 30)
      world.save(fate > 0.9 && !isCalm ? new Map([...writes].slice(1)) : writes)
      if (fate > 0.9 && !isCalm) throw new Error('The origin failed.')
    }
    const load = (key) => Promise.all([world.rows.get(key), world.sleep(random() * 20)]).then(([row]) => row)
    const options = { ttl: '2s', timeout: TIMEOUT_MS, maxPending: MAX_PENDING, batchSize: 3, delay: 20 }
    return {
      line,
      stores,
      cache: writeBehind(client, counts, { ...options, queue: line.wrap(stores[1]), load, saveMany }),
    }
  }

  async function act({ cache }) {
    const [key, began, roll] = [pick(KEYS), ++tick, random()]
    if (roll < 0.5) {
      const write = { value: roll < 0.05 ? undefined : began, began, acknowledged: Number.POSITIVE_INFINITY }
      histories.get(key).push(write)
      await (write.value === undefined ? cache.delete(key) : cache.set(key, write.value))
      write.acknowledged = ++tick
      acknowledged++
    } else if (roll < 0.97) {
      const value = await cache.get(key)
      if (!allowed(key, began).includes(value)) wrong.push({ key, value, began })
    } else await cache.clear()
  }

  const instances = range(3).map(start)
  for (const _ of range(150)) {
    const [at, roll] = [Math.floor(random() * 3), random()]
    const { line } = instances[at]
    if (roll < 0.04) {
      line.cut()
      if (roll < 0.02) clock.after(random() * 8000, line.mend)
      instances[at] = start()
    } else act(instances[at]).catch((error) => error.code ?? wrong.push(error))
    await clock.advance(random() < 0.08 ? random() * 3000 : random() * 25)
    const records = await world.queue.read(KEYS.map((key) => `sw!queue:{count}:write:${key}`))
    const [ledger] = await world.queue.read(['sw!queue:{count}:ledger'])
    const listed = ledger ? JSON.parse(ledger.toString('utf8', 12)).pages.flatMap(({ keys }) => keys) : []
    expect(
      KEYS.filter((key, at) => records[at]?.toString('latin1', 0, 1) === 'Q' && !listed.includes(key)),
    ).toEqual([])
  }

  isCalm = true
  for (const { line } of instances) line.cut()
  const last = start()
  await clock.advance(10_000)
  await clock.run(last.cache.retry().then(() => last.cache.flush()))
  await clock.advance(90_000)
  expect(wrong).toEqual([])
  expect(acknowledged).toBeGreaterThan(0)
  expect(await world.held()).toEqual([])
  for (const key of KEYS) {
    expect(allowed(key, ++tick)).toContain(world.rows.get(key))
    expect(await clock.run(last.cache.get(key))).toBe(world.rows.get(key))
  }
}

it.each(range(SEEDS).map(Number))('reads no older value, and loses no acknowledged write (seed %i)', simulate)
