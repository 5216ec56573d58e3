// The process behind `latency-proxy.ts`. It holds every chunk, in either direction, for the same time.
import { once } from 'node:events'
import { type AddressInfo, connect, createServer, type Socket } from 'node:net'

/** Sets how long a chunk is held from now on. The answer is a `Held`. */
export interface Order {
  readonly holdMs: number
}

/** What happened since the last order. */
export interface Held {
  readonly chunks: number
  /** The time by which those chunks left later than they were due, summed. */
  readonly lateMs: number
}

interface Parcel {
  readonly due: number
  readonly to: Socket
  /** Nothing, for the end of the stream. */
  readonly chunk?: Buffer
}

const HOST = '127.0.0.1'
/** A timer may fire this much late, since Node counts in whole milliseconds. */
const TIMER_ERROR_MS = 2
/** Sockets are not read during a nap, so a chunk that comes in one is held up to this much longer. */
const LONGEST_NAP_MS = 0.15

const targetPort = Number(process.argv[2])
const neverNotified = new Int32Array(new SharedArrayBuffer(4))
const queue: Parcel[] = []
let holdMs = 0
let held = { chunks: 0, lateMs: 0 }

function hold(to: Socket, chunk?: Buffer): void {
  if (queue.push({ due: performance.now() + holdMs, to, chunk }) === 1) setImmediate(pump)
}

/** Runs while the queue has parcels. Naps are finer than timers, and leave the core to others as spinning would not. */
function pump(): void {
  const wait = (queue[0] as Parcel).due - performance.now()
  if (wait > TIMER_ERROR_MS + 1) return void setTimeout(pump, wait - TIMER_ERROR_MS)
  if (wait > 0) Atomics.wait(neverNotified, 0, 0, Math.min(wait, LONGEST_NAP_MS))

  const now = performance.now()
  const firstEarly = queue.findIndex(({ due }) => due > now)
  for (const { due, to, chunk } of queue.splice(0, firstEarly < 0 ? queue.length : firstEarly)) {
    if (chunk) to.write(chunk)
    else to.end()
    held.chunks++
    held.lateMs += now - due
  }
  if (queue.length > 0) setImmediate(pump)
}

function forward(from: Socket, to: Socket): void {
  from.on('data', (chunk) => hold(to, chunk)).on('close', () => hold(to))
  // 'close' follows an error, and passes it on as the end of the stream.
  from.on('error', () => {})
}

const server = createServer({ noDelay: true }, (client) => {
  const upstream = connect({ port: targetPort, host: HOST, noDelay: true })
  forward(client, upstream)
  forward(upstream, client)
})
await once(server.listen(0, HOST), 'listening')

process.on('disconnect', () => process.exit())
process.on('message', (order: Order) => {
  holdMs = order.holdMs
  process.send?.(held)
  held = { chunks: 0, lateMs: 0 }
})
process.send?.((server.address() as AddressInfo).port)
