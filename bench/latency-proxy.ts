import { fork } from 'node:child_process'
import { once } from 'node:events'
import { connect } from 'node:net'
import { extname } from 'node:path'
import { ask, reply } from './child.js'
import type { Held, Order } from './latency-proxy.worker.js'

export interface LatencyProxy {
  readonly url: string
  readonly port: number
  /** The median time of a `PING` through the idle proxy, in milliseconds, as measured when it started. */
  readonly roundTripMs: number
  /**
   * The mean round trip of the traffic since the last call: `roundTripMs`, and whatever the proxy fell behind
   * by for want of a core. Time that a chunk waits to be read, by the proxy or at either end, is not included.
   */
  roundTripUnderLoad(): Promise<number>
  stop(): void
}

const HOST = '127.0.0.1'
/** The hops through a proxy cost less than this. A larger excess is a busy machine's, and will not last. */
const LARGEST_CORRECTION_MS = 0.5
/** What two naps overshoot by on an idle machine, at most. */
const USUAL_LATENESS_MS = 0.15

/** The median of about 100 ms of `PING`s, and of three at least. */
async function timePing(port: number): Promise<number> {
  const socket = connect({ port, host: HOST, noDelay: true })
  await once(socket, 'connect')
  const times: number[] = []
  for (const end = performance.now() + 100; times.length < 3 || performance.now() < end; ) {
    const began = performance.now()
    socket.write('PING\r\n')
    await once(socket, 'data')
    times.push(performance.now() - began)
  }
  socket.destroy()
  return times.sort((a, b) => a - b)[times.length >> 1] as number
}

/**
 * Puts a Redis on a loopback port `roundTripMs` away, half in each direction. The proxy is a process of its own,
 * so it neither waits for the caller's event loop nor adds to its CPU time, and it ends when the caller does.
 *
 * @example
 * const proxy = await startLatencyProxy(redis.port, 1)
 * const store = redisStore(proxy.url)
 * console.log(`Redis is ${proxy.roundTripMs.toFixed(2)} ms away`)
 */
export async function startLatencyProxy(redisPort: number, roundTripMs: number): Promise<LatencyProxy> {
  if (!(roundTripMs >= 0)) throw new RangeError(`A round trip cannot take ${roundTripMs} ms.`)
  // This file runs both from source and compiled.
  const extension = extname(import.meta.url)
  const child = fork(new URL(`latency-proxy.worker${extension}`, import.meta.url), [`${redisPort}`], {
    execArgv: extension === '.ts' ? ['--import', 'jiti/register'] : [],
  })
  const port = await reply<number>(child)

  let holdMs = roundTripMs / 2
  /** Also tells the proxy of the current `holdMs`. */
  const takeLateness = async (): Promise<number> => {
    const { chunks, lateMs } = await ask<Held>(child, { holdMs } satisfies Order)
    return chunks === 0 ? 0 : (2 * lateMs) / chunks
  }

  // The first pings only warm the code up. The next show what the hops cost, which comes off the hold.
  await takeLateness()
  await timePing(port)
  const excess = (await timePing(port)) - roundTripMs
  holdMs = Math.max(0, holdMs - Math.min(excess, LARGEST_CORRECTION_MS) / 2)
  await takeLateness()
  const measured = await timePing(port)
  const idleLateness = Math.min(await takeLateness(), USUAL_LATENESS_MS)

  return {
    url: `redis://${HOST}:${port}`,
    port,
    roundTripMs: measured,
    roundTripUnderLoad: async () => measured + Math.max(0, (await takeLateness()) - idleLateness),
    stop: () => void child.kill(),
  }
}
