import { isPlainObject } from '../../base/objects.js'
import { type FormatName, hasMarkers } from '../../client/inspect.js'

const BARE_DATE = /"\d{4}-\d\d-\d\dT[\d:.]+Z"/

/** The format that most samples are in; `undefined` if none is JSON. */
export function recognise(samples: readonly Buffer[]): FormatName | undefined {
  const votes = new Map<FormatName, number>()
  for (const format of samples.map(formatOf)) if (format) votes.set(format, (votes.get(format) ?? 0) + 1)
  // Most of telejson is plain JSON, so one marker decides between the two. But it leaves no date unmarked.
  const isPlain = !votes.has('telejson') || samples.some((bytes) => BARE_DATE.test(bytes.toString()))
  const bare = (votes.get('telejson') ?? 0) + (votes.get('json') ?? 0)
  if (bare > 0) votes.set(isPlain ? 'json' : 'telejson', bare).delete(isPlain ? 'telejson' : 'json')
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
  const bare = hasMarkers(bytes.toString()) ? 'telejson' : 'json'
  if (!isPlainObject(json) || !('value' in json)) return bare
  const others = Object.keys(json).filter((name) => name !== 'value')
  const hasOnly = (...names: string[]): boolean => others.every((name) => names.includes(name))
  const { metadata, createdAt, expires } = json
  if (hasOnly('metadata') && isPlainObject(metadata) && typeof metadata.createdTime === 'number')
    return 'cachified'
  if (hasOnly('createdAt', 'logicalExpiration', 'tags') && typeof createdAt === 'number') return 'bentocache'
  return hasOnly('expires') && (expires == null || typeof expires === 'number') ? 'keyv' : bare
}
