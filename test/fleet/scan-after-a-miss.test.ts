import { expect, test } from 'vitest'
import { z } from 'zod'
import { sleep } from '../../src/base/clock.js'
import { isEntryStamp } from '../../src/entry/format.js'
import { contract } from '../../src/index.js'
import { fleet } from '../support/fleet.js'

const V1 = z.object({ id: z.string() })
const v1 = contract('item').version(1, V1)
const v2 = v1.version(2, V1.extend({ label: z.string() }), { hydrate: { label: 'background' } })

/** A client whose miss has been answered, and whose commit is still on its way. */
async function afterMiss() {
  const world = fleet()
  const write = async (writes) => {
    if (writes.some((it) => it.action === 'put' && isEntryStamp(it.bytes))) await sleep(world.clock, 50)
    return world.store.write(writes)
  }
  const client = world.client({ store: { ...world.store, isRemote: true, writesInOneTrip: true, write } })
  const items = client.cache(v1, { ttl: '1h', load: (id) => ({ id }) })
  await world.clock.run(items.get('a'))
  return { clock: world.clock, client, items }
}

test('verify checks the entry of a miss that has just been answered', async () => {
  const { clock, items } = await afterMiss()
  expect(await clock.run(items.verify())).toMatchObject({ checked: 1 })
})

test.each(['backfill', 'warm'])('%s completes it', async (method) => {
  const { clock, client } = await afterMiss()
  const labelled = client.cache(v2, {
    ttl: '1h',
    load: (id) => ({ id, label: id }),
    hydrate: { label: () => 'new' },
  })
  await clock.run(method === 'warm' ? client.warm() : labelled.backfill())
  await clock.run(client.idle())
  expect(await clock.run(labelled.peek('a'))).toEqual({ id: 'a', label: 'new' })
})
