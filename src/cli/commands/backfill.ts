import { Option } from 'commander'
import { OptionError } from '../../base/errors.js'
import { INSPECT } from '../../client/inspect.js'
import { noSuchContract } from '../../gate/project.js'
import { type BackfillResult, type BackfillWatch, backfillByFleet, backfillHere } from '../../ops/backfill.js'
import { loadCaches } from '../../ops/bound-caches.js'
import { versionName } from '../../ops/known.js'
import {
  type CommandDefinition,
  storeOptions,
  type Terminals,
  untilInterrupted,
  wholeNumber,
} from '../command.js'
import { number } from '../figures.js'
import { Progress } from '../progress.js'
import { DEFAULT_PREFIX, noteRegion, redact, type StoreOptions, withPlace, withStore } from '../store.js'
import type { Terminal } from '../terminal.js'

interface Options extends StoreOptions, Terminals {
  readonly from?: string
  readonly version?: number
}

export const backfill: CommandDefinition<Options> = {
  name: 'backfill',
  declare(command) {
    command
      .description('complete every entry for the new version, under the budget')
      .argument('<contract>')
      .addOption(
        new Option(
          '--from <module>',
          'run here, with the cache that this module exports, and its store',
        ).conflicts(['branch', 'version']),
      )
      .option('--version <number>', 'ask instances of this version (default: the newest)', wholeNumber)
    storeOptions(command)
  },
  async run(options, contract) {
    const progress = new Progress(options.err)
    const found = await untilInterrupted((signal) => {
      const watch = { signal, onProgress: progress.update.bind(progress) }
      return options.from === undefined
        ? withStore(options, (place) => backfillByFleet(place, contract, options.version, watch))
        : fromModule(options.from, contract, options, watch)
    }).finally(() => progress.stop())
    const result = { ...found, error: found.error && redact(found.error) }
    const ok = result.state === 'done' && result.failed === 0
    return { ok, json: { ok, ...result }, print: (terminal) => print(terminal, result) }
  },
}

async function fromModule(
  file: string,
  contract: string,
  { url, prefix, err }: Options,
  watch: BackfillWatch,
): Promise<BackfillResult> {
  if (url) process.env.REDIS_URL = url
  const { caches, close } = await loadCaches(file)
  try {
    const cache = caches.get(contract)
    if (!cache) throw noSuchContract(contract, caches.keys())
    const { link, keyspace } = cache[INSPECT]
    if (prefix !== DEFAULT_PREFIX && prefix !== keyspace.prefix) {
      throw new OptionError(`${file} uses the prefix "${keyspace.prefix}", which --prefix cannot change.`)
    }
    return await withPlace(link.store, keyspace.prefix, (place) =>
      backfillHere(place, cache, watch).finally(() => noteRegion(place, err)),
    )
  } finally {
    await close()
  }
}

function print(terminal: Terminal, result: BackfillResult): void {
  const counts = (['scanned', 'completed', 'skipped', 'failed'] as const).map(
    (name) => `${number(result[name])} ${name}`,
  )
  terminal.line(
    ['bold', `${result.contract} ${versionName(result.version, result.shape)}`],
    `: ${counts.join(', ')}`,
  )
  if (result.error) terminal.block(result.error, '  ')
  // Only the error knows whether another run would get further.
  if (result.state === 'failed') terminal.line(['yellow', 'The backfill failed.'])
  else if (result.state === 'interrupted')
    terminal.line(['yellow', 'The backfill was interrupted. Run it again to go on.'])
  else if (result.failed > 0) terminal.line(['yellow', 'Run it again to retry those that failed.'])
}
