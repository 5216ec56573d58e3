import { writeFileSync } from 'node:fs'
import { posix, resolve } from 'node:path'
import type { Version } from '../../contract/version.js'
import { idsOf, isSameShape, type VersionRecord } from '../../registry/history.js'
import { chainsOf, isUndescribed } from '../check.js'
import { InputError, type Location } from '../finding.js'
import { readText } from '../json-file.js'
import { shapeOf } from '../lock-file.js'
import { noSuchContract, type Project } from '../project.js'
import { expressionAt, tokensOf } from '../source-text.js'
import { draftVersion } from './draft.js'
import { frozenModule } from './frozen.js'
import { pascalCase, quote } from './syntax.js'

export interface Frozen {
  readonly version: number
  /** The module that was written, relative to the project. */
  readonly file: string
  /** What it exports: a schema and its type. */
  readonly name: string
  readonly import: string
  /** The `.version()` call that should now use it. */
  readonly call: Location
}

export interface Scaffold {
  readonly contract: string
  /** Empty if no version differs from the lock. */
  readonly frozen: readonly Frozen[]
  /** The next `.version()` call. Absent if the newest version in the code was not edited. */
  readonly draft?: string | undefined
}

/** Writes each version that was edited in place out as it was locked, and drafts the version that follows. */
export async function scaffold(project: Project, name: string): Promise<Scaffold> {
  const { root, code, lock, lockFile } = project
  const contracts = chainsOf(code)
  const contract = contracts.find((it) => it.name === name)
  if (!contract)
    throw noSuchContract(
      name,
      contracts.map((it) => it.name),
    )
  const records = lock.get(name)?.versions
  if (!records)
    throw new InputError(`${name} is not in ${lockFile.name}, so it can still be edited in place.`)

  const edits = contract.versions.flatMap((version) => {
    const record = records.find((it) => it.version === version.number)
    return record && !isSameShape(record, idsOf(version)) ? [{ version, record }] : []
  })
  const modules = []
  for (const { version, record } of edits) modules.push(await freeze(project, version, record))
  // Only once all are known to be right.
  for (const { frozen, text } of modules) writeFileSync(resolve(root, frozen.file), text)

  const frozen = modules.map((it) => it.frozen)
  const [last, place] = [edits.at(-1), frozen.at(-1)]
  if (!last || !place || last.version !== contract.versions.at(-1) || isUndescribed(code, last.version)) {
    return { contract: name, frozen }
  }
  const draft = draftVersion({
    edited: last.version,
    locked: shapeOf(last.record),
    number: (records.at(-1)?.version ?? 0) + 1,
    schema: schemaText(root, place.call) ?? 'schema /* the edited one */',
    isTyped: /ts$/.test(place.file),
  })
  return { contract: name, frozen, draft }
}

async function freeze(
  { root, code }: Project,
  version: Version,
  record: VersionRecord,
): Promise<{ frozen: Frozen; text: string }> {
  const { contract, number, label, schema } = version
  const call = code.locations.get(version) ?? { file: `${contract}.contract.ts` }
  const extension = /\.m?[jt]s$/.exec(call.file)?.[0] ?? '.ts'
  const base = `${contract}.v${number}`
  const file = posix.join(posix.dirname(call.file), base + extension)
  const name = `${pascalCase(contract)}V${number}`
  // The file may well call its edited schema by that name.
  const source = readText(resolve(root, call.file), call.file) ?? ''
  const isTaken = tokensOf(source).some(({ text }) => text === name) && !source.includes(`./${base}`)
  const exported = isTaken ? `Frozen${name}` : name

  const path = resolve(root, file)
  const vendor = schema?.['~standard']?.vendor
  const text = await frozenModule(root, { label, shape: shapeOf(record), name: exported, path, vendor })
  const existing = readText(path, file)
  if (existing !== undefined && !existing.startsWith(`// ${label} as it was locked`)) {
    throw new InputError(`${file} exists, and is not a frozen module. Move it away first.`)
  }
  const statement = `import { ${exported} } from ${quote(`./${base}${extension.replace('ts', 'js')}`)}`
  return { frozen: { version: number, file, name: exported, import: statement, call }, text }
}

/** The second argument of the `.version()` call on that line. */
function schemaText(root: string, { file, line = 1 }: Location): string | undefined {
  const source = readText(resolve(root, file), file)?.replaceAll('\r\n', '\n') ?? ''
  const lines = source.split('\n')
  const from = lines.slice(0, line - 1).join('\n').length
  const to = lines.slice(0, line).join('\n').length
  const tokens = tokensOf(source)
  // The newest version is the last call of its line.
  const at = tokens.findLastIndex(
    ({ text, start }, index) =>
      text === 'version' && tokens[index + 1]?.text === '(' && start >= from && start <= to,
  )
  if (at < 0) return undefined
  const argument = expressionAt(tokens, at + 3 + expressionAt(tokens, at + 2).length)
  const [first, last] = [argument[0], argument.at(-1)]
  return first && last && source.slice(first.start, last.start + last.text.length)
}
