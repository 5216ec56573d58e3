import { createRequire } from 'node:module'
import { Command, CommanderError } from 'commander'
import { StillwarmError } from '../base/errors.js'
import { showThrown } from '../gate/finding.js'
import type { CommandDefinition, Outcome } from './command.js'
import { DETAILS } from './details.js'
import { toJson } from './json.js'
import { redact } from './store.js'
import type { Terminal } from './terminal.js'

/** A command loads only its own code, since to load all of them takes longer than some take to run. */
const COMMANDS: Readonly<Record<string, () => Promise<CommandDefinition>>> = {
  init: async () => (await import('./commands/init.js')).init,
  generate: async () => (await import('./commands/generate.js')).generate,
  check: async () => (await import('./commands/check.js')).check,
  lock: async () => (await import('./commands/lock.js')).lock,
  publish: async () => (await import('./commands/publish.js')).publish,
  new: async () => (await import('./commands/new.js')).newVersion,
  explain: async () => (await import('./commands/explain.js')).explain,
  diff: async () => (await import('./commands/diff.js')).diff,
  plan: async () => (await import('./commands/plan.js')).plan,
  verify: async () => (await import('./commands/verify.js')).verify,
  backfill: async () => (await import('./commands/backfill.js')).backfill,
  status: async () => (await import('./commands/status.js')).status,
  doctor: async () => (await import('./commands/doctor.js')).doctor,
  inspect: async () => (await import('./commands/inspect.js')).inspect,
  throttle: async () => (await import('./commands/throttle.js')).throttle,
  revoke: async () => (await import('./commands/revoke.js')).revoke,
  branch: async () => (await import('./commands/branch.js')).branch,
  ui: async () => (await import('./commands/ui.js')).ui,
}

export interface Invocation {
  readonly args: readonly string[]
  readonly out: Terminal
  readonly err: Terminal
}

/** Runs one command, and gives the exit code: 0 is fine, 1 is findings, 2 is could not run. */
export async function run(invocation: Invocation): Promise<number> {
  const { args, out, err } = invocation
  const { version } = createRequire(import.meta.url)('../../package.json')
  const program = new Command('stillwarm')
    .description('Change a cached type, deploy, roll back, and stay warm.')
    .version(version)
    // A command may have a --version of its own.
    .enablePositionalOptions()
    .exitOverride()
    .configureOutput({
      writeOut: (text) => out.block(text.trimEnd()),
      writeErr: (text) => err.block(text.trimEnd()),
      outputError() {},
    })

  let outcome: Outcome | undefined
  const named = Object.entries(COMMANDS).find(([name]) => name === args[0])?.[1]
  const wanted = named ? [named] : Object.values(COMMANDS)
  for (const definition of await Promise.all(wanted.map((load) => load()))) {
    const command = program.command(definition.name)
    definition.declare(command)
    const details = DETAILS[definition.name]
    if (details) command.addHelpText('after', `\n${details}`)
    command.option('--json', 'print JSON').action(async () => {
      outcome = await definition.run({ ...command.opts<object>(), out, err } as never, ...command.args)
    })
  }

  try {
    await program.parseAsync(args, { from: 'user' })
  } catch (error) {
    return error instanceof CommanderError && error.exitCode === 0 ? 0 : fail(invocation, error)
  }
  const wantsJson = args.includes('--json')
  if (!wantsJson) outcome?.print(out)
  else if (outcome?.json !== undefined) out.raw(toJson(outcome.json))
  // The runner reads both streams, and JSON must stay alone in its own.
  if (process.env.GITHUB_ACTIONS === 'true') {
    for (const line of outcome?.annotations ?? []) (wantsJson ? err : out).raw(line)
  }
  return outcome?.ok ? 0 : 1
}

/** Says why the command could not run. */
export function fail({ args, out, err }: Invocation, error: unknown): number {
  const { code, message } = describe(error)
  if (args.includes('--json')) out.raw(toJson({ ok: false, error: { code, message: redact(message) } }))
  else err.block(`error: ${redact(message)}`)
  return 2
}

function describe(error: unknown): { code: string; message: string } {
  if (error instanceof StillwarmError) return error
  if (error instanceof CommanderError) {
    const message = error.code === 'commander.help' ? 'name a command' : error.message.replace(/^error: /, '')
    return { code: 'USAGE', message }
  }
  // The system's refusals, such as a folder that cannot be written, say all that there is to say.
  if (error instanceof Error && 'syscall' in error) return { code: 'INPUT_INVALID', message: error.message }
  return { code: 'INTERNAL', message: (error instanceof Error && error.stack) || showThrown(error) }
}
