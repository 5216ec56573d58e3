import { InputError } from '../src/gate/finding.js'
import type { Store } from '../src/index.js'
import { revoke } from '../src/ops/revoke.js'
import { Keyspace } from '../src/store/keyspace.js'
import { StoreLink } from '../src/store/link.js'
import { invalidate } from './calls.js'
import type { Instance } from './instance.js'
import { STORE_TIMEOUT } from './scenario.js'
import { HYDRATED } from './versions.js'
import { ITEMS, type World } from './world.js'

/** An operator, on a sound network, revokes a version, a field or everything. The last must act as a `clear`. */
export function revokeSome(world: World, by: Instance): Promise<unknown> {
  const { dice, clock, model, scenario } = world
  const field = dice.pick(Object.keys(HYDRATED))
  const version = Number.parseInt(by.release.version, 10)
  const selector = dice.pick([{ version }, { field }, { since: '1y' }])
  if (selector.field) model.revokedFields.add(field)
  // What old code keeps under its own keys is adopted again.
  const keys = selector.since && !world.oldCode ? scenario.keys : []

  return invalidate(world, by, `revoke ${JSON.stringify(selector)}`, { keys }, async () => {
    const options = { clock, timeout: STORE_TIMEOUT, probeKey: 'sw!probe:', onError() {}, onCircuit() {} }
    const write: Store['write'] = (writes) => {
      // It voids the lease of a `set` too.
      world.noteReplaced(
        writes.filter((it) => it.action === 'remove' && it.key.startsWith(ITEMS)).map((it) => it.key),
      )
      return world.store.write(writes)
    }
    const place = { link: new StoreLink({ ...world.store, write }, options), keyspace: new Keyspace('sw') }
    await revoke(place, 'item', { ...selector, yes: true, random: dice.random }).catch((error) => {
      // The store has just been flushed, or no release so far has the field.
      if (!(error instanceof InputError)) throw error
    })
    await place.link.close()
    // Local tiers hear of it over their own connections.
    await world.sleep(scenario.faults.latency + 1)
  })
}
