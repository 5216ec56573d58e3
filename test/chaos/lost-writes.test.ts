import { expect, onTestFinished, test } from 'vitest'
import { startCluster, startRedis, startSentinel, type TestRedis, until } from '../support/redis.js'
import { type Clients, clusterClients, sentinelClients, standaloneClients } from '../support/redis-clients.js'
import { makeLag } from '../support/replica.js'
import { Origin, open, setUp } from './support/instance.js'

/** One instance for each kind of client, each with a fleet of its own, whose keys are in one hash slot. */
async function writersOn<T>(servers: T, clients: Clients<T>) {
  const origin = new Origin()
  const writers = []
  for (const [name, connect] of Object.entries(clients)) {
    const { createStore, close, client: own } = await connect(servers, '')
    onTestFinished(async () => void (await close()))
    const listeners = () => own?.eventNames().flatMap((event) => own.listeners(event)).length
    const before = listeners()
    const prefix = `{lost}${name}`
    const instance = open(createStore(), origin, { prefix, cache: { tags: (_, id) => [id] } })
    writers.push({ ...instance, name, prefix, addedListeners: () => (own ? listeners() - before : 0) })
  }
  const each = (work) => Promise.all(writers.map(work))
  const keysOf = ({ prefix }) => [`${prefix}:item:deleted`, `${prefix}:item:set`, `${prefix}!tag:tagged`]
  const keys = writers.flatMap(keysOf)
  const ids = ['deleted', 'set', 'tagged', 'untouched']
  return {
    keys,
    fill: () => each(({ hit }) => Promise.all(ids.map(hit))),
    write() {
      for (const id of ids.slice(0, 3)) origin.change(id)
      return each(({ items, client }) =>
        Promise.all([
          items.delete('deleted'),
          items.set('set', origin.current('set')),
          client.invalidateTags(['tagged']),
        ]),
      )
    },
    /** The instances are idle meanwhile: only the server is asked. */
    async expectRepairOn(primary: TestRedis) {
      await each((writer) =>
        until(
          `${writer.name} has repaired`,
          async () => (await primary.command('exists', ...keysOf(writer))) === 0,
        ),
      )
      await each(async ({ expectRead, hit }) => {
        await hit('untouched')
        for (const id of ids) await expectRead(id, id === 'untouched' ? 'store' : 'origin')
      })
      expect(origin.loads).toBe(writers.length * 7)
    },
    async expectNoListenersAfterClose() {
      await each(({ client }) => client.close())
      expect(writers.filter((it) => it.addedListeners() > 0).map(({ name }) => name)).toEqual([])
    },
  }
}

const valuesOn = (server: TestRedis, keys: string[]) => server.command('mget', ...keys)

test('every client repairs what a Sentinel failover loses', async () => {
  const servers = await startSentinel()
  onTestFinished(servers.stop)
  const { primary, replica, sentinel, name } = servers
  const writers = await writersOn(servers, sentinelClients)
  await writers.fill()
  await makeLag(primary, replica)
  await writers.write()
  expect(await valuesOn(replica, writers.keys)).not.toContain(null)

  await until('a failover begins', () => sentinel.command('sentinel', 'failover', name))
  await writers.expectRepairOn(replica)
  await writers.expectNoListenersAfterClose()
})

test('every client repairs what a cluster failover loses, though no connection drops', async () => {
  const cluster = await startCluster()
  onTestFinished(cluster.stop)
  const replica = await startRedis({ args: ['--cluster-enabled', 'yes'] })
  onTestFinished(replica.stop)
  const slot = await replica.command<number>('cluster', 'keyslot', '{lost}')
  const primary = cluster.nodes[Math.floor((slot * 3) / 16_384)]
  for (const node of cluster.nodes) await replica.command('cluster', 'meet', '127.0.0.1', node.port)
  const id = await primary.command<string>('cluster', 'myid')
  await until('the replica knows its primary', () => replica.command('cluster', 'replicate', id))
  await until('the replica follows', async () => /master_link_status:up/.test(await replica.command('info')))
  const writers = await writersOn(cluster, clusterClients)
  await writers.fill()
  await makeLag(primary, replica)
  await writers.write()
  expect(await replica.command<string[]>('keys', '*')).toEqual(expect.arrayContaining(writers.keys))

  await replica.command('cluster', 'failover', 'takeover')
  await writers.expectRepairOn(replica)
  await writers.expectNoListenersAfterClose()
})

/** Puts the old bytes back and drops every connection at once, as a restart from an older file does. */
async function expectRepairAfterReconnection<T>(servers: T, clients: Clients<T>, primary: TestRedis) {
  const writers = await writersOn(servers, clients)
  await writers.fill()
  for (const key of writers.keys) await primary.command('copy', key, `${key} before`)
  await writers.write()
  for (const key of writers.keys) await primary.command('rename', `${key} before`, key)
  await primary.command('client', 'kill', 'type', 'normal')
  await writers.expectRepairOn(primary)
  await writers.expectNoListenersAfterClose()
}

test('every client repairs after it reconnects to a standalone server', async () => {
  const { redis } = await setUp()
  await expectRepairAfterReconnection(redis, standaloneClients, redis)
})

test("every client repairs after it reconnects to Sentinel's primary", async () => {
  const servers = await startSentinel()
  onTestFinished(servers.stop)
  await expectRepairAfterReconnection(servers, sentinelClients, servers.primary)
})

test('every client repairs after it reconnects to a node of a cluster', async () => {
  const cluster = await startCluster()
  onTestFinished(cluster.stop)
  const slot = await cluster.nodes[0].command<number>('cluster', 'keyslot', '{lost}')
  await expectRepairAfterReconnection(cluster, clusterClients, cluster.nodes[Math.floor((slot * 3) / 16_384)])
})
