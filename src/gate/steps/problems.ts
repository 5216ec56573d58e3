import { isWithin, mark, sitesOf } from '../../contract/paths.js'
import type { Problem } from '../../contract/rules.js'
import type { Version } from '../../contract/version.js'
import { generate } from '../compat/index.js'
import { fieldsOf } from '../fields.js'
import { error, type Finding } from '../finding.js'
import { renamesBetween } from '../renames.js'

/** For the messages that do not end with a fix of their own. */
const FIXES: Partial<Record<Problem['rule'], string>> = {
  'version-number': 'Number it above every version before it.',
  'unknown-path': 'Name a field that the schema has.',
  'initial-does-not-fit': 'Give a value that the field accepts, or hydrate the field.',
}

/** A rule that `.version()` throws for, as a finding like any other. */
export function fromProblem(version: Version, { rule, path, message }: Problem): Finding {
  const older = version.previous
  if (rule === 'field-without-source' && older && path !== undefined) {
    return withoutSource(version, older, path, message)
  }
  const [, said = message, fix] = /^(.*?\.) ([A-Z`].*)$/s.exec(message) ?? []
  const witness = rule === 'initial-does-not-fit' ? version.step.initial?.[path ?? ''] : undefined
  return error(rule, version, {
    path,
    message: said,
    witness,
    fix: fix ?? FIXES[rule] ?? 'Correct the step.',
  })
}

function withoutSource(version: Version, older: Version, path: string, text: string): Finding {
  const at = text.lastIndexOf(' Say where ')
  const fields = fieldsOf(version.shape).get(path) ?? []
  const rename = renamesBetween(older.shape, version.shape).find(({ to }) => to === path)
  let remark = ''
  if (rename) remark = ` It looks like "${rename.from}" renamed, which takes \`up\` and \`down\`.`
  else if (fields.some((it) => it.defaulted))
    remark = ' Its default would stand in for data that was never fetched.'
  else if (fields.some((it) => it.optional))
    remark = ' In an old entry, absent means "never fetched", not "none".'
  const message = (at < 0 ? text : text.slice(0, at)) + remark
  return error('field-without-source', version, {
    path,
    message,
    witness: lacking(older, path),
    fix: text.slice(at + 1),
  })
}

/** An older value that has the object which the field belongs in. */
function lacking(older: Version, path: string): unknown {
  const values = generate(older.shape, 1, 20)
  const parent = path.slice(0, path.lastIndexOf('.') + 1)
  const sibling = parent && [...fieldsOf(older.shape).keys()].find((it) => isWithin(it, parent.slice(0, -1)))
  if (!sibling) return values[0]
  const marked = mark(older.shape, [sibling])
  return values.find((value) => sitesOf(marked, sibling, value).length > 0) ?? values[0]
}
