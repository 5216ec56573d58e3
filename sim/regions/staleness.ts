// Writes, partitions, deaths and evictions, with every answer checked against the bound.

import { z } from 'zod'
import { sleep } from '../../src/base/clock.js'
import { contract, StillwarmError } from '../../src/index.js'
import { Instance } from './instance.js'
import { REGIONS, type World } from './world.js'

const item = contract('item').version(1, z.object({ row: z.number() }))
/** A later write of a key hides one that was missed, so there are many keys, and each is busy only for a while. */
const KEYS = [...'abcdefgh']
const TROUBLES = ['cut', 'mend', 'kill', 'start', 'flood', 'evict'] as const
const WRITES = ['delete', 'set', 'update', 'expire', 'tag', 'invalidating', 'clear'] as const
const STEPS_PER_KEY = 12
/** For a message to a local tier. */
const SLACK_MS = 20

/** A row of the database. Each change gives it the next number. */
class Row {
  readonly #changes: { readonly at: number; readonly region: string }[] = []
  /** When an invalidation that covers each number resolved. */
  readonly invalidated: { readonly row: number; readonly at: number }[] = []
  /** Its writers take turns, or an older `set` could land last in one region as well. */
  isBusy = false

  constructor(private readonly world: World) {}

  get latest(): number {
    return this.#changes.length
  }

  change(region: string): number {
    return this.#changes.push({ at: this.world.clock.now(), region })
  }

  /** A region sees its own changes at once, and others' after `replicaLag`. */
  readIn(region: string): number {
    const until = this.world.clock.now() - this.world.replicaLag
    return this.#changes.findLastIndex((change) => change.region === region || change.at <= until) + 1
  }
}

export async function runStaleness(world: World): Promise<void> {
  const { dice, clock, maxLag, replicaLag } = world
  const rows = new Map(KEYS.map((key) => [key, new Row(world)]))
  const rowOf = (key: string): Row => rows.get(key) as Row
  // A seed has few kinds of write and trouble, since a `clear` or a lost log hides most other faults.
  const writes = [dice.pick(WRITES), dice.pick(WRITES)]
  const troubles = dice.some(TROUBLES)
  const isLogSafe = !troubles.includes('flood') && !troubles.includes('evict')
  const startsCut = dice.chance(0.4)
  const touches = startsCut && dice.chance(0.3)
  const hasTags = writes.includes('tag')
  const longestLoad = dice.pick([5, 100, 900])
  const bound = maxLag + replicaLag + SLACK_MS

  function start(region: string) {
    const instance = new Instance(world, region)
    const cache = instance.client.cache(item, {
      ttl: '1h',
      ...(dice.chance(0.5) && { local: { ttl: '1h', maxBytes: 100_000 } }),
      ...(hasTags && { tags: (_: unknown, key: string) => [`of ${key}`] }),
      async load(key: string) {
        const row = rowOf(key).readIn(region)
        await sleep(instance.clock, dice.between(0, longestLoad))
        return { row }
      },
    })
    return { instance, cache }
  }
  type Member = ReturnType<typeof start>
  let members = REGIONS.flatMap((region) =>
    Array.from({ length: dice.pick([1, 1, 1, 3]) }, () => start(region)),
  )

  async function read({ instance, cache }: Member, key: string): Promise<void> {
    const began = clock.now()
    // An update of some other field passes on the row that it was given.
    if (touches && instance.region === 'us') await cache.update(key, (value) => value).catch(() => {})
    const { row } = await cache.get(key)
    world.answers++
    world.note(`${instance.region} reads ${key} as ${row}`)
    const missed = rowOf(key).invalidated.find((it) => it.row > row && it.at + bound <= began)
    if (!missed) return
    const when = `${began - missed.at} ms after ${missed.row} was invalidated, and the bound is ${bound}`
    world.fail('P3', `${instance.region} served ${key} at ${row}, ${when}`)
  }

  function kill(member: Member): void {
    world.note(`an instance in ${member.instance.region} dies`)
    member.instance.kill()
    members = members.filter((it) => it !== member)
  }

  async function write(member: Member, key: string, how: (typeof WRITES)[number]): Promise<void> {
    const { instance, cache } = member
    const { region } = instance
    const row = rowOf(key)
    if (row.isBusy) return
    row.isBusy = true
    world.note(`${region} begins ${how} of ${key}`)
    const change = (): number => row.change(region)
    const actions = {
      delete: () => change() && cache.delete(key),
      set: () => cache.set(key, { row: change() }),
      update: () => change() && cache.update(key, () => ({ row: row.latest })),
      expire: () => change() && cache.expire(key),
      tag: () => change() && instance.client.invalidateTags([`of ${key}`]),
      clear: () => change() && cache.clear(),
      invalidating: () =>
        cache.invalidating([key], async () => {
          await sleep(instance.clock, dice.between(0, 1200))
          change()
          // With no fault the block is known to be in place, and must cover a death just after the change.
          if (world.isRough || !isLogSafe || !dice.chance(0.5)) return
          row.invalidated.push({ row: row.latest, at: clock.now() })
          kill(member)
          await new Promise(() => {})
        }),
    }
    try {
      await actions[how]()
      world.note(`${region} ends ${how} of ${key} at ${row.latest}`)
      row.invalidated.push({ row: row.latest, at: clock.now() })
      if (dice.chance(0.2) && troubles.includes('kill')) kill(member)
    } catch (error) {
      if (!(error instanceof StillwarmError)) throw error
    }
    // A write that rejected, or whose process died, may yet land. The row is left alone until it cannot.
    if (instance.isAlive) row.isBusy = false
  }

  async function disturb(): Promise<void> {
    const [region, other] = [dice.pick(REGIONS), dice.pick(REGIONS)]
    const kind = dice.pick(troubles)
    const member = members.length > 0 ? dice.pick(members) : undefined
    if (kind === 'cut' && region !== other) world.setCut(region, other, true)
    else if (kind === 'mend') world.mendAll()
    else if (kind === 'kill' && member) kill(member)
    else if (kind === 'start' && members.length < 5) members.push(start(region))
    else if (kind === 'evict') {
      const keys = dice.pick(['sw!regions:log:', 'sw!regions:from:', 'sw!regions'])
      for (const one of dice.some(REGIONS)) await world.evict(one, keys, dice.pick([0.2, 1]))
    } else if (kind === 'flood' && member) {
      world.note(`${member.instance.region} deletes more than its log holds`)
      await member.cache
        .deleteMany(Array.from({ length: 80 }, (_, at) => `${at}`.padEnd(900)))
        .catch(() => {})
    }
  }

  const crash = (error: unknown): void => world.fail('P7', `${(error as Error).stack ?? error}`)
  const [writeShare, disturbShare] = [dice.pick([0.1, 0.3]), dice.pick([0.02, 0.06])]
  if (startsCut) world.setCut('us', 'eu', true)
  for (let step = 0; step < KEYS.length * STEPS_PER_KEY && !world.failure; step++) {
    if (members.length < 2) members.push(start(dice.pick(REGIONS)))
    const [member, busiest] = [dice.pick(members), Math.floor(step / STEPS_PER_KEY)]
    const key = KEYS[busiest] as string
    if (dice.chance(disturbShare)) disturb().catch(crash)
    else if (dice.chance(writeShare)) write(member, key, dice.pick(writes)).catch(crash)
    else read(member, key).catch(crash)
    read(dice.pick(members) ?? member, KEYS[dice.between(0, busiest)] as string).catch(crash)
    await clock.advance(dice.between(0, maxLag / 20))
  }

  const readAll = (): void => {
    for (const member of members) for (const key of KEYS) read(member, key).catch(crash)
  }
  // A partition either lasts until the last write is past the bound, or hides the loss of a log.
  if (troubles.includes('evict') && dice.chance(0.5)) await world.evict('eu', 'sw!regions:log:', 1)
  else if (startsCut) {
    for (let round = 0; round < 3; round++) {
      await clock.advance(0.4 * bound)
      readAll()
    }
  }

  // Whatever was missed for good shows once the regions trust each other again.
  world.mendAll()
  for (const region of REGIONS)
    if (!members.some((it) => it.instance.region === region)) members.push(start(region))
  await clock.advance(bound + 100)
  readAll()
  await clock.advance(1000)
  for (const { instance } of members) instance.kill()
}
