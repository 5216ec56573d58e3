import { type Client, type Clock, createClient, type Store, StoreError } from '../src/index.js'
import { type FaultyStore, faultyStore } from '../src/testing/faulty-store.js'
import { checkedStore } from './check-store.js'
import { originOptions } from './origin.js'
import { drawFeatures, type Features, STORE_TIMEOUT, STORE_WAIT } from './scenario.js'
import type { Release, Value } from './versions.js'
import type { World } from './world.js'

export interface Details {
  readonly value: Value | undefined
  readonly pending?: readonly string[]
  readonly source?: string
  readonly stale?: boolean
}

/** `Cache`, for a contract that is chosen at run time. */
export interface AnyCache {
  get(key: string, options?: object): Promise<Value | undefined>
  read(key: string, options?: object): Promise<Details>
  getMany(keys: string[], options?: object): Promise<(Value | undefined)[]>
  peek(key: string): Promise<Value | undefined>
  set(key: string, value: Value): Promise<void>
  setMany(entries: [string, Value][]): Promise<void>
  update(
    key: string,
    edit: (value: Value | undefined) => Promise<Value | undefined>,
  ): Promise<Value | undefined>
  delete(key: string): Promise<void>
  deleteMany(keys: string[]): Promise<void>
  invalidating(keys: string[], change: () => Promise<void>): Promise<void>
  expire(key: string): Promise<void>
  clear(): Promise<void>
  backfill(): Promise<unknown>
}

/** One process of the fleet: a real client, with a clock and a connection to the store of its own. */
export class Instance {
  readonly name: string
  readonly features: Features
  readonly network: FaultyStore
  readonly client: Client
  readonly cache: AnyCache
  state: 'running' | 'stalled' | 'closing' | 'closed' | 'crashed' = 'running'
  /** How far its clock is from true time. */
  skew: number
  timers = 0
  /** Its calls that have not ended. */
  readonly calls = new Set<{ readonly name: string }>()
  /** Its `clear` failed, so it replaces the entries that it finds. */
  distrustsEntries = false
  #storeFailedAt = Number.NEGATIVE_INFINITY
  #isCircuitOpen = false
  /** What is waiting for its event loop, while that is stalled. */
  readonly #held: (() => void)[] = []

  constructor(
    private readonly world: World,
    readonly release: Release,
  ) {
    const { dice, scenario, clock } = world
    this.name = `i${world.instances.push(this)}@${release.isAuto ? 'auto' : 'v'}${release.version}`
    const adopt = world.oldCode?.optionFor(this)
    this.features = { ...drawFeatures(dice, scenario), ...(adopt && { adopt, local: undefined }) }
    this.skew = dice.pick([0, dice.between(-600_000, 600_000)])
    const faults = world.calmOriginTime === undefined && scenario.faults
    this.network = faultyStore(checkedStore(world, this), {
      ...faults,
      clock,
      seed: dice.between(0, 2 ** 31),
    })
    this.client = createClient({
      store: this.#stallable(this.network),
      clock: this.#ownClock(),
      random: dice.random,
      storeTimeout: STORE_TIMEOUT,
      origins: scenario.origins,
    })
    this.#listen()
    const { tagScheme, hasKeyTags, loader: _, hydrator: __, probability: ___, ...options } = this.features
    this.cache = this.client.cache(release.contract, {
      ...options,
      ...originOptions(world, this),
      ttl: scenario.ttl,
      timeout: scenario.timeout,
      tags: tagScheme && ((value: Value) => [tagScheme + value.group]),
      keyTags: hasKeyTags && ((key: string) => [`key ${key}`]),
    } as never) as unknown as AnyCache
    world.log(
      this.name,
      () => `starts with v${release.kept.map((it) => it.name)} ${JSON.stringify(this.features)}`,
    )
  }

  storeFailedSince(time: number): boolean {
    return this.#isCircuitOpen || this.#storeFailedAt >= time
  }

  /** Nothing of it runs again, but commands that it has sent still land. */
  crash(): void {
    this.state = 'crashed'
    this.network.silence()
  }

  /** Blocks its event loop: no timer, reply or message reaches it, though commands that it has sent still land. */
  async stall(ms: number): Promise<void> {
    const { world } = this
    world.log(this.name, () => `stalls for ${ms} ms`)
    this.state = 'stalled'
    world.longestTrip = Math.max(world.longestTrip, ms + STORE_WAIT)
    await world.sleep(ms)
    // It may have been granted slots just before, which it uses only now.
    world.budgets.forget()
    this.#storeFailedAt = world.now
    this.state = 'running'
    for (const resume of this.#held.splice(0)) resume()
  }

  whenAwake(task: () => void): void {
    if (this.state === 'stalled') this.#held.push(task)
    else if (this.state !== 'crashed') task()
  }

  awake(): Promise<void> {
    return new Promise((resolve) => this.whenAwake(resolve))
  }

  async close(): Promise<void> {
    this.state = 'closing'
    await this.client.close()
    this.state = 'closed'
  }

  #listen(): void {
    const { world, client } = this
    client.on('error', (error) => {
      if (error instanceof StoreError) this.#storeFailedAt = world.now
      if (error instanceof TypeError || error.cause instanceof TypeError) world.fail('P7', `${error.stack}`)
      world.log(this.name, () => `  reports ${error.message}`)
    })
    client.on('circuit', ({ open }) => {
      this.#isCircuitOpen = open
      this.#storeFailedAt = world.now
    })
    client.on('budgetWait', ({ origin, outcome }) => {
      if (outcome === 'call') world.budgets.wentOver(this, origin)
    })
  }

  #stallable(store: Store): Store {
    const { dice } = this.world
    const late = <T>(reply: Promise<T>): Promise<T> =>
      reply.finally(() => (this.state === 'stalled' ? this.awake() : undefined))
    const isRemote = dice.chance(0.8)
    return {
      ...store,
      isRemote,
      writesInOneTrip: isRemote,
      // As in a cluster, tags' keys may travel apart from the entries that were asked for with them.
      partition: dice.chance(0.3) ? (key) => Number(key.includes('!tag:')) : undefined,
      read: (keys) => late(store.read(keys)),
      write: (writes) => late(store.write(writes)),
      scan: (...args) => late(store.scan(...args)),
      claim: (...args) => late(store.claim(...args)),
      roster: (...args) => late(store.roster(...args)),
      tally: (...args) => late(store.tally(...args)),
    }
  }

  #ownClock(): Clock {
    const { clock } = this.world
    return {
      now: () => clock.now() + this.skew,
      defer: (callback) => clock.defer(() => this.whenAwake(callback)),
      after: (ms, callback, weak) => {
        let isSet = true
        const unset = (): void => {
          if (isSet) this.timers--
          isSet = false
        }
        const fire = (): void => {
          if (!isSet) return
          unset()
          callback()
        }
        const cancel = clock.after(ms, () => this.whenAwake(fire), weak)
        this.timers++
        return () => {
          unset()
          cancel()
        }
      },
    }
  }
}
