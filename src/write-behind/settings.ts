import { OptionError } from '../base/errors.js'
import { isPlainObject } from '../base/objects.js'
import { checkFunction, optionError, toChoice, toCount, toMilliseconds } from '../base/options.js'
import type { Key } from '../entry/keys.js'
import type { Store } from '../store/store.js'
import type { SaveContext } from './types.js'

/** The options that are not the cache's, checked. Durations are milliseconds. */
export interface Settings {
  readonly contract: string
  readonly queue: Store
  readonly queueNeverEvicts: boolean
  readonly saveMany: (writes: Map<Key, unknown>, context: SaveContext<Key>) => unknown
  readonly maxPending: number
  readonly whenFull: 'wait' | 'reject'
  readonly batchSize: number
  readonly delay: number
  readonly origin: string
  readonly timeout: number
}

type Options = Record<string, unknown>

/** Gives the settings, and the options that are left for the cache to check. */
export function toSettings(contract: string, given: unknown): [Settings, Options] {
  if (!isPlainObject(given)) throw optionError(`writeBehind's options for ${contract}`, 'an object', given)
  const {
    queue,
    queueNeverEvicts = false,
    saveMany,
    maxPending = 10_000,
    whenFull = 'wait',
    batchSize = 100,
    delay = 100,
    origin = contract,
    ...rest
  } = given
  const named = (option: string): string => `${contract}: ${option}`
  if (typeof (queue as Store | undefined)?.retain !== 'function')
    throw optionError(named('queue'), 'a store that keeps its data, such as postgresStore(…)', typeof queue)
  if ('isRegional' in (queue as Store))
    throw new OptionError(
      named(
        'queue cannot be a regionalStore, whose regions would each have their own. Give all of them one store.',
      ),
    )
  checkFunction(named('saveMany'), saveMany ?? null)
  if (typeof origin !== 'string' || !origin) throw optionError(named('origin'), 'a name', origin)
  if (!rest.load && !rest.loadMany)
    throw new OptionError(named('writeBehind needs load or loadMany, to read what it has saved.'))
  if (rest.adopt !== undefined)
    throw new OptionError(
      named('writeBehind cannot be used with adopt, since old code would not see queued writes.'),
    )
  const settings = {
    contract,
    queue: queue as Store,
    queueNeverEvicts: toChoice(named('queueNeverEvicts'), queueNeverEvicts, [true, false]),
    saveMany: saveMany as Settings['saveMany'],
    maxPending: toCount(named('maxPending'), maxPending),
    whenFull: toChoice(named('whenFull'), whenFull, ['wait', 'reject']),
    batchSize: toCount(named('batchSize'), batchSize),
    delay: delay === 0 ? 0 : toMilliseconds(named('delay'), delay),
    origin,
    timeout: toMilliseconds(named('timeout'), rest.timeout ?? '30s'),
  }
  return [settings, rest]
}
