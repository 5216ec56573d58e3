import { Option } from 'commander'
import { toCount } from '../../base/options.js'
import { FORMATS } from '../../client/inspect.js'
import { type Initialised, type InitOptions, init as initialise } from '../../ops/init/index.js'
import { type CommandDefinition, storeOptions } from '../command.js'
import { type StoreOptions, withStore } from '../store.js'
import type { Terminal } from '../terminal.js'

export const init: CommandDefinition<InitOptions & StoreOptions> = {
  name: 'init',
  declare(command) {
    storeOptions(command)
      .description('write a first contract for keys that are already cached')
      .requiredOption('--match <pattern>', "the keys, with a * for an item's key: 'user:*'")
      .option('--name <name>', "the contract's name (default: from the pattern)")
      .addOption(
        new Option('--format <format>', 'the format (default: recognised)').choices(Object.keys(FORMATS)),
      )
      .option(
        '--samples <count>',
        'how many keys to read',
        (text) => toCount('--samples', Number(text) || text),
        1000,
      )
      .option('--file <file>', 'the file to write (default: NAME.contract.ts)')
      .option('--cwd <folder>', "the project's folder")
  },
  async run(options) {
    const result = await withStore(options, (place) => initialise(place, options))
    return { ok: true, json: result, print: (terminal) => print(terminal, result) }
  },
}

function print(terminal: Terminal, { contract, file, format, samples, fit, adopt }: Initialised): void {
  terminal.line(['green', `Wrote ${file}`], `: ${contract} v1, from keys in the ${format} format.`)
  terminal.line(`${fit} of ${samples} samples fit.${fit < samples ? ' The others would be reloaded.' : ''}`)
  terminal.line('Compare it with your own type, run `stillwarm lock`, and give the cache this option:')
  terminal.block(`\n  ${adopt},`)
}
