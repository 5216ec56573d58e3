import { once } from 'node:events'
import { connect, type Socket } from 'node:net'
import { seededRandom } from '../src/testing/seeded-random.js'
import { zipf } from '../test/support/zipf.js'
import type { Setup } from './cases.js'

interface Request {
  readonly line: string
  resolve(): void
  reject(error: Error): void
}

const OK = 'HTTP/1.1 200'
const END_OF_JSON = '}'.charCodeAt(0)
const ZIPF_DRAWS = 100_000

/** Bare sockets, since Node's HTTP client would cost more than the server that it measures. */
export class HttpLoad {
  readonly #free: Socket[] = []
  readonly #busy = new Map<Socket, Request>()
  readonly #waiting: Request[] = []

  /** The connections last through every round, so that accepting them is no part of a request's cost. */
  static async open(port: number, connections: number): Promise<HttpLoad> {
    const load = new HttpLoad()
    while (load.#free.length < connections) {
      const socket = connect({ port, host: '127.0.0.1', noDelay: true })
      await once(socket, 'connect')
      socket.on('data', (response) => load.#answered(socket, response))
      socket.on('end', () => load.#busy.get(socket)?.reject(new Error('The service hung up.')))
      load.#free.push(socket)
    }
    return load
  }

  /** Sends a request such as `GET /7`, as soon as a connection is free. */
  readonly send = (line: string): Promise<void> =>
    new Promise((resolve, reject) => {
      this.#waiting.push({ line, resolve, reject })
      this.#dispatch()
    })

  close(): void {
    for (const socket of [...this.#free, ...this.#busy.keys()]) socket.destroy()
  }

  #dispatch(): void {
    if (this.#waiting.length === 0 || this.#free.length === 0) return
    const [socket, request] = [this.#free.pop() as Socket, this.#waiting.shift() as Request]
    this.#busy.set(socket, request)
    socket.write(`${request.line} HTTP/1.1\r\nHost: bench\r\n\r\n`)
  }

  /** A response is small and written at once, so it comes in one piece. */
  #answered(socket: Socket, response: Buffer): void {
    const request = this.#busy.get(socket) as Request
    this.#busy.delete(socket)
    this.#free.push(socket)
    if (response.toString('latin1', 0, OK.length) === OK && response.at(-1) === END_OF_JSON) request.resolve()
    else request.reject(new Error(`${request.line} was not answered with a whole profile.`))
    this.#dispatch()
  }
}

/** Gives one request after another. Every entrant gets the same ones. */
export function requestsFor({ keys, mix }: Setup): () => string {
  let sent = 0
  if (!mix) return () => `GET /${sent++ % keys}`
  const random = seededRandom(2)
  const popular = zipf(keys, 3)(ZIPF_DRAWS)
  return () => {
    const [kind, at] = [random(), sent++]
    if (kind < mix.misses) return `GET /${keys + at}`
    return `${kind < mix.misses + mix.writes ? 'PUT' : 'GET'} /${popular[at % ZIPF_DRAWS]}`
  }
}
