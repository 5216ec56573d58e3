import { afterAll, beforeAll, describe, test } from 'vitest'
import { storeConformance } from '../../src/testing/conformance.js'
import { startCluster, startRedis, startSentinel } from '../support/redis.js'
import {
  type Clients,
  type Connected,
  clusterClients,
  sentinelClients,
  standaloneClients,
} from '../support/redis-clients.js'

function describeRedis<T extends { stop(): Promise<void> }>(
  deployment: string,
  start: () => Promise<T>,
  clients: Clients<T>,
): void {
  describe(deployment, () => {
    let servers: T
    beforeAll(async () => {
      servers = await start()
    })
    afterAll(() => servers.stop())

    for (const [client, connect] of Object.entries(clients)) {
      for (const keyPrefix of client.startsWith('node-redis 5') ? [''] : ['', 'é[a]*:']) {
        describe.concurrent(`${client}${keyPrefix && ', with a key prefix'}`, () => {
          let connected: Connected
          beforeAll(async () => {
            connected = await connect(servers, keyPrefix)
          })
          afterAll(() => connected.close())
          const cases = storeConformance({ createStore: () => connected.createStore() })
          for (const { name, run } of cases) test(name, run)
        })
      }
    }
  })
}

describeRedis('standalone', startRedis, standaloneClients)
describeRedis('cluster', startCluster, clusterClients)
describeRedis('sentinel', startSentinel, sentinelClients)
