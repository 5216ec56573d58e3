import { describe, expect, test } from 'vitest'
import { storeConformance } from '../../testing/conformance.js'
import { put } from '../../testing/conformance-kit.js'
import { fakeClock } from '../../testing/fake-clock.js'
import { NO_ROOM } from '../store.js'
import { memoryStore } from './index.js'

const kilobyte = 'x'.repeat(1000)

test('the least recently used entries go first, and controls never', async () => {
  const store = memoryStore({ maxBytes: 10_000 })
  const { epoch } = await store.tally('tally', { bump: [], ask: [], ttl: 600_000 })
  await store.write([put('hot', kilobyte)])
  for (let index = 0; index < 100; index++) {
    await store.write([put(`cold${index}`, kilobyte)])
    await store.read(['hot'])
  }
  const { keys } = await store.scan('', undefined, 1000)
  expect(keys).toEqual(['tally', 'hot', 'cold95', 'cold96', 'cold97', 'cold98', 'cold99'])
  expect(await store.tally('tally', { bump: [], ask: [], ttl: 1 })).toMatchObject({ epoch })
})

test('an entry that grows evicts others, and stays in scans', async () => {
  const store = memoryStore({ maxBytes: 4000 })
  await store.write([put('a', ''), put('b', kilobyte), put('a', kilobyte.repeat(3))])
  expect((await store.scan('', undefined, 10)).keys).toEqual(['a'])
})

test('a put that cannot fit changes nothing', async () => {
  const store = memoryStore({ maxBytes: 5000 })
  const results = await store.write([put('a', 'old'), put('b', 'B'), put('a', kilobyte.repeat(5))])
  expect(results[2]).toEqual(NO_ROOM)
  expect(await store.read(['a', 'b'])).toEqual([Buffer.from('old'), Buffer.from('B')])
})

test("bytes are copied out of the caller's buffer and out of the shared pool", async () => {
  const store = memoryStore()
  const bytes = Buffer.from('abc')
  await store.write([{ key: 'a', when: 'always', action: 'put', bytes, ttl: 'forever' }])
  bytes.fill(0)
  const [stored] = await store.read(['a'])
  expect([`${stored}`, stored?.buffer.byteLength]).toEqual(['abc', 3])
})

test('two runs on a fake clock are alike, set no timer, and outlast a release', async () => {
  const play = async (): Promise<unknown[]> => {
    const clock = fakeClock()
    const store = memoryStore({ clock })
    const release = store.retain()
    await store.write([{ key: 'a', when: 'always', action: 'mint', bytes: Buffer.alloc(0), ttl: 5 }])
    await release()
    return [...(await store.read(['a'])), clock.strongTimers]
  }
  expect(await play()).toEqual([expect.any(Buffer), 0])
  expect(await play()).toEqual(await play())
})

test.each([
  [{ maxBytes: 0 }, 'maxBytes'],
  [{ maxBytes: '1mb' }, 'maxBytes'],
  [{ maxSize: 1 }, 'maxSize'],
  [{ clock: Date.now }, 'clock'],
])('%o is refused by name', (options, name) => {
  expect(() => memoryStore(options as never)).toThrow(name)
})

describe('conformance', () => {
  const clock = fakeClock()
  const cases = storeConformance({ createStore: () => memoryStore({ clock }), wait: clock.advance })
  for (const { name, run } of cases) test(name, run)
})
