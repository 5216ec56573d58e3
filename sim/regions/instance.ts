import { type Client, type ClientOptions, type Clock, createClient } from '../../src/index.js'
import { regionalStore } from '../../src/regions/index.js'
import { HOME, REGIONS, type Wire, type World } from './world.js'

/** One process in one region. */
export class Instance {
  readonly client: Client
  /** Its timers stop when it is killed. */
  readonly clock: Clock
  isAlive = true
  readonly #wires: readonly Wire[]

  constructor(
    private readonly world: World,
    readonly region: string,
    origins?: ClientOptions['origins'],
  ) {
    const { dice, maxLag, replicaLag } = world
    const skew = dice.between(-5000, 5000)
    const ifAlive = (callback: () => void) => (): unknown => this.isAlive && callback()
    this.clock = {
      now: () => world.clock.now() + skew,
      after: (ms, callback, weak) => world.clock.after(ms, ifAlive(callback), weak),
      defer: (callback) => world.clock.defer(ifAlive(callback)),
    }
    this.#wires = REGIONS.map((to) => world.connect(region, to))
    const regions = Object.fromEntries(this.#wires.map(({ to, store }) => [to, store]))
    const own = { clock: this.clock, random: dice.random }
    const store = regionalStore({
      ...own,
      here: region,
      home: HOME,
      regions,
      maxLag,
      replicaLag,
      maxBacklog: 65_536,
    })
    store.on('error', () => {})
    store.on('drop', (event) => world.note(`${region} drops its entries for ${event.region}`))
    store.on('lag', (event) =>
      world.note(`${region} is ${event.isBehind ? 'behind' : 'level with'} ${event.region}`),
    )
    this.client = createClient({ ...own, store, ...(origins && { origins }) })
    this.client.on('error', () => {})
  }

  /** Commands that are on their way still arrive, and nothing else happens. */
  kill(): void {
    this.isAlive = false
    for (const wire of this.#wires) {
      wire.store.silence()
      this.world.wires.delete(wire)
    }
  }
}
