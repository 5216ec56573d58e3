import { execFile, execFileSync, fork } from 'node:child_process'
import { once } from 'node:events'
import { promisify } from 'node:util'
import { afterAll, beforeAll, describe, expect, it } from 'vitest'
import { startServer, type TestPostgres } from '../../postgres/support/server.js'
import { range } from '../../support/fleet.js'
import { startRedis, type TestRedis, until } from '../../support/redis.js'

let postgres: TestPostgres
let cacheRedis: TestRedis
let queueRedis: TestRedis
beforeAll(async () => {
  execFileSync(process.execPath, ['scripts/build.mjs'])
  ;[postgres, cacheRedis, queueRedis] = await Promise.all([startServer(), startRedis(), startRedis()])
  await postgres.sql('CREATE TABLE prices (contract text, key text, cents int, PRIMARY KEY (contract, key))')
})
afterAll(() => Promise.all([postgres, cacheRedis, queueRedis].map((it) => it?.stop())))

const dollars = (keys, amount) => keys.map((key) => [key, { dollars: amount }])
const rowsOf = async (name) =>
  Object.fromEntries(
    (await postgres.sql('SELECT key, cents FROM prices WHERE contract = $1', name)).map((it) => [
      it.key,
      it.cents,
    ]),
  )

describe.concurrent.each(['redis', 'postgres'])('with the queue in %s', (kind) => {
  /** Gives what starts the processes of one contract's fleet. They end with the test. */
  function fleetOf(name, onFinished) {
    const urls = {
      cacheUrl: cacheRedis.url,
      originUrl: postgres.postgres.url,
      queueUrl: kind === 'redis' ? queueRedis.url : postgres.postgres.url,
    }
    return async (settings = {}) => {
      const child = fork('test/write-behind/servers/instance.mjs', [
        JSON.stringify({ ...urls, name, ...settings }),
      ])
      const exited = once(child, 'exit')
      const [events, replies] = [[], []]
      onFinished(() => void child.kill('SIGKILL'))
      child.on('message', ({ event, id, ...reply }) => (event ? events.push(event) : replies[id](reply)))
      await until('the process to start', () => events.includes('ready'))
      return {
        events,
        async call(method, ...args) {
          const { value, error } = await new Promise((resolve) =>
            child.send({ id: replies.push(resolve) - 1, method, args }),
          )
          if (error) throw Object.assign(new Error(error.message), error)
          return value
        },
        kill: () => child.kill('SIGKILL') && exited,
        /** Gives the exit code. The process must end by itself. */
        async close() {
          child.disconnect()
          return (await exited)[0]
        },
      }
    }
  }

  it('loses nothing to processes that are killed in mid-save', async ({ onTestFinished }) => {
    const name = `killed-${kind}`
    const start = fleetOf(name, onTestFinished)
    const keys = range(500)
    for (const amount of [1, 2]) {
      const doomed = await start({ hangs: true })
      await doomed.call('setMany', dollars(keys, amount))
      await until('half a batch to be saved', () => doomed.events.includes('saving'))
      await doomed.kill()
    }
    expect(Object.values(await rowsOf(name)).filter((cents) => cents === 200).length).toBeLessThan(500)
    const survivor = await start()
    await survivor.call('deleteMany', ['0'])
    await survivor.call('clear')
    expect(await survivor.call('getMany', keys.slice(1))).toEqual(Array(499).fill({ dollars: 2 }))
    await survivor.call('flush')
    expect(await rowsOf(name)).toEqual({ ...Object.fromEntries(keys.map((key) => [key, 200])), 0: null })
    expect(await survivor.close()).toBe(0)
  })

  it('holds two writers to maxPending behind a slow saver', async ({ onTestFinished }) => {
    const name = `slow-${kind}`
    const start = fleetOf(name, onTestFinished)
    const settings = { saveMs: 300, options: { maxPending: 200, batchSize: 50 } }
    const writers = await Promise.all([start(settings), start(settings)])
    let [acknowledged, most] = [0, 0]
    const writing = writers.map(async (writer, who) => {
      for (const round of range(20)) {
        await writer.call(
          'setMany',
          dollars(
            range(50).map((at) => `${who}-${round}-${at}`),
            1,
          ),
        )
        acknowledged += 50
        const before = acknowledged
        most = Math.max(most, before - Object.keys(await rowsOf(name)).length)
      }
    })
    await Promise.all(writing)
    await writers[0].call('flush')
    expect(Object.keys(await rowsOf(name))).toHaveLength(2000)
    expect(most).toBeGreaterThan(0)
    expect(most).toBeLessThanOrEqual(200)
  })

  it('carries writes through a rollout, a rollback and a second rollout', async ({ onTestFinished }) => {
    const name = `deploy-${kind}`
    const start = fleetOf(name, onTestFinished)
    const holding = { options: { delay: '1h' } }
    const first = await start(holding)
    await first.call('set', 'old', { dollars: 3 })
    await first.kill()

    const second = await start({ version: 2, ...holding })
    expect(await second.call('get', 'old')).toEqual({ cents: 300 })
    await second.call('flush')
    await second.call('set', 'new', { cents: 499 })
    await second.kill()

    const rolledBack = await start(holding)
    expect(await rolledBack.call('get', 'new')).toEqual({ dollars: 4 })
    await rolledBack.call('set', 'meanwhile', { dollars: 5 })
    await expect(rolledBack.call('flush')).rejects.toMatchObject({ code: 'WRITE_SET_ASIDE' })
    expect(await rowsOf(name)).toEqual({ old: 300, meanwhile: 500 })
    expect(await rolledBack.close()).toBe(0)
    const status = await promisify(execFile)(process.execPath, [
      'dist/cli/main.js',
      'status',
      '--url',
      cacheRedis.url,
    ])
    expect(status.stdout).toContain(`queue of ${name}: nothing waits.\n  Set aside: 1 write of v2.`)

    const third = await start({ version: 2 })
    await until('the newer write to be saved', async () => (await rowsOf(name)).new === 499)
    await third.call('flush')
  })
})
