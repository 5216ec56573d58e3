import { type Revocation, type RevokeOptions, revoke as revokeEntries } from '../../ops/revoke.js'
import { type CommandDefinition, storeOptions, wholeNumber } from '../command.js'
import { entries, number, time } from '../figures.js'
import { type StoreOptions, withStore } from '../store.js'
import { count, type Terminal } from '../terminal.js'

export const revoke: CommandDefinition<StoreOptions & RevokeOptions> = {
  name: 'revoke',
  declare(command) {
    command
      .description('take what a bad deploy wrote out of the cache, without a flush')
      .argument('<contract>')
      .option(
        '--version <number>',
        'the values that this version wrote, and the fields that it declares',
        wholeNumber,
      )
      .option('--shape <id>', 'the same for one shape of an auto contract, by the id that status shows')
      .option('--field <path>', 'only this hydrated field')
      .option('--since <time>', 'only what was written since: 30m, or 2030-01-31T14:00Z')
      .option('--yes', 'do it; without this, it is a dry run')
    storeOptions(command)
  },
  async run(options, contract) {
    const result = await withStore(
      options,
      (place) => revokeEntries(place, contract, options),
      'every region',
    )
    return { ok: result.unknown === 0, json: result, print: (terminal) => print(terminal, result) }
  },
}

function print(terminal: Terminal, result: Revocation): void {
  const { contract, selector, dryRun, revoked, pending, reload, leases, unknown, examples, instances } =
    result
  const { version, shape, field, since } = selector
  const what = [
    field ?? 'what was written',
    version && `at v${version}`,
    shape && `with the shape ${shape}`,
    since !== undefined && `since ${time(since)}`,
  ]
  terminal.line(
    ['bold', contract],
    `: ${dryRun ? 'would revoke' : 'revoked'} ${what.filter(Boolean).join(' ')} in ${result.sampled ? 'about ' : ''}${entries(revoked)}`,
  )
  if (pending > 0) terminal.line(`  ${number(pending)} with a field pending again`)
  if (reload > 0) terminal.line(`  ${number(reload)} with a value to reload`)
  if (examples.length > 0) terminal.line(['dim', `  such as ${examples.join(', ')}`])
  if (leases > 0) terminal.line(`  and ${count(leases, 'lease')} of loads or writes in flight`)
  if (unknown > 0) {
    terminal.line([
      'yellow',
      `Left alone: ${entries(unknown)} of a version or format that the store does not describe. --version alone takes whole values.`,
    ])
  }
  const writers = instances[shape ?? version ?? ''] ?? 0
  if (writers > 0)
    terminal.line([
      'yellow',
      `${shape ?? `v${version}`} has ${count(writers, 'live instance')}. Unless they are fixed, they will write the same again.`,
    ])
  if (result.clearedRegions.length > 0) {
    const others = `The other regions (${result.clearedRegions.join(', ')})`
    terminal.line([
      'yellow',
      `${others} ${dryRun ? 'would' : 'will'} drop every entry of ${contract}, and load them again as misses.`,
    ])
  }
  if (dryRun) terminal.line('Dry run: nothing was changed. Add --yes to do it.')
  else if (revoked > 0)
    terminal.line(`Reads refill them under the budget, and so does: stillwarm backfill ${contract}`)
}
