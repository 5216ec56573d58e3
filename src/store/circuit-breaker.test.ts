import { expect, test } from 'vitest'
import { sleep } from '../base/clock.js'
import { fakeClock } from '../testing/fake-clock.js'
import { faultyStore } from '../testing/faulty-store.js'
import { StoreLink } from './link.js'
import { memoryStore } from './memory/index.js'
import type { Store } from './store.js'

/** A link with a timeout of 500 ms, to a store whose reads take `network.latency`. */
function setUp(sharding: Partial<Store> = {}) {
  const clock = fakeClock()
  const store = faultyStore(memoryStore({ clock }), { clock })
  const network = { latency: 1, keysRead: [] as string[] }
  const circuit: boolean[] = []
  const read = (keys) => {
    network.keysRead.push(...keys)
    return sleep(clock, network.latency).then(() => store.read(keys))
  }
  const link = new StoreLink(
    { ...store, ...sharding, read },
    { clock, timeout: 500, probeKey: 'probe', onError() {}, onCircuit: (isOpen) => circuit.push(isOpen) },
  )
  /** Starts a read every 10 ms, and gives how long each took. */
  async function stream(ms: number) {
    const waits = []
    for (let at = 0; at < ms; at += 10) {
      const startedAt = clock.now()
      waits.push(link.read('a').then(() => clock.now() - startedAt))
      await clock.advance(10)
    }
    return clock.run(Promise.all(waits))
  }
  return { clock, store, link, network, circuit, stream }
}

test.each([501, 600, 3000])(
  'a store that answers in %i ms is bypassed, with few probes, until it speeds up',
  async (ms) => {
    const { clock, link, network, circuit, stream } = setUp()
    await stream(100)
    network.latency = ms
    await stream(1000)
    network.keysRead.length = 0
    expect(new Set(await stream(30_000))).toEqual(new Set([0]))
    expect(circuit).toEqual([true])
    expect(network.keysRead.length).toBeLessThanOrEqual(3 * 30 + 1)

    network.latency = 400
    await clock.advance(1400)
    expect(await clock.run(link.read('a'))).toBeNull()
    expect(circuit).toEqual([true, false])
  },
)

test('a store that wakes is used again one round trip later, without waiting for the next regular probe', async () => {
  const { clock, store, link, circuit } = setUp()
  store.silence()
  await clock.run(link.read('a'))
  // The regular probes go at 1.5 s and 2.5 s, so every answer is late, and the next probe is far off.
  await clock.advance(2100)
  store.recover()
  await clock.advance(1)
  expect(circuit).toEqual([true, false])
})

test('one slow command among others that are answered in time leaves the circuit closed', async () => {
  const { clock, link, network, circuit, stream } = setUp()
  network.latency = 600
  const slow = link.read('slow')
  await clock.advance(0)
  network.latency = 1
  await stream(1000)
  expect(await slow).toBeUndefined()
  expect(circuit).toEqual([])
})

test("a shard is probed through a key of its own partition, and not through a caller's value", async () => {
  const partition = (key: string) => Number(/\{(\d+)\}/.exec(key)?.[1] ?? 0)
  const { clock, link, network } = setUp({ partition, shard: (key) => `${partition(key)}` })
  network.latency = 600
  await clock.run(link.read('large{7}'))
  await clock.advance(100)
  expect(network.keysRead.slice(0, 2)).toEqual(['large{7}', 'probe{7}0'])
})

test('a closed link sends no probe, even for a late answer', async () => {
  const { clock, link, network } = setUp()
  network.latency = 550
  await clock.run(link.read('a'))
  await link.close()
  await clock.advance(5000)
  expect(network.keysRead).toEqual(['a'])
})

test('a loop of reads that bypass a remote store lets the event loop run, so that a probe can be answered', async () => {
  const { clock, link, network } = setUp({ isRemote: true })
  network.latency = 600
  for (let reads = 0; reads < 10; reads++) await clock.run(link.read('a'))
  let hasTurned = false
  clock.defer(() => {
    hasTurned = true
  })
  for (let reads = 0; reads < 10; reads++) expect(await link.read('a')).toBeUndefined()
  expect(hasTurned).toBe(true)
})
