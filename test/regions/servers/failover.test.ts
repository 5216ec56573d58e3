import { setTimeout as sleep } from 'node:timers/promises'
import { expect, onTestFinished, test } from 'vitest'
import { deferred } from '../../../src/base/deferred.js'
import { createClient, type Store } from '../../../src/index.js'
import { regionalStore } from '../../../src/regions/index.js'
import { redisStore } from '../../../src/store/redis/index.js'
import { faultyStore } from '../../../src/testing/index.js'
import { startRedis, startSentinel, until } from '../../support/redis.js'
import { makeLag } from '../../support/replica.js'
import { user } from '../world.js'

const MAX_LAG = 2000
const KEY = 'sw:user:a'

/** The region "eu" has a primary, a replica and a sentinel, and "us" one server. */
async function startTwoRegions() {
  const [set, us] = await Promise.all([startSentinel(), startRedis()])
  onTestFinished(async () => void (await Promise.all([set.stop(), us.stop()])))
  const { primary, replica, sentinel, name } = set
  const urls = { eu: set.url, us: us.url }
  const db = { row: 1 }

  function join(here: 'eu' | 'us', wrap = (store: Store) => store) {
    const other = here === 'eu' ? 'us' : 'eu'
    const near = redisStore(urls[here])
    // A sentinel gives out its servers' own addresses, so no proxy can stand in between.
    const far = faultyStore(redisStore(urls[other]))
    const regions = { [here]: wrap(near), [other]: far }
    const store = regionalStore({ here, home: 'eu', regions, maxLag: MAX_LAG })
    const drops: string[] = []
    store.on('drop', ({ region }) => drops.push(region))
    for (const event of ['lag', 'error'] as const) store.on(event, () => {})
    const client = createClient({ store, storeTimeout: '10s' })
    client.on('error', () => {})
    onTestFinished(() => client.close())
    const cache = client.cache(user, { ttl: '1h', load: async () => ({ ...db }) })
    const rowOf = async (key: string) => (await cache.get(key)).row
    const [server, record] = [here === 'eu' ? primary : us, `sw!regions:from:${other}`]
    return {
      drops,
      rowOf,
      cutOff: far.refuse,
      mend: far.recover,
      /** Resolves as soon as its own region's store is on a new connection. */
      reconnection: () => new Promise<void>((resolve) => near.watch?.(resolve)),
      async warm() {
        // Until its floor has gone, a new region drops by age what it has cached, which would hide a lost removal.
        await until('the regions have met', async () =>
          /"cursors".*"floors":\[\]/.test(await server.command('get', record)),
        )
        await until('the entry is stored', async () => (await rowOf('a')) && cache.peek('a'))
      },
      /** Resolves once its region has followed the other's log to its end, as it was at some time from now on. */
      async heard() {
        const [since, current] = [Date.now(), here === 'eu' ? replica : us]
        await until('the other region is heard', async () => {
          return JSON.parse(await current.command('get', record)).heardAt > since
        })
      },
      async change() {
        db.row++
        await cache.delete('a')
      },
    }
  }

  return {
    join,
    primary,
    replica,
    us,
    /** Lets the replica catch up, and keeps all later writes from it. */
    async makeLag() {
      await until('the sentinel knows the replica', async () =>
        `${await sentinel.command('sentinel', 'replicas', name)}`.includes('master-link-status,ok'),
      )
      await makeLag(primary, replica)
    },
    /** The primary is killed last, since after a long outage a region would distrust its entries in any case. */
    async promote() {
      await until('the sentinel names the replica', async () => {
        const state = `${await sentinel.command('sentinel', 'master', name)}`
        if (state.includes(`port,${replica.port},`)) return true
        // The sentinel abandons a failover if the replica has been slow to answer it.
        if (!state.includes('failover_in_progress')) await sentinel.command('sentinel', 'failover', name)
        return false
      })
      await primary.stop()
    },
  }
}

test('a record that a promoted replica lacks, and that nobody had read, is made up for by its writer', async () => {
  const { join, makeLag, promote, primary, replica, us } = await startTwoRegions()
  const [writer, reader] = [join('eu'), join('us')]
  await reader.warm()
  reader.cutOff()
  await makeLag()
  await writer.change()
  const heads = await primary.command<string[]>('keys', 'sw!regions:log:*')
  expect(`${await primary.command('mget', ...heads)}`).toContain(KEY)
  expect(`${await replica.command('mget', ...heads)}`).not.toContain(KEY)

  await Promise.all([writer.reconnection(), promote()])
  await sleep(MAX_LAG)
  // A read now would reload the entry for its age. It is left for when the region trusts its entries again.
  expect(await us.command('exists', KEY)).toBe(1)
  reader.mend()
  await reader.heard()
  expect(await reader.rowOf('a')).toBe(2)
  await expect.poll(() => reader.drops).toEqual(['eu'])
})

test('a removal that a promoted replica lacks is repeated, though the progress after it was saved there', async () => {
  const { join, makeLag, promote, primary, replica } = await startTwoRegions()
  const [removed, promoted] = [deferred(), deferred()]
  let hasRemoved = false
  /** Between the removal and the save of its progress, the primary changes. */
  const withLateSave = (store: Store): Store => ({
    ...store,
    async write(writes) {
      if (writes.some(({ key, action }) => key === KEY && action === 'remove')) hasRemoved = true
      if (hasRemoved && writes.some(({ key }) => key === 'sw!regions:from:us')) {
        removed.resolve()
        await promoted.promise
      }
      return store.write(writes)
    },
  })
  const [writer, reader] = [join('us'), join('eu', withLateSave)]
  await reader.warm()
  // No progress is saved meanwhile, so the replica has the record that the late save expects.
  reader.cutOff()
  await writer.change()
  await makeLag()
  reader.mend()
  await removed.promise
  reader.cutOff()
  expect([await primary.command('exists', KEY), await replica.command('exists', KEY)]).toEqual([0, 1])

  await Promise.all([reader.reconnection(), promote()])
  promoted.resolve()
  await sleep(MAX_LAG)
  reader.mend()
  await reader.heard()
  expect(await reader.rowOf('a')).toBe(2)
})

test('a promoted replica that lacks more than maxLag of removals is not trusted for the progress of its primary', async () => {
  const { join, makeLag, promote, primary, replica } = await startTwoRegions()
  const [writer, follower, reader] = [join('us'), join('eu'), join('eu')]
  // It applies no removal itself, and so has none to repeat.
  reader.cutOff()
  await reader.warm()
  await makeLag()
  await writer.change()
  await sleep(MAX_LAG)
  await expect.poll(() => primary.command('exists', KEY)).toBe(0)
  expect(await replica.command('exists', KEY)).toBe(1)

  const [row] = await Promise.all([reader.reconnection().then(() => reader.rowOf('a')), promote()])
  expect(row).toBe(2)
  await follower.heard()
  expect([await reader.rowOf('a'), await follower.rowOf('a')]).toEqual([2, 2])
})
