import { describe, expect, test } from 'vitest'
import { fakeClock } from '../testing/fake-clock.js'
import { seededRandom } from '../testing/seeded-random.js'
import { branchStore } from './branch/index.js'
import { StoreLink } from './link.js'
import { memoryStore } from './memory/index.js'
import { hashSlotOf } from './redis/hash-slot.js'
import type { Store, Write } from './store.js'

const START = 'sw!receipt:'
const UNKNOWN = /outcome of a write is unknown/
const stamped = (name: string) => Buffer.from(name.padEnd(20, '.'))
const put = (name: string, over?: string, key = 'sw:item:a'): Write => ({
  key,
  when: over ? { startsWith: stamped(over) } : 'always',
  action: 'put',
  bytes: stamped(name),
  ttl: 3_600_000,
})

/** A link to a memory store. `resendNext` runs the next command twice, and answers with the second reply. */
function setUp(partition?: Store['partition']) {
  const clock = fakeClock()
  const shared = memoryStore({ clock })
  const commands: string[][] = []
  let between: (() => unknown) | undefined
  const store: Store = {
    ...shared,
    partition,
    async write(writes) {
      commands.push(writes.map(({ key }) => key))
      const meanwhile = between
      between = undefined
      if (meanwhile) await shared.write(writes).then(meanwhile)
      return shared.write(writes)
    },
  }
  const options = { clock, timeout: 500, probeKey: 'probe', onError() {}, onCircuit() {} }
  const resendNext = (meanwhile: () => unknown) => {
    between = meanwhile
  }
  return { clock, shared, store, commands, options, link: new StoreLink(store, options), resendNext }
}

describe.each([
  ['one server', undefined],
  ['hash slots', hashSlotOf],
  ['partitions that ignore hash tags', (key: string) => hashSlotOf(key.replace('{', '(')) % 7],
])('writeOnce, on %s,', (_, partition) => {
  test('applies, and gives the refusal of a first run', async () => {
    const { link } = setUp(partition)
    await link.write(put('old'))
    expect(await link.writeOnce(put('mine', 'old'), START, '1')).toEqual({ applied: true, current: null })
    expect(await link.writeOnce(put('late', 'old'), START, '2')).toEqual({
      applied: false,
      current: stamped('mine'),
    })
  })

  test('counts a repeat that finds its own bytes as applied', async () => {
    const { link, resendNext } = setUp(partition)
    await link.write(put('old'))
    resendNext(() => {})
    expect(await link.writeOnce(put('mine', 'old'), START, '1')).toEqual({ applied: true, current: null })
  })

  test('rejects a repeat that finds the key overwritten', async () => {
    const { link, shared, resendNext } = setUp(partition)
    await link.write(put('old'))
    resendNext(() => shared.write([put('theirs', 'mine')]))
    await expect(link.writeOnce(put('mine', 'old'), START, '1')).rejects.toThrow(UNKNOWN)
  })

  test('keeps each receipt in the command and partition of its write, however a batch is split', async () => {
    const { link, commands } = setUp(partition)
    const keys = Array.from({ length: 1500 }, (_, at) => `sw:item:${at}`)
    const results = await Promise.all(
      keys.map((key, at) =>
        at % 5 ? link.writeOnce(put('a', 'b', key), START, key) : link.write(put('a', 'b', key)),
      ),
    )
    expect(results.filter(({ applied }) => applied)).toEqual([])
    expect(commands.length).toBeGreaterThan(4)
    const receipts = commands.flatMap((sent) =>
      sent.flatMap((key, at) => (key.startsWith(START) ? [key.endsWith(sent[at + 1])] : [])),
    )
    expect(receipts).toEqual(Array(1200).fill(true))
    expect(commands.filter((sent) => new Set(sent.map((key) => partition?.(key))).size > 1)).toEqual([])
  })
})

test('with no name for a receipt in the partition, a write applies, and a refusal is unknown', async () => {
  const { link, commands } = setUp((key) => (key.startsWith(START) ? 0 : 1))
  await link.write(put('old'))
  expect(await link.writeOnce(put('mine', 'old'), START, '1')).toMatchObject({ applied: true })
  await expect(link.writeOnce(put('late', 'old'), START, '2')).rejects.toThrow(UNKNOWN)
  expect(new Set(commands.flat())).toEqual(new Set(['sw:item:a']))
})

test('a receipt expires, so a refusal that reaches a stalled process after that is unknown', async () => {
  const { clock, shared, store, options, resendNext } = setUp()
  // No timer fires in a stalled process.
  const link = new StoreLink(store, { ...options, clock: { ...clock, after: () => () => {} } })
  await link.write(put('old'))
  let receipt: unknown
  resendNext(async () => {
    await shared.write([put('theirs', 'mine')])
    await clock.advance(10_000)
    ;[receipt] = await shared.read([`${START}1`])
  })
  await expect(link.writeOnce(put('mine', 'old'), START, '1')).rejects.toThrow(UNKNOWN)
  expect(receipt).toBeNull()
})

test('a branch does not report a refusal of a write whose first run applied', async () => {
  const { clock, shared, store, resendNext } = setUp()
  const on = (base: Store, seed: number) =>
    branchStore(base, { prefix: 'sw', name: 'pr', clock, random: seededRandom(seed), timeout: 500 })
  const [mine, theirs] = [on(store, 1), on(shared, 2)]
  await mine.write([put('old')])
  resendNext(() => theirs.write([put('theirs', 'mine')]))
  await expect(mine.write([put('mine', 'old')])).rejects.toThrow(UNKNOWN)
  expect(await mine.read(['sw:item:a'])).toEqual([stamped('theirs')])
})
