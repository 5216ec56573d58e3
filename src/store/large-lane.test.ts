import { expect, test } from 'vitest'
import { sleep } from '../base/clock.js'
import { fakeClock } from '../testing/fake-clock.js'
import { MAX_COMMAND_BYTES } from './batches.js'
import { MAX_WAIT_IN_TIMEOUTS } from './large-lane.js'
import { StoreLink } from './link.js'
import { memoryStore } from './memory/index.js'
import type { Store, Write } from './store.js'

const MB = 1024 * 1024
const TIMEOUT = 500
const LARGE = Buffer.alloc(5 * MB, 'L')
/** The connection takes this long over one large value, so three in a row would pass the timeout. */
const LARGE_MS = 200
const SMALL = Buffer.alloc(100, 's')

const put = (key: string, bytes: Buffer): Write => ({ key, when: 'always', action: 'put', bytes, ttl: 1e7 })
const docs = (count: number) => Array.from({ length: count }, (_, at) => `sw:doc:${at}`)
const lengths = (found) => found.map((bytes) => bytes?.length)
const total = (buffers) => buffers.reduce((sum, bytes) => sum + (bytes?.length ?? 0), 0)

/** A link over one connection, which answers in order and takes time for each byte. */
async function setUp(stored: Record<string, Buffer> = {}) {
  const clock = fakeClock()
  const shared = memoryStore({ clock })
  await shared.write(Object.entries({ 'sw:user:a': SMALL, ...stored }).map(([key, bytes]) => put(key, bytes)))
  const commands: { keys: readonly string[]; bytes: number }[] = []
  const errors: string[] = []
  const connection = { isSilent: false, freeAt: 0 }
  async function transfer(keys: readonly string[], bytes: number) {
    commands.push({ keys, bytes })
    if (connection.isSilent) await new Promise(() => {})
    connection.freeAt =
      Math.max(connection.freeAt, clock.now()) + Math.floor((LARGE_MS * bytes) / LARGE.length)
    await sleep(clock, connection.freeAt - clock.now() + 1)
  }
  const store: Store = {
    ...shared,
    async read(keys) {
      const found = await shared.read(keys)
      await transfer(keys, total(found))
      return found
    },
    async write(writes) {
      const results = await shared.write(writes)
      await transfer(
        writes.map(({ key }) => key),
        total(writes.map((write) => write.bytes)),
      )
      return results
    },
  }
  const onError = ({ message }) => errors.push(message)
  const link = new StoreLink(store, { clock, timeout: TIMEOUT, probeKey: 'probe', onError, onCircuit() {} })

  /** Runs `work` beside a stream of small reads, and gives its result and the longest that one of those took. */
  async function besideSmallReads<T>(work: Promise<T>, key = 'sw:user:a') {
    let isDone = false
    let slowest = 0
    const result = work.finally(() => {
      isDone = true
    })
    while (!isDone) {
      const startedAt = clock.now()
      expect(await clock.run(link.read(key))).toEqual(SMALL)
      slowest = Math.max(slowest, clock.now() - startedAt)
    }
    return { result: await result, slowest }
  }
  return { clock, shared, link, commands, errors, connection, besideSmallReads }
}

const withDocs = (count: number) => setUp(Object.fromEntries(docs(count).map((key) => [key, LARGE])))

test('a command of small writes is capped by bytes', async () => {
  const { clock, link, commands } = await setUp()
  await clock.run(link.tryWriteAll(docs(128).map((key) => put(key, Buffer.alloc(60_000)))))
  expect(commands.flatMap(({ keys }) => keys)).toEqual(docs(128))
  expect(Math.max(...commands.map(({ bytes }) => bytes))).toBeLessThanOrEqual(MAX_COMMAND_BYTES)
})

test('large writes, and then reads of them, hold up a small read for one value at most', async () => {
  const { link, errors, besideSmallReads } = await setUp()
  const writing = await besideSmallReads(Promise.all(docs(8).map((key) => link.write(put(key, LARGE)))))
  expect(writing.result.map(({ applied }) => applied)).toEqual(Array(8).fill(true))
  const reading = await besideSmallReads(link.readAll(docs(8)))
  expect(lengths(reading.result)).toEqual(Array(8).fill(LARGE.length))
  expect(Math.max(writing.slowest, reading.slowest)).toBeLessThan(LARGE_MS + 5)
  expect(errors).toEqual([])
})

test('a reply that comes too late still teaches which keys are large', async () => {
  const { clock, link, besideSmallReads } = await withDocs(8)
  expect(await clock.run(link.readAll(docs(8)))).toEqual(Array(8).fill(undefined))
  await clock.advance(8 * LARGE_MS)
  const { result, slowest } = await besideSmallReads(link.readAll(docs(8)))
  expect(lengths(result)).toEqual(Array(8).fill(LARGE.length))
  expect(slowest).toBeLessThan(LARGE_MS + 5)
})

test('the keys of a read that was never answered are next read one by one, and then together again', async () => {
  const { clock, link, commands, connection } = await setUp()
  connection.isSilent = true
  await clock.run(link.readAll(docs(8)))
  connection.isSilent = false
  await clock.advance(1000)
  commands.length = 0
  for (const _ of ['suspected', 'cleared']) await clock.run(link.readAll(docs(8)))
  expect(commands.map(({ keys }) => keys.length)).toEqual([...Array(8).fill(1), 8])
})

test("one large value makes its contract's unseen keys count as large", async () => {
  const { clock, link, besideSmallReads } = await withDocs(8)
  await clock.run(link.read('sw:doc:0'))
  const { result, slowest } = await besideSmallReads(link.readAll(docs(8)))
  expect(lengths(result)).toEqual(Array(8).fill(LARGE.length))
  expect(slowest).toBeLessThan(LARGE_MS + 5)
})

test('a small value in the same contract does not wait for the whole lane, and ends the guessing', async () => {
  const small = docs(20).slice(8)
  const { clock, link, commands, besideSmallReads } = await setUp(
    Object.fromEntries(small.map((key) => [key, SMALL])),
  )
  const { slowest } = await besideSmallReads(
    link.tryWriteAll(docs(8).map((key) => put(key, LARGE))),
    small[0],
  )
  expect(slowest).toBeLessThan(LARGE_MS + 5)
  await clock.run(link.readAll(small))
  expect(commands.at(-1).keys).toEqual(small)
})

test('a few misses end the guessing too', async () => {
  const { clock, link, commands } = await withDocs(1)
  await clock.run(link.read('sw:doc:0'))
  expect(await clock.run(link.readAll(docs(500).slice(1)))).toEqual(Array(499).fill(null))
  expect(commands.length).toBeLessThan(20)
})

test('neither a small write nor a read overtakes a large write of its key that waits in the lane', async () => {
  const { clock, shared, link } = await setUp()
  const key = 'sw:doc:last'
  link.tryWriteAll(docs(3).map((other) => put(other, LARGE)))
  const writes = [
    put(key, Buffer.from('first')),
    put(key, LARGE),
    { ...put(key, SMALL), when: { startsWith: Buffer.from('L') } },
  ]
  const writing = link.tryWriteAll(writes)
  await clock.advance(1)
  expect(await clock.run(link.read(key))).toEqual(SMALL)
  expect((await clock.run(writing)).map(({ applied }) => applied)).toEqual([true, true, true])
  expect(await shared.read([key])).toEqual([SMALL])
})

test('reads of one large key share a transfer, but never one that has been sent', async () => {
  const { clock, shared, link, commands } = await withDocs(1)
  await clock.run(link.read('sw:doc:0'))
  const early = link.read('sw:doc:0')
  await clock.advance(1)
  await shared.write([{ key: 'sw:doc:0', when: 'always', action: 'remove' }])
  const late = []
  for (const _ of docs(10)) {
    late.push(link.read('sw:doc:0'))
    await clock.advance(1)
  }
  expect((await clock.run(early)).length).toBe(LARGE.length)
  expect(await clock.run(Promise.all(late))).toEqual(Array(10).fill(null))
  expect(commands).toHaveLength(3)
})

test('a large writeOnce keeps its receipt', async () => {
  const { clock, link, commands } = await setUp()
  const write = { ...put('sw:doc:0', LARGE), when: { startsWith: SMALL } }
  expect(await clock.run(link.writeOnce(write, 'sw!receipt:', '1'))).toMatchObject({ applied: false })
  expect(commands.map(({ keys }) => keys)).toEqual([['sw!receipt:1', 'sw:doc:0']])
})

test('close sends what waits in the lane, and refuses what comes later', async () => {
  const { clock, shared, link } = await setUp()
  link.tryWriteAll(docs(4).map((key) => put(key, LARGE)))
  const closing = link.close()
  await expect(link.write(put('sw:doc:4', LARGE))).rejects.toThrow(/closed/)
  await clock.run(closing)
  expect(lengths(await shared.read(docs(5)))).toEqual([...Array(4).fill(LARGE.length), undefined])
})

test('a silent store costs the whole lane one timeout', async () => {
  const { clock, link, connection } = await setUp()
  connection.isSilent = true
  const startedAt = clock.now()
  expect(await clock.run(link.tryWriteAll(docs(8).map((key) => put(key, LARGE))))).toEqual(
    Array(8).fill(undefined),
  )
  expect(clock.now() - startedAt).toBe(TIMEOUT)
})

test('the wait in the lane is bounded', async () => {
  const { clock, link, errors } = await setUp()
  const startedAt = clock.now()
  const results = await clock.run(link.tryWriteAll(docs(100).map(() => put('sw:doc:0', LARGE))))
  expect([results[0]?.applied, results[99]]).toEqual([true, undefined])
  expect(clock.now() - startedAt).toBeLessThan((MAX_WAIT_IN_TIMEOUTS + 1) * TIMEOUT)
  expect(errors).toEqual([expect.stringMatching(/waited over 10000 ms/)])
})
