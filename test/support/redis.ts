import { type ChildProcess, spawn } from 'node:child_process'
import { randomInt } from 'node:crypto'
import { once } from 'node:events'
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { Redis } from 'ioredis'
// @ts-expect-error: a plain script, without types
import { redisBinary } from '../../scripts/redis-binary.mjs'

export interface TestRedis {
  /** With the password, if `args` has `--requirepass`. */
  readonly url: string
  readonly port: number
  readonly pid: number
  /** Kills the server, and its data with it. */
  stop(): Promise<void>
  /** Starts an empty server on the same port, after killing this one if it still runs. */
  restart(): Promise<void>
  /** Makes the server silent. Its connections stay open. */
  pause(): void
  resume(): void
  /** Runs one command on a connection of its own. Replies are text. */
  command<T = unknown>(name: string, ...args: (string | number | Buffer)[]): Promise<T>
}

export interface TestCluster {
  readonly url: string
  readonly nodes: readonly TestRedis[]
  /** Moves a slot to the next primary, key by key. `midway` runs while its keys are on both. */
  moveSlot(slot: number, midway?: () => Promise<void>): Promise<void>
  stop(): Promise<void>
}

export interface TestSentinel {
  readonly url: string
  /** What the sentinel calls the primary. */
  readonly name: string
  readonly sentinel: TestRedis
  readonly primary: TestRedis
  readonly replica: TestRedis
  /** Swaps the primary and the replica, and resolves once both know. */
  failover(): Promise<void>
  stop(): Promise<void>
}

const HOST = '127.0.0.1'
const SLOTS = 16_384
let binary: string | undefined

/** Polls until `check` gives something truthy without throwing. */
export async function until<T>(what: string, check: () => T | Promise<T>): Promise<NonNullable<T>> {
  let cause: unknown
  for (const deadline = Date.now() + 40_000; Date.now() < deadline; await sleep(20)) {
    try {
      const result = await check()
      if (result) return result
    } catch (error) {
      cause = error
    }
  }
  throw new Error(`Gave up waiting until ${what}.`, { cause })
}

/** The last `nodes.conf` on each port, so that a node that restarts rejoins its cluster. */
const clusterStates = new Map<number, Buffer>()

async function launch(port: number, args: readonly string[], config: string): Promise<ChildProcess> {
  binary ??= redisBinary() as string
  const dir = mkdtempSync(join(tmpdir(), 'stillwarm-redis-'))
  const file = join(dir, 'redis.conf')
  writeFileSync(file, `port ${port}\nbind ${HOST}\n${config}\n`)
  const stateFile = join(dir, 'nodes.conf')
  writeFileSync(stateFile, clusterStates.get(port) ?? '')
  const server = spawn(binary, [file, ...args], { cwd: dir, stdio: ['ignore', 'pipe', 'pipe'] })
  // Its input ends when this process does, however that happens, and it then takes the server along.
  const reaper = spawn('sh', ['-c', 'read _; kill -9 "$0"; rm -rf "$1"', `${server.pid}`, dir], {
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  })
  server.once('exit', () => {
    reaper.kill('SIGKILL')
    clusterStates.set(port, readFileSync(stateFile))
    rmSync(dir, { recursive: true, force: true })
  })
  return new Promise((resolve, reject) => {
    let log = ''
    const onOutput = (chunk: Buffer): void => {
      log = log.slice(-4000) + chunk
      if (/Ready to accept connections|\+monitor/.test(log)) resolve(server)
    }
    server.stdout.on('data', onOutput)
    server.stderr.on('data', onOutput)
    server.once('error', reject).once('close', () => reject(new Error(`Redis did not start:\n${log}`)))
  })
}

async function startServer(args: readonly string[], config: string, triesLeft = 10): Promise<TestRedis> {
  // Below the ports of outgoing connections, also with the cluster bus's 10,000 added, so that none of
  // those takes it during a restart.
  const port = randomInt(10_000, 22_000)
  // Perhaps that of a stopped server, which may yet restart.
  if (clusterStates.has(port)) return startServer(args, config, triesLeft)
  let server: ChildProcess
  try {
    server = await launch(port, args, config)
  } catch (error) {
    if (triesLeft > 0 && /already in use/.test(`${error}`)) return startServer(args, config, triesLeft - 1)
    throw error
  }
  const password = args.includes('--requirepass') ? args[args.indexOf('--requirepass') + 1] : undefined

  async function stop(): Promise<void> {
    if (server.kill('SIGKILL')) await once(server, 'exit')
  }

  return {
    url: `redis://${password ? `:${encodeURIComponent(password)}@` : ''}${HOST}:${port}`,
    port,
    get pid() {
      return server.pid as number
    },
    stop,
    async restart() {
      await stop()
      server = await launch(port, args, config)
    },
    pause: () => void server.kill('SIGSTOP'),
    resume: () => void server.kill('SIGCONT'),
    async command<T>(name: string, ...rest: (string | number | Buffer)[]) {
      const client = new Redis({ host: HOST, port, password, protocol: 2, retryStrategy: null })
      client.on('error', () => {})
      return (await client.call(name, rest).finally(() => client.disconnect())) as T
    },
  }
}

export function startRedis({ args = [] }: { args?: readonly string[] } = {}): Promise<TestRedis> {
  return startServer(args, 'save ""\nrepl-diskless-sync-delay 0')
}

async function stopAll(servers: readonly TestRedis[]): Promise<void> {
  await Promise.all(servers.map((server) => server.stop()))
}

/** Each primary's id and config epoch. */
async function epochsSeenBy(node: TestRedis): Promise<string> {
  const rows = (await node.command<string>('cluster', 'nodes')).split('\n').map((line) => line.split(' '))
  const primaries = rows.filter(([, , flags]) => flags?.includes('master'))
  return primaries
    .map((row) => `${row[0]} ${row[6]}`)
    .sort()
    .join()
}

/** Three primaries with a third of the slots each. */
export async function startCluster({ args = [] }: { args?: readonly string[] } = {}): Promise<TestCluster> {
  const start = (): Promise<TestRedis> => startRedis({ args: ['--cluster-enabled', 'yes', ...args] })
  const nodes = await Promise.all([start(), start(), start()])
  const owners = Array.from({ length: SLOTS }, (_, slot) => Math.floor((slot * nodes.length) / SLOTS))
  for (const [index, node] of nodes.entries()) {
    await node.command('cluster', 'set-config-epoch', index + 1)
    await node.command(
      'cluster',
      'addslots',
      ...owners.flatMap((owner, slot) => (owner === index ? slot : [])),
    )
    for (const earlier of nodes.slice(0, index)) await node.command('cluster', 'meet', HOST, earlier.port)
  }
  for (const node of nodes) {
    await until('the cluster is up', async () =>
      /cluster_state:ok/.test(await node.command('cluster', 'info')),
    )
  }

  return {
    url: `redis+cluster://${nodes.map(({ port }) => `${HOST}:${port}`).join(',')}`,
    nodes,
    async moveSlot(slot, midway) {
      // A node that takes a slot on an outdated epoch can lose it to old gossip, and then deletes its keys.
      await until('the nodes agree on their epochs', async () => {
        const views = await Promise.all(nodes.map(epochsSeenBy))
        return views.every((view) => view === views[0])
      })
      const owner = owners[slot] as number
      owners[slot] = (owner + 1) % nodes.length
      const [from, to, other] = [...nodes, ...nodes].slice(owner) as [TestRedis, TestRedis, TestRedis]
      const toId = await to.command<string>('cluster', 'myid')
      await to.command('cluster', 'setslot', slot, 'importing', await from.command<string>('cluster', 'myid'))
      await from.command('cluster', 'setslot', slot, 'migrating', toId)
      const moveKeys = async (count: number): Promise<number> => {
        const keys = await from.command<string[]>('cluster', 'getkeysinslot', slot, count)
        if (keys.length > 0)
          await from.command('migrate', HOST, to.port, '', 0, 30_000, 'replace', 'keys', ...keys)
        return keys.length
      }
      await moveKeys(1)
      await midway?.()
      while ((await moveKeys(100)) > 0);
      for (const node of [to, from, other]) await node.command('cluster', 'setslot', slot, 'node', toId)
    },
    stop: () => stopAll(nodes),
  }
}

/** A primary, a replica and one sentinel. */
export async function startSentinel(): Promise<TestSentinel> {
  const name = 'main'
  let primary = await startRedis()
  let replica = await startRedis({ args: ['--replicaof', HOST, `${primary.port}`] })
  const replicating = (): Promise<unknown> =>
    until('the replica follows', async () => /master_link_status:up/.test(await replica.command('info')))
  await replicating()
  const sentinel = await startServer(['--sentinel'], `sentinel monitor ${name} ${HOST} ${primary.port} 1`)
  // Only a speed-up, which servers before 7.0 lack.
  await sentinel.command('sentinel', 'debug', 'info-period', 200, 'publish-period', 200).catch(() => {})

  return {
    url: `redis+sentinel://${HOST}:${sentinel.port}/${name}`,
    name,
    sentinel,
    get primary() {
      return primary
    },
    get replica() {
      return replica
    },
    async failover() {
      await until('a failover begins', () => sentinel.command('sentinel', 'failover', name))
      ;[primary, replica] = [replica, primary]
      await replicating()
    },
    stop: () => stopAll([sentinel, primary, replica]),
  }
}
