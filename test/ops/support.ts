import { spawn } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { onTestFinished } from 'vitest'
import { z } from 'zod'
import { withStore } from '../../src/cli/store.js'
import { type ClientOptions, contract, createClient } from '../../src/index.js'
import type { Place } from '../../src/registry/registry.js'
import { redisStore } from '../../src/store/redis/index.js'
import { project } from '../cli/project.js'
import type { TestRedis } from '../support/redis.js'

const MAIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url))

const V2 = z.object({ name: z.string(), roles: z.array(z.string()) })
export const v1 = contract('user').version(1, z.object({ name: z.string(), role: z.string() }))
export const v3 = v1
  .version(2, V2, {
    up: ({ role, ...rest }) => ({ ...rest, roles: [role] }),
    down: ({ roles: [role], ...rest }) => (role === undefined ? undefined : { ...rest, role }),
    // These tests have old code fill the cache while new code runs.
    oldWrites: 'trust',
  })
  .version(3, V2.extend({ tier: z.enum(['free', 'pro']) }), { hydrate: { tier: 'background' } })

export const ids = (count: number, from = 0) => Array.from({ length: count }, (_, at) => `${from + at}`)

let fleets = 0

/** A fleet under a prefix of its own, with its origin's calls counted. */
export function fleet(url: string, files: Record<string, string> = {}) {
  const prefix = `fleet${++fleets}`
  const app = project(files)
  const env = { REDIS_URL: url, PREFIX: prefix }
  const origin = { tier: 'pro' as 'free' | 'pro', loads: 0, fetches: 0 }

  function client(options: ClientOptions = {}) {
    const made = createClient({ store: redisStore(url), prefix, storeTimeout: '20s', ...options })
    onTestFinished(() => made.close())
    return made
  }

  async function old(options: ClientOptions = {}, more = {}) {
    const own = client(options)
    const load = () => {
      origin.loads++
      return { name: 'loaded', role: 'reader' }
    }
    const cache = own.cache(v1, { ttl: '1h', load, ...more })
    await own.ready()
    const fill = (keys: string[]) => cache.setMany(keys.map((key) => [key, { name: key, role: 'admin' }]))
    return { client: own, cache, fill }
  }

  async function next(options: ClientOptions = {}, more = {}) {
    const own = client({ origins: { payments: { concurrency: 4, perSecond: 5000 } }, ...options })
    const cache = own.cache(v3, {
      ttl: '1h',
      load() {
        origin.loads++
        return { name: 'loaded', roles: ['reader'], tier: origin.tier }
      },
      hydrate: {
        tier: {
          origin: 'payments',
          fetch() {
            origin.fetches++
            return origin.tier
          },
        },
      },
      ...more,
    })
    await own.ready()
    return { client: own, cache }
  }

  return {
    prefix,
    origin,
    client,
    old,
    next,
    run: (line: string) => app.run(`${line} --prefix ${prefix}`, env),
    json: (line: string) => app.json(`${line} --prefix ${prefix}`, env),
    /** Calls an operation as the CLI does, without the cost of a process. */
    at: <T>(work: (place: Place) => Promise<T>, branch?: string) => withStore({ url, prefix, branch }, work),
    start(line: string) {
      const child = spawn(process.execPath, [MAIN, ...line.split(' '), '--prefix', prefix], {
        cwd: app.root,
        env,
      })
      onTestFinished(() => void child.kill('SIGKILL'))
      const seen = { out: '', err: '' }
      child.stdout.on('data', (text) => (seen.out += text))
      child.stderr.on('data', (text) => (seen.err += text))
      return {
        seen,
        interrupt: () => child.kill('SIGINT'),
        code: new Promise((resolve) => child.on('close', resolve)),
      }
    },
  }
}

/** How many changes a server has made to its data. It never saves, so the count only rises. */
export async function changesOf(...servers: TestRedis[]) {
  const infos = await Promise.all(servers.map((server) => server.command<string>('INFO', 'persistence')))
  return infos.map((info) => Number(/changes_since_last_save:(\d+)/.exec(info)?.[1]))
}
