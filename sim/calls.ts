import { isBlock } from '../src/entry/format.js'
import {
  ClosedError,
  ContentionError,
  CycleError,
  HydrationError,
  LimitError,
  OverBudgetError,
  StoreError,
  TimeoutError,
} from '../src/index.js'
import { beginRead, checkAnswer } from './check-answer.js'
import type { Details, Instance } from './instance.js'
import type { Datum, Invalidation } from './model.js'
import { brief, OriginDown } from './origin.js'
import { type Row, type Value, valueAt } from './versions.js'
import { ITEMS, type World } from './world.js'

/** Tells the origin that someone waits for its call. */
export const context = 'a caller'

class GaveUp extends Error {}

const ORIGIN_ERRORS = [OriginDown, TimeoutError, OverBudgetError, LimitError, ClosedError, GaveUp]

/** Makes a call of the public API, and checks that it fails only as it may. A read never fails for the store. */
export async function attempt<T>(
  world: World,
  by: Instance,
  name: string,
  kind: 'read' | 'write',
  call: () => Promise<T>,
): Promise<T | undefined> {
  const entry = { name: `${name} of ${world.now}` }
  world.log(by.name, () => name)
  by.calls.add(entry)
  try {
    const result = await call()
    world.log(by.name, () => `${entry.name} gives ${JSON.stringify(result, brief)}`)
    return result
  } catch (error) {
    world.log(by.name, () => `${entry.name} rejects: ${error}`)
    const cause = error instanceof HydrationError ? error.cause : error
    const allowed = kind === 'read' ? ORIGIN_ERRORS : [...ORIGIN_ERRORS, StoreError, ContentionError]
    const isCycle = cause instanceof CycleError && world.scenario.nesting === 'cycles'
    if (!isCycle && !allowed.some((type) => cause instanceof type))
      world.fail('P7', `${by.name}'s ${name} threw ${error}`)
    return undefined
  } finally {
    by.calls.delete(entry)
  }
}

export function read(
  world: World,
  by: Instance,
  key: string,
  need: string[] = [],
  signal?: AbortSignal,
): Promise<Details | undefined> {
  return attempt(world, by, `read ${key} ${need}`.trim(), 'read', async () => {
    const began = beginRead(world, by, key, need)
    const answer = await by.cache.read(key, { need, context, signal })
    checkAnswer(world, began, answer)
    return answer
  })
}

/** A read whose caller gives up after `patience`. It must end then, at the latest. */
export async function readBriefly(world: World, by: Instance, key: string, patience: number): Promise<void> {
  const controller = new AbortController()
  const reading = read(world, by, key, by.release.paths.slice(0, 1), controller.signal)
  await world.sleep(patience)
  controller.abort(new GaveUp('The caller gave up.'))
  if (await Promise.race([reading.then(() => false), world.sleep(1).then(() => true)])) {
    world.fail('P7', `${by.name}'s read of ${key} went on after its signal was aborted`)
  }
}

type Scope = Pick<Invalidation, 'keys' | 'tags' | 'isSoft'> & {
  /** The client remembers it if it fails. */
  readonly isRemembered?: boolean
}

/** Makes a call after which older data must not be served. Gives true if it resolved. */
export function invalidate(
  world: World,
  by: Instance,
  verb: string,
  scope: Scope,
  call: () => Promise<void>,
): Promise<true | undefined> {
  const name = `${verb} ${scope.keys ?? scope.tags}`
  const made = { ...scope, name: `${name} of ${world.now}`, by, began: world.model.tick() }
  return attempt(world, by, name, 'write', async () => {
    let failed = true
    try {
      await call()
      failed = false
      return true as const
    } finally {
      if (!failed || scope.isRemembered)
        world.model.invalidations.push({ ...made, failed, endedAt: world.now })
    }
  })
}

/** A transaction that changes some rows, and commits a while before it ends. */
export function invalidating(world: World, by: Instance, keys: string[]): Promise<unknown> {
  const { model, dice } = world
  const calledAt = world.now
  const scope = { name: `invalidating ${keys} of ${calledAt}`, by, keys }
  let began = 0
  async function transaction(): Promise<void> {
    const blocks = by.storeFailedSince(calledAt)
      ? []
      : keys.map((key) => ({ storeKey: ITEMS + key, since: world.now }))
    // The store may have lost a block between placing it and now.
    const held = await world.store.read(blocks.map(({ storeKey }) => storeKey))
    for (const [at, block] of blocks.entries()) {
      if ((world.lostAt.get(block.storeKey) ?? -1) >= calledAt) continue
      if (!isBlock(held[at]))
        world.fail('P3', `${by.name}'s transaction began with ${block.storeKey} open to writes`)
      world.blocks.add(block)
    }
    await world.sleep(dice.pick([5, 50, 1500]))
    for (const key of keys) model.change(key)
    began = model.tick()
    await world.sleep(dice.pick([0, 20]))
    await by.awake()
    for (const block of blocks) world.blocks.delete(block)
  }
  return attempt(world, by, scope.name, 'write', () =>
    by.cache.invalidating(keys, transaction).then(
      () => model.invalidations.push({ ...scope, began, endedAt: world.now }),
      (error) => {
        model.invalidations.push({ ...scope, began, endedAt: world.now, failed: true })
        throw error
      },
    ),
  )
}

/** Sets keys to the rows that the origin now has. */
export async function set(world: World, by: Instance, keys: string[]): Promise<true | undefined> {
  const data = keys.map((key) => world.model.record('whole', key, by))
  const entries = data.map(({ key, row, id }): [string, Value] => [
    key,
    valueAt(by.release.version, row as Row, id),
  ])
  const [only] = entries.length === 1 ? entries : []
  for (const datum of data) Object.assign(datum, { asOf: Number.POSITIVE_INFINITY, isSet: true })
  const began = world.model.tick()
  // A batch that rejects may have failed for only some of its keys, but then it wrote the others.
  const resolved = await invalidate(
    world,
    by,
    `set ${data.map(({ id }) => `#${id}`)} as`,
    { keys, isRemembered: true },
    () =>
      (only ? by.cache.set(...only) : by.cache.setMany(entries)).finally(() => {
        for (const datum of data) datum.asOf = world.model.tick()
      }),
  )
  const lost = data.find(
    (it) => it.storedAt === undefined && (world.replacedAt.get(ITEMS + it.key) ?? 0) < began,
  )
  if (resolved && lost)
    world.fail('writes', `${by.name}'s set of #${lost.id} resolved, and nothing stored or replaced it`)
  return resolved
}

export function update(world: World, by: Instance, key: string): Promise<unknown> {
  const { model, dice } = world
  return attempt(world, by, `update ${key}`, 'write', async () => {
    const began = beginRead(world, by, key)
    const name = `update ${key} of ${world.now}`
    const attempts: Datum[] = []
    const updated = await by.cache.update(key, async (value) => {
      checkAnswer(world, began, { value, source: 'store', stale: false })
      await world.sleep(dice.pick([0, 5, 50]))
      await by.awake()
      if (!value) return undefined
      const edit = Object.assign(model.record('edit', key, by), { attempts })
      attempts.push(edit)
      return { ...value, edits: [...value.edits, `#${edit.id}`] }
    })
    if (!updated) return undefined
    const edit = { of: updated.id, id: updated.edits.at(-1) }
    model.invalidations.push({ name, by, began: model.tick(), endedAt: world.now, keys: [key], edit })
    return updated
  })
}
