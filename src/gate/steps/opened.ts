import { otherFields } from '../../contract/added-fields.js'
import { partsOf } from '../../contract/parts.js'
import type { Version } from '../../contract/version.js'
import { error, type Finding, showPath } from '../finding.js'
import type { Crossing } from './constants.js'

/** Objects that keep their other fields from this version on, and that `up` hands on as they were stripped. */
export function unfilledObjects(version: Version, older: Version, crossings: readonly Crossing[]): Finding[] {
  const paths = version.stripped
  if (paths.length === 0) return []
  const witnesses = new Map<string, unknown>()
  const filled = new Set<string>()
  for (const { input, output } of crossings) {
    for (const part of partsOf(
      { shape: older.shape, value: input },
      { shape: version.shape, value: output },
    )) {
      if (!witnesses.has(part.path)) witnesses.set(part.path, input)
      const { member, value } = part.output
      const isOther = (name: string): boolean => member.kind !== 'object' || !member.fields.has(name)
      const isMade = (name: string): boolean => isOther(name) && !Object.hasOwn(part.input.value, name)
      if (Object.keys(value).some(isMade)) filled.add(part.path)
    }
  }
  return paths
    .filter((path) => witnesses.has(path) && !filled.has(path))
    .map((path) =>
      error('constant-field', version, {
        path: otherFields(path),
        message: `${version.label}: ${showPath(path)} keeps the fields that v${older.number} stripped, and \`up\` gives it none, which passes their absence off as data.`,
        witness: witnesses.get(path),
        fix: `If no older item had any, say so: initial: { '${otherFields(path)}': undefined }\nOtherwise ${path ? `fetch it: hydrate: { '${path}': 'wait' }` : 'say `reload: true`.'}`,
      }),
    )
}
