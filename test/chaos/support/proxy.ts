import { once } from 'node:events'
import { connect, createServer, type Socket } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { onTestFinished } from 'vitest'
import { deferred } from '../../../src/base/deferred.js'

const HOST = '127.0.0.1'

/** A TCP proxy to a local port, which can delay commands, or cut its connections at a chosen one. It closes with the test. */
export async function startProxy(port: number) {
  const sockets = new Set<Socket>()
  let target = port
  let mended = deferred()
  let trap: { text: string; isDelivered: boolean; sprung(): void } | undefined
  let sent = ''
  let delay = 0
  mended.resolve()

  /** Drops every connection. New ones hang until `mend`. */
  function cut() {
    mended = deferred()
    for (const socket of sockets) socket.destroy()
  }

  function track(socket: Socket) {
    sockets.add(socket)
    return socket.on('error', () => {}).on('close', () => sockets.delete(socket))
  }

  const server = createServer({ noDelay: true }, async (client) => {
    track(client)
    await mended.promise
    if (client.destroyed) return
    const upstream = track(connect({ port: target, host: HOST, noDelay: true }))
    upstream.on('close', () => client.destroy()).pipe(client)
    client.on('close', () => upstream.destroy())
    let delayed: Promise<unknown> | undefined
    client.on('data', (chunk) => {
      sent += chunk.toString('latin1')
      if (delay > 0 || delayed) {
        // Each chunk also waits for the one before it, so that ending the delay cannot reorder them.
        delayed = Promise.all([delayed, sleep(delay)]).then(() => upstream.write(chunk))
        return
      }
      if (!trap || !chunk.includes(trap.text)) return void upstream.write(chunk)
      const { isDelivered, sprung } = trap
      trap = undefined
      const spring = () => {
        cut()
        sprung()
      }
      if (!isDelivered) return spring()
      upstream.unpipe(client).once('data', spring).resume().write(chunk)
    })
  })
  await once(server.listen(0, HOST), 'listening')
  onTestFinished(() => {
    cut()
    server.close()
  })

  return {
    url: `redis://${HOST}:${server.address().port}`,
    cut,
    /** Holds every command from now on for this long. */
    delayBy(ms: number) {
      delay = ms
    },
    /** Cuts at the next command that holds `text`: before Redis gets it, or before its reply gets back. */
    cutAt: (text: string, lose: 'command' | 'reply') =>
      new Promise<void>((sprung) => {
        trap = { text, isDelivered: lose === 'reply', sprung }
      }),
    mend(to = target) {
      target = to
      mended.resolve()
    },
    timesSent: (text: string) => sent.split(text).length - 1,
  }
}
