import { expectTypeOf } from 'vitest'
import { z } from 'zod'
import { contract, createClient, memoryStore } from '../../src/index.js'
import { writeBehind } from '../../src/write-behind/index.js'

const Name = z.object({ name: z.string() })
const user = contract('user')
  .version(1, Name)
  .version(2, Name.extend({ tier: z.enum(['free', 'pro']) }), { hydrate: { tier: 'background' } })
type User = { name: string; tier: 'free' | 'pro' }

const [client, queue] = [createClient(), memoryStore()]
const load = async (id: number): Promise<User> => ({ name: `${id}`, tier: 'pro' })

const users = writeBehind(client, user, {
  ttl: '1h',
  load,
  hydrate: { tier: async () => 'pro' },
  queue,
  saveMany(writes, { sequences }) {
    expectTypeOf(writes).toEqualTypeOf<Map<number, User | undefined>>()
    expectTypeOf(sequences).toEqualTypeOf<ReadonlyMap<number, number>>()
  },
})

// A queued delete reads as not found, even if the loader always finds its row.
expectTypeOf(await users.get(1, { need: ['tier'] })).toExtend<User | undefined>()
// @ts-expect-error
void (await users.get(1)).name
await users.update(1, (it) => it && { ...it, tier: it.tier })

// @ts-expect-error A key is a number here.
await users.set('1', { name: 'Ada', tier: 'pro' })
// @ts-expect-error A write is whole.
await users.set(1, { name: 'Ada' })
// @ts-expect-error A queued write stores no entry, so it has no ttl.
await users.set(1, { name: 'Ada', tier: 'pro' }, { ttl: '1m' })
// @ts-expect-error The caller does not change the origin.
await users.invalidating([1], () => {})
// @ts-expect-error The queue must be named.
writeBehind(client, user, { ttl: '1h', load, saveMany() {} })
