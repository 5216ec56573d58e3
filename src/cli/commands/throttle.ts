import { InvalidArgumentError, Option } from 'commander'
import { OptionError } from '../../base/errors.js'
import { LimitRefused, throttle as setThrottle, type ThrottleChange } from '../../ops/throttle.js'
import { type CommandDefinition, positiveNumber, storeOptions, wholeNumber } from '../command.js'
import { printOrigins } from '../origins.js'
import { type StoreOptions, withStore } from '../store.js'

export const throttle: CommandDefinition<
  StoreOptions & ThrottleChange & { pause?: boolean; resume?: boolean }
> = {
  name: 'throttle',
  declare(command) {
    command
      .description("change an origin's budget for the whole fleet, with no deploy")
      .argument('<origin>')
      .option('--concurrency <count>', 'calls in flight', wholeNumber)
      .option('--per-second <count>', 'calls begun in any second', rate)
      .option('--yes', "confirm a limit above the code's")
      .addOption(new Option('--pause', 'grant no slots').conflicts('resume'))
      .option('--resume', 'end a pause, and keep the limits')
      .option('--reset', 'go back to the limits in the code')
    storeOptions(command)
  },
  async run(options, name) {
    const paused = options.resume ? false : options.pause
    const origin = await withStore(
      options,
      (place) => setThrottle(place, name, { ...options, paused }),
      'every region',
    ).catch((error) => {
      if (!(error instanceof LimitRefused)) throw error
      throw new OptionError(
        `${error.message} Nothing was changed.${error.isRaise ? ' Add --yes to do it.' : ''}`,
      )
    })
    return {
      ok: true,
      json: origin,
      print(terminal) {
        printOrigins(terminal, [origin])
        if (!origin.configured)
          terminal.line([
            'yellow',
            'No instance names this origin. `stillwarm status` lists those that they do.',
          ])
        if (origin.throttle) terminal.line('The throttle ends with --reset, or a week after its last change.')
      },
    }
  },
}

function rate(text: string): number {
  if (/^[1-9]\d{0,2}\.\d{3}$/.test(text)) {
    throw new InvalidArgumentError('The point could mark thousands. Leave it out, or give fewer decimals.')
  }
  return positiveNumber(text)
}
