// The profile with one part in another form. Each holds the same data as the plain one, at about the same size.
import { z } from 'zod'
import { type Profile, V3 } from './values.js'

export interface Reshaped {
  readonly schema: z.ZodObject
  from(profile: Profile): unknown
}

const text = z.string()

function withAddress(schema: z.ZodType, from: (profile: Profile) => unknown): Reshaped {
  return {
    schema: V3.extend({ address: schema }),
    from: (profile) => ({ ...profile, address: from(profile) }),
  }
}

export const SHAPES = {
  record: withAddress(z.record(text, text), ({ address }) => address),
  // The hard case for a record: each profile has keys of its own, so the engine can share no layout between them.
  'record of ids': withAddress(z.record(text, text), ({ id, address }) =>
    Object.fromEntries(Object.values(address).map((part, at) => [id.slice(4 + at, 10 + at), part])),
  ),
  tuple: withAddress(z.tuple([text, text, text, text]), ({ address }) => Object.values(address)),
  Map: withAddress(z.map(text, text), ({ address }) => new Map(Object.entries(address))),
  union: withAddress(
    z.discriminatedUnion('kind', [
      z.object({ kind: z.literal('home'), street: text, city: text, postcode: text, country: text }),
      z.object({ kind: z.literal('depot'), depot: text, city: text, locker: text, country: text }),
    ]),
    ({ loginCount, address: { street, city, postcode, country } }) =>
      loginCount % 2 === 0
        ? { kind: 'home', street, city, postcode, country }
        : { kind: 'depot', depot: street, city, locker: postcode, country },
  ),
} satisfies Record<string, Reshaped>
