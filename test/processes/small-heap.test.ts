import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { expect, test } from 'vitest'

const PRELUDE = `
import { AsyncLocalStorage } from 'node:async_hooks'
import { contract, createClient } from 'stillwarm'
import { z } from 'zod'
const client = createClient()
const texts = contract('text').version(1, z.string())
const range = (count) => Array.from({ length: count }, (_, at) => at)
const turn = () => new Promise(setImmediate)
const collect = async () => { for (const _ of range(3)) { await turn(); gc() } }
const report = (result) => { console.log(JSON.stringify(result)); process.exit(0) }
`

/** Runs a program on the built package with a heap of 256 MB, and gives what it reports. */
async function run(program) {
  const args = ['--max-old-space-size=256', '--expose-gc', '--input-type=module', '-e', PRELUDE + program]
  return JSON.parse((await promisify(execFile)(process.execPath, args)).stdout)
}

test('a flood of slow misses is refused before it fills the heap', async () => {
  const codes = await run(`
    const cache = client.cache(texts, { ttl: '1h', load: () => new Promise(() => {}) })
    const codes = new Set()
    for (const batch of range(60)) {
      for (const at of range(1000)) cache.get([batch, at], { signal: new AbortController().signal }).catch(({ code }) => codes.add(code))
      await turn()
    }
    report([...codes])`)
  expect(codes).toEqual(['LIMIT_EXCEEDED'])
})

test('so is a flood of writes, and what they were to replace is not served', async () => {
  const result = await run(`
    const cache = client.cache(texts, { ttl: '1h' })
    await cache.set('last', 'old')
    const sets = [...range(15_000), 'last'].map((key) => cache.set(key, 'new').catch(({ code }) => code))
    report([(await Promise.all(sets)).at(-1), await cache.get(0), await cache.get('last')])`)
  expect(result).toEqual(['LIMIT_EXCEEDED', 'new', null])
})

test('a setMany of 100,000 entries is stored, and a value of 160 MB is refused', async () => {
  const result = await run(`
    const cache = client.cache(texts, { ttl: '1h' })
    const refused = await cache.set('huge', Buffer.alloc(160e6, 'x').latin1Slice()).catch(({ code }) => code)
    await cache.setMany(range(100_000).map((key) => [key, 'small']))
    report([refused, ...(await cache.getMany([0, 99_999]))])`)
  expect(result).toEqual(['LIMIT_EXCEEDED', 'small', 'small'])
})

test('a cache with a local tier is freed once its program has let it go', async () => {
  const kept = await run(`
    const refs = []
    for (const _ of range(20)) {
      const tags = () => ['tag']
      await client.cache(texts, { ttl: '1h', load: String, tags, local: { maxBytes: 1e6, ttl: '1m' } }).get(1)
      refs.push(new WeakRef(tags))
    }
    await collect()
    report(refs.filter((ref) => ref.deref()).length)`)
  // The newest binding of a version is kept, to take backfill orders.
  expect(kept).toBe(1)
})

test("a request's async context is let go when the job that it caused has ended", async () => {
  const result = await run(`
    const request = new AsyncLocalStorage()
    const seen = []
    const load = () => String(seen.push(request.getStore()?.id))
    const cache = client.cache(texts, { ttl: '1h', staleWhileRevalidate: '1h', load })
    const refs = []
    for (const id of [1, 2]) {
      await cache.expire('k')
      const store = { id }
      refs.push(new WeakRef(store))
      await request.run(store, () => cache.get('k', { context: store }))
      await client.idle()
    }
    await collect()
    report([seen, refs.filter((ref) => ref.deref()).length])`)
  expect(result).toEqual([[1, 2], 0])
})
