import { isPlainObject } from '../../base/objects.js'
import type { FormatName } from '../../client/inspect.js'

/** The format that most samples are in; `undefined` if none is JSON. */
export function recognise(samples: readonly Buffer[]): FormatName | undefined {
  const votes = new Map<FormatName, number>()
  for (const format of samples.map(formatOf)) if (format) votes.set(format, (votes.get(format) ?? 0) + 1)
  return [...votes].sort((a, b) => b[1] - a[1])[0]?.[0]
}

/** An envelope has its library's fields and no others. */
function formatOf(bytes: Buffer): FormatName | undefined {
  let json: unknown
  try {
    json = JSON.parse(bytes.toString())
  } catch {
    return undefined
  }
  if (!isPlainObject(json) || !('value' in json)) return 'json'
  const others = Object.keys(json).filter((name) => name !== 'value')
  const hasOnly = (...names: string[]): boolean => others.every((name) => names.includes(name))
  const { metadata, createdAt, expires } = json
  if (hasOnly('metadata') && isPlainObject(metadata) && typeof metadata.createdTime === 'number')
    return 'cachified'
  if (hasOnly('createdAt', 'logicalExpiration', 'tags') && typeof createdAt === 'number') return 'bentocache'
  return hasOnly('expires') && (expires == null || typeof expires === 'number') ? 'keyv' : 'json'
}
