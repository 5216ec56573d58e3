import { addedFields, openedObjects } from '../../contract/added-fields.js'
import { droppedFields } from '../../contract/dropped-fields.js'
import type { Version } from '../../contract/version.js'
import type { Shape } from '../../shape/shape.js'
import { type Conversion, Converter } from './convert.js'
import { indent, key, quote } from './syntax.js'

export interface Drafting {
  /** The edited version: its shape is the next one's. */
  readonly edited: Version
  readonly locked: Shape
  readonly number: number
  /** The source text of the edited schema. */
  readonly schema: string
  readonly isTyped: boolean
}

/** The next `.version()` call. It loads as it is, and says TODO wherever a person has to decide. */
export function draftVersion(drafting: Drafting): string {
  const lines = draftStep(drafting)
  const step = lines.length > 0 ? `, {\n${indent(lines.join('\n'))}\n}` : ''
  return `.version(${drafting.number}, ${drafting.schema}${step})`
}

function draftStep({ edited, locked, number, isTyped }: Drafting): string[] {
  const [older, newer] = [`v${edited.number}`, `v${number}`]
  const [rising, falling] = [new Converter('up', isTyped), new Converter('down', isTyped)]
  const up = rising.run(locked, edited.shape, older)
  const down = falling.run(edited.shape, locked, newer)
  // No function can bring back the fields that the locked schema stripped.
  for (const path of openedObjects(locked, edited.shape)) rising.unsolved.add(path)
  const reloads = rising.unsolved.size > 0
  const hasFunctions = reloads || up.code !== undefined
  const lines: string[] = []

  if (reloads) {
    lines.push(
      `// TODO: no guess for ${list(rising.unsolved)}. Write \`up\`, unless older entries are of no use.`,
      'reload: true,',
    )
  } else if (up.code) {
    for (const { from, to, toList } of rising.guesses) {
      lines.push(`// Guessed: ${quote(from)} ${toList ? 'became the list' : 'was renamed to'} ${quote(to)}.`)
    }
    const used = (path: string): boolean =>
      [up.code, ...up.refusals].some(
        (it) => it?.includes(`${older}.${path}`) || it?.includes(`${older}[${quote(path)}]`),
      )
    const needed = edited.open.filter(
      ({ path, policy, topLevel }) => topLevel && policy === 'background' && used(path),
    )
    if (needed.length > 0) lines.push(`need: [${list(needed.map(({ path }) => path))}],`)
    lines.push(arrow('up', older, up))
  }

  const stuck = [...falling.unsolved, ...(hasFunctions ? falling.delicate : [])]
  const dropped = droppedFields(locked, edited.shape).filter(
    (path) => !rising.guesses.some(({ from }) => from === path),
  )
  if (stuck.length > 0) {
    const write = hasFunctions ? '`down`' : '`up` and `down`'
    const choices = `Write ${write}, or say \`down: 'reload'\`.`
    lines.push(`// TODO: no guess for how ${older} code reads ${list(stuck)}. ${choices}`)
  } else if (hasFunctions && dropped.length > 0) {
    // The drafted `down` would tell older code that no item has these fields, which only a person can know.
    const offer = arrow('down', newer, down).replace(/^/gm, '// ')
    lines.push(
      `// TODO: if ${older} code may take ${list(dropped)} to be absent, save its loads with:`,
      offer,
    )
    lines.push("down: 'reload',")
  } else if (hasFunctions) lines.push(arrow('down', newer, down))

  return reloads ? lines : [...lines, ...decisions(locked, edited.shape, rising)]
}

/** Hydrating is the one choice that is true of any added field, so it stands until someone knows better. */
function decisions(locked: Shape, shape: Shape, { guesses }: Converter): string[] {
  const added = addedFields(locked, shape).filter(({ path }) => !guesses.some(({ to }) => to === path))
  const paths = [...new Set(added.map(({ path }) => path))]
  const lines = paths.map((path) => {
    const fields = added.flatMap((it) => (it.path === path ? [it.owner.fields.get(it.name)] : []))
    // Absent cannot mean pending in a field that may be absent anyway.
    const policy = fields.some((field) => field?.optional || field?.defaulted) ? 'wait' : 'background'
    return indent(`${key(path)}: '${policy}', // TODO: decide`)
  })
  if (lines.length === 0) return []
  const advice =
    '// Move a field to `initial` if it was the same for every older item, or to `up` if it follows from others.'
  return [advice, 'hydrate: {', ...lines, '},']
}

function arrow(name: string, parameter: string, { code = parameter, refusals }: Conversion): string {
  const head = `${name}: (${parameter}) =>`
  if (refusals.length > 0) return `${head}\n${indent(`${refusals.join(' || ')} ? undefined : ${code}`)},`
  return `${head} ${code.startsWith('{') ? `(${code})` : code},`
}

function list(paths: Iterable<string>): string {
  return [...paths].map((path) => (path ? quote(path) : 'the value')).join(', ')
}
