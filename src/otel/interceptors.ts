import type { Client } from '../client/client.js'
import type { Interceptor } from '../client/events.js'

const installed = new WeakMap<Client, Set<Interceptor>>()

/**
 * Wraps a client's origin calls, until the result is called. A client takes one interceptor, so those of
 * several `instrument` calls are nested: otherwise each would replace the last, and stopping one would stop all.
 */
export function addInterceptor(client: Client, interceptor: Interceptor): () => void {
  const all = installed.get(client) ?? new Set()
  installed.set(client, all)
  const install = (): void => client.intercept(all.size > 0 ? [...all].reduce(nest) : undefined)
  all.add(interceptor)
  install()
  return () => {
    all.delete(interceptor)
    install()
  }
}

function nest(outer: Interceptor, inner: Interceptor): Interceptor {
  return (call, proceed) => outer(call, () => inner(call, proceed))
}
