import type { Driver } from './driver.js'
import { dropsUnknownCommands } from './twemproxy.js'

/** The fields of INFO, for each primary. */
export type Info = readonly ReadonlyMap<string, string>[]

/** Gives `undefined` behind a proxy that would drop the connection if it were asked. */
export async function infoOf(driver: Driver): Promise<Info | undefined> {
  if (await dropsUnknownCommands(driver)) return undefined
  const texts = await Promise.all((await driver.primaries()).map((primary) => primary.send('info', [])))
  return texts.map(
    (text) => new Map([...`${text}`.matchAll(/^(\w+):(.*)$/gm)].map(([, a = '', b = '']) => [a, b])),
  )
}

/** Whether any primary may evict a key that has no expiry; `undefined` if one will not say. */
export async function evictsLastingKeys(driver: Driver): Promise<boolean | undefined> {
  const info = await infoOf(driver).catch((error) => {
    if (/NOPERM|unknown command|not allowed|unsupported|disabled/i.test(Object(error).message))
      return undefined
    throw error
  })
  // `maxmemory` is not consulted, since a host that sets the limit itself may not report it.
  const policies = (info ?? []).map((it) => it.get('maxmemory_policy')?.trim() ?? '')
  if (policies.some((it) => it.startsWith('allkeys'))) return true
  return policies.length > 0 && policies.every((it) => /^(noeviction|volatile-)/.test(it)) ? false : undefined
}
