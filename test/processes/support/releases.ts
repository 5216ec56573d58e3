import { contract } from 'stillwarm'
import { z } from 'zod'

const V1 = z.object({ name: z.string(), role: z.string() })
const V2 = V1.omit({ role: true }).extend({ roles: z.array(z.string()) })
const V3 = V2.extend({ paymentTier: z.enum(['free', 'pro']) })

const v1 = (name: string) => contract(name).version(1, V1)
const v2 = (name: string) =>
  v1(name).version(2, V2, {
    up: ({ role, ...rest }) => ({ ...rest, roles: [role] }),
    down: ({ roles: [role], ...rest }) => (role === undefined ? undefined : { ...rest, role }),
    // The origin of these tests gives nobody a second role, so what release 1 writes is whole.
    oldWrites: 'trust',
  })
const v3 = (name: string) => v2(name).version(3, V3, { hydrate: { paymentTier: 'background' } })

/** One contract as three successive releases have it. A process builds only its own. */
export const releases = { 1: v1, 2: v2, 3: v3 }
