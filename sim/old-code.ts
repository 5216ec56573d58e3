import { FORMATS, type FormatName } from '../src/client/inspect.js'
import { oldKeyOf } from '../src/entry/layers.js'
import { parseStored } from '../src/entry/parse.js'
import { Dice } from './dice.js'
import { Instance } from './instance.js'
import { type Row, releaseOf, type Value, valueAt } from './versions.js'
import { ITEMS, type World } from './world.js'

const FORMAT_NAMES = ['json', 'telejson', 'keyv', 'bentocache', 'cachified', 'custom'] as const

/**
 * The seeds that use `adopt`. Either old code still runs, and every instance adopts; or it has gone, and
 * some instances have dropped `adopt`.
 */
export class OldCode {
  readonly isRunning: boolean
  /** Where it does not, instances trust empty keys. */
  readonly #deletes: boolean
  /** Its own, so that the other seeds' runs do not depend on it. */
  readonly #dice: Dice
  readonly #format: (typeof FORMAT_NAMES)[number]
  /** Stands for old code in the model, and makes no call. */
  #author: Instance | undefined

  static of(world: World, seed: number): OldCode | undefined {
    return seed % 8 === 0 ? new OldCode(world, seed) : undefined
  }

  private constructor(
    private readonly world: World,
    seed: number,
  ) {
    this.#dice = new Dice(seed + 1)
    this.isRunning = this.#dice.chance(0.7)
    this.#format = this.#dice.pick(FORMAT_NAMES)
    this.#deletes = this.isRunning && this.#dice.chance(0.6)
  }

  /** Whether a miss costs a second load, and a value with no old form is not cached at all. */
  get reloadsEmptyKeys(): boolean {
    return this.#deletes && (this.#format === 'custom' || !FORMATS[this.#format].placeholder)
  }

  /** The `adopt` option of an instance that is starting, if it has one. */
  optionFor({ release }: Instance): Value | undefined {
    if (release.kept[0]?.name !== '1' || (!this.isRunning && this.#dice.chance(0.4))) return undefined
    const custom = {
      decode: (bytes: Buffer) => JSON.parse(`${bytes}`),
      encode: (it: unknown) => JSON.stringify(it),
    }
    const format = this.#format === 'custom' ? custom : this.#format
    return {
      key: (key: string) => `old:${key}`,
      format,
      version: 1,
      emptyKeys: this.#deletes ? 'reload' : 'trust',
    }
  }

  async start(): Promise<void> {
    if (!this.isRunning) return
    this.#author = new Instance(this.world, releaseOf('1', 0))
    // Its values carry no tags, whatever was drawn for it.
    Object.assign(this.#author.features, { tagScheme: undefined, hasKeyTags: undefined })
    await this.#author.close()
    for (const key of this.world.scenario.keys) this.#set(key)
  }

  /** Now and then, changes an item and sets or deletes its old key, with no lease. */
  step(key: string): void {
    if (!this.isRunning || !this.#dice.chance(0.25)) return
    if (this.#deletes && this.#dice.chance(0.5)) this.#delete(key)
    else this.#set(key)
  }

  #delete(key: string): void {
    const { world } = this
    const { model, store } = world
    const by = this.#author as Instance
    model.change(key)
    const began = model.tick()
    world.log('old code', () => `deletes ${key}`)
    store.write([{ key: `old:${key}`, when: 'always', action: 'remove' }])
    model.invalidations.push({
      name: `old delete of ${world.now}`,
      by,
      began,
      endedAt: world.now,
      keys: [key],
    })
  }

  #set(key: string): void {
    const { world } = this
    const { model, store, scenario } = world
    const by = this.#author as Instance
    model.change(key, true)
    const began = model.tick()
    const datum = model.record('whole', key, by)
    datum.storedAt = world.now
    const format = FORMATS[this.#format === 'custom' ? 'json' : (this.#format as FormatName)]
    const now = store.now()
    const stamp = { now, createdAt: now, freshFor: scenario.ttl, staleWhileRevalidate: 0, tags: [] }
    const bytes = Buffer.from(format.write(valueAt('1', datum.row as Row, datum.id), stamp) as string)
    world.log('old code', () => `sets ${key} to #${datum.id}`)
    // The memory store acts when it is called, so nothing comes between these two.
    const reading = store.read([ITEMS + key])
    store.write([{ key: `old:${key}`, when: 'always', action: 'put', bytes, ttl: scenario.ttl }])
    const made = { name: `old set of ${world.now}`, by, began, endedAt: world.now, keys: [key] }
    reading.then(([ours]) => {
      // What trusts an empty old key cannot tell that a write has come and gone.
      const stored = ours && parseStored(ours)
      if (this.#deletes || !stored || (stored.type === 'entry' && oldKeyOf(stored)?.digest))
        model.invalidations.push(made)
    })
  }
}
