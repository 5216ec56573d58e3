import type { CallContext } from '../src/index.js'
import { read } from './calls.js'
import type { Instance } from './instance.js'
import { HYDRATED, type Path, type Value, valueAt } from './versions.js'
import type { World } from './world.js'

export class OriginDown extends Error {}

/** An instance's loader and hydrators. Each reads the origin as it is called, the worst case for a race. */
export function originOptions(world: World, instance: Instance): Value {
  const { model, dice, scenario } = world
  const { features, release } = instance
  let reloads = 0

  function call<T>(budget: 'item' | 'fields' | undefined, { context }: CallContext, answer: T): Promise<T> {
    world.originCalls++
    const end =
      budget && world.budgets.begin(instance, budget, context !== undefined && instance.calls.size > 0)
    const isCalm = world.calmOriginTime !== undefined
    const fails = !isCalm && dice.chance(scenario.originFailures)
    const hangs = !isCalm && dice.chance(scenario.originHangs)
    const time = world.calmOriginTime ?? dice.between(0, hangs ? 12 * scenario.timeout : scenario.originTime)
    world.log(instance.name, () => {
      const what = JSON.stringify(answer instanceof Map ? [...answer.values()] : answer, brief)
      return `  calls the origin (${budget ?? 'no'} budget) for ${what}, ${fails ? 'failing' : 'ending'} in ${time} ms`
    })
    return new Promise((resolve, reject) => {
      world.clock.after(time, () => {
        end?.()
        instance.whenAwake(() => (fails ? reject(new OriginDown('The origin is down.')) : resolve(answer)))
      })
    })
  }

  /** A loader is not told why it is called, but the client counts a reload just before it makes one. */
  function budgetOfLoad(): 'item' | undefined {
    const before = reloads
    reloads = instance.client.stats().reloads
    return reloads > before && instance.state === 'running' ? 'item' : undefined
  }

  function whole(key: string): Value | undefined {
    const { row, id } = model.record('whole', key, instance)
    return row && valueAt(release.version, row, id)
  }

  function hydratorOf(path: Path): Value {
    const field = (key: string): string => `${HYDRATED[path].word}#${model.record('field', key, instance).id}`
    const fetch = (key: string, context: CallContext): Promise<string> => call('fields', context, field(key))
    const fetchMany = (asked: (string | { key: string })[], context: CallContext): Promise<unknown> =>
      call('fields', context, new Map(asked.map((it) => [it, field(typeof it === 'string' ? it : it.key)])))
    const how = features.hydrator === 'fetch' ? { fetch } : { fetchMany, batchSize: 2 }
    return { ...how, origin: 'fields', probability: features.probability }
  }

  /** Has a loader read its own cache before it answers. A key such as `child of x` always reads `x`. */
  async function nested<T>(keys: readonly string[], answer: Promise<T>): Promise<T> {
    const result = await answer
    for (const key of keys) {
      if (key === 'loop' || key.startsWith('child of '))
        await instance.cache.get(key.replace('child of ', ''))
      if (scenario.nesting === 'none' || world.calmOriginTime !== undefined || dice.chance(0.5)) continue
      const others = scenario.keys.filter((other) => scenario.nesting === 'cycles' || other > key)
      if (others.length > 0 && instance.state === 'running') await read(world, instance, dice.pick(others))
    }
    return result
  }

  const load = (key: string, context: CallContext): Promise<unknown> =>
    nested([key], call(budgetOfLoad(), context, whole(key)))
  const loadMany = (keys: string[], context: CallContext): Promise<unknown> =>
    nested(keys, call(budgetOfLoad(), context, new Map(keys.map((key) => [key, whole(key)]))))
  const paths = features.hydrator === 'none' ? [] : release.paths
  return {
    ...(features.loader !== 'loadMany' && { load }),
    ...(features.loader !== 'load' && { loadMany }),
    hydrate: Object.fromEntries(paths.map((path) => [path, hydratorOf(path)])),
  }
}

/** For `JSON.stringify`: shortens a whole value to its id and group. */
export function brief(_: string, value: unknown): unknown {
  const { id, group, edits } = (value ?? {}) as Value
  return id === undefined ? value : [`${id} in ${group}`, ...edits].join(' +')
}
