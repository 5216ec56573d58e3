// Deletes a key in the region "eu", and is killed as soon as that has resolved.
import { contract, createClient } from 'stillwarm'
import { redisStore } from 'stillwarm/redis'
import { regionalStore } from 'stillwarm/regions'
import { z } from 'zod'

const urls = Object.entries(JSON.parse(process.argv[2]))
const regions = Object.fromEntries(urls.map(([name, url]) => [name, redisStore(url)]))
const client = createClient({
  store: regionalStore({ here: 'eu', home: 'eu', regions }),
  storeTimeout: '10s',
})
await client.cache(contract('user').version(1, z.object({ row: z.number() })), { ttl: '1h' }).delete('a')
process.kill(process.pid, 'SIGKILL')
