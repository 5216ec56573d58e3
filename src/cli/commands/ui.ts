import { once } from 'node:events'
import { InvalidArgumentError } from 'commander'
import { parseUrl } from '../../store/redis/url.js'
import {
  type CommandDefinition,
  storeOptions,
  type Terminals,
  untilInterrupted,
  wholeNumber,
} from '../command.js'
import { toJson } from '../json.js'
import { type StoreOptions, withStore } from '../store.js'

interface Options extends StoreOptions, Terminals {
  readonly port: number
  readonly sample: number
  readonly readOnly?: boolean
  readonly json?: boolean
}

export const ui: CommandDefinition<Options> = {
  name: 'ui',
  declare(command) {
    command
      .description('serve a local dashboard: the fleet, migrations, origin load, pause and throttle')
      .option('--port <port>', 'on 127.0.0.1; 0 takes any that is free', portNumber, 7379)
      .option('--sample <count>', 'the most entries of one contract that a count reads', wholeNumber, 2000)
      .option('--read-only', 'take no changes')
    storeOptions(command)
  },
  async run(options) {
    const { port, sample, branch, readOnly = false, json, out } = options
    const { serveDashboard } = await import('../../ops/ui/server.js')
    await withStore(
      options,
      (place) =>
        untilInterrupted(async (signal) => {
          const address = addressOf(options.url as string)
          const url = await serveDashboard(place, { port, sample, readOnly, address, branch, signal })
          const note = readOnly
            ? 'It is read-only. Whoever has this link can read it.'
            : 'Whoever has this link can read it, and pause and throttle origins.'
          if (json) out.raw(toJson({ url }))
          else out.block(`Dashboard: ${url}\n${note} Ctrl-C stops it.`)
          if (!signal.aborted) await once(signal, 'abort')
        }),
      'every region',
    )
    return { ok: true, json: undefined, print() {} }
  },
}

function portNumber(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65_535)
    throw new InvalidArgumentError('Give a number from 0 to 65535.')
  return Number(text)
}

/** Built from the parts that are safe to show, so that no spelling of a password gets through. */
function addressOf(url: string): string {
  const { kind, addresses, path, db } = parseUrl(url)
  if (path) return db > 0 ? `${path}?db=${db}` : path
  const [{ host, port }] = addresses
  const server = `${host.includes(':') ? `[${host}]` : host}:${port}${db > 0 ? `/${db}` : ''}`
  return kind === 'standalone' ? server : `${kind} ${server}`
}
