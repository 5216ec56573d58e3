import { faker } from '@faker-js/faker/locale/en'
import { contract } from 'stillwarm'
import { z } from 'zod'

const Order = z.object({
  id: z.string(),
  item: z.string(),
  cents: z.int(),
  shipped: z.boolean(),
  placedAt: z.date(),
})

const base = {
  id: z.string(),
  name: z.string(),
  email: z.string(),
  createdAt: z.date(),
  loginCount: z.int(),
  timeZone: z.string(),
  address: z.object({ street: z.string(), city: z.string(), postcode: z.string(), country: z.string() }),
  settings: z.object({ theme: z.enum(['light', 'dark']), locale: z.string(), newsletter: z.boolean() }),
  orders: z.array(Order),
}
const V1 = z.object({ ...base, role: z.string() })
const V2 = z.object({ ...base, roles: z.array(z.string()) })
export const V3 = V2.extend({ paymentTier: z.enum(['free', 'pro']) })

export type Profile = z.infer<typeof V3>

export const onlyVersion = contract('profile').version(3, V3)
export const auto = contract('profile').auto(V3)
export const autoWithoutTier = contract('profile').auto(V2)
export const first = contract('profile').version(1, V1)
export const third = first
  .version(2, V2, {
    up: ({ role, ...rest }) => ({ ...rest, roles: [role] }),
    down: ({ roles: [role], ...rest }) => (role === undefined ? undefined : { ...rest, role }),
  })
  .version(3, V3, { hydrate: { paymentTier: 'background' } })

/** The same type, at the end of a history of this many versions. */
export function withVersions(count: number): typeof onlyVersion {
  let chain = contract('profile').version(1, V3)
  for (let number = 2; number <= count; number++) chain = chain.version(number, V3)
  return chain
}

export function atFirstVersion({ roles, paymentTier: _, ...rest }: Profile): z.infer<typeof V1> {
  return { ...rest, role: roles[0] ?? '' }
}

/** How many orders bring a profile's JSON to about this size. */
const ORDERS = { '400 B': 0, '4 KB': 31, '20 KB': 163 } as const

export type Size = keyof typeof ORDERS

/** Varied, and the same in every run. */
export function makeProfiles(size: Size, count: number, seed = 1): Profile[] {
  faker.seed(seed)
  faker.setDefaultRefDate('2026-01-01')
  const { string, person, internet, date, number, location, helpers, datatype, commerce } = faker
  return Array.from({ length: count }, () => ({
    id: `usr_${string.alphanumeric(14)}`,
    name: person.fullName(),
    email: internet.email().toLowerCase(),
    createdAt: date.past({ years: 5 }),
    loginCount: number.int(2000),
    timeZone: location.timeZone(),
    address: {
      street: location.streetAddress(),
      city: location.city(),
      postcode: location.zipCode(),
      country: location.countryCode(),
    },
    settings: {
      theme: helpers.arrayElement(['light', 'dark'] as const),
      locale: helpers.arrayElement(['en-US', 'en-GB', 'de-DE', 'fr-FR', 'ja-JP']),
      newsletter: datatype.boolean(),
    },
    orders: Array.from({ length: ORDERS[size] }, () => ({
      id: `ord_${string.alphanumeric(14)}`,
      item: commerce.productName(),
      cents: number.int(50_000),
      shipped: datatype.boolean(),
      placedAt: date.past(),
    })),
    roles: helpers.arrayElements(['member', 'editor', 'billing', 'admin'], { min: 1, max: 3 }),
    paymentTier: helpers.arrayElement(['free', 'pro'] as const),
  }))
}
