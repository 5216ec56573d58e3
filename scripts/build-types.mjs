// Run after tsc. Removes the declarations that no entry leads to, and offers the rest to CommonJS.
// A file is cut down to the statements in use: one public type in it would otherwise bring in all that the others import.
import { readdirSync, readFileSync, rmdirSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, resolve } from 'node:path'
import { parseSync, Visitor } from 'oxc-parser'

const { exports } = JSON.parse(readFileSync('package.json', 'utf8'))
const subpaths = Object.values(exports).filter((it) => it.import)

/** Stands for every name that a file exports. */
const ALL = '*'
/** The files that are needed, by path. */
const files = new Map()

function open(path) {
  if (!files.has(path)) {
    const code = readFileSync(path, 'utf8')
    const { program, errors } = parseSync(path, code)
    if (errors.length > 0) throw new Error(`${path}: ${errors[0].message}`)
    files.set(path, { path, code, program, kept: new Set(), asked: new Set() })
  }
  return files.get(path)
}

/** Keeps what declares, imports or passes on `name` in a file, and all that it mentions in turn. */
function keep(file, name) {
  if (file.asked.has(name)) return
  file.asked.add(name)
  for (const statement of file.program.body) {
    const { type, source, specifiers = [], declaration = statement } = statement
    const isWanted = (...names) => names.includes(name) || (name === ALL && type.startsWith('Export'))
    for (const specifier of specifiers) {
      if (!isWanted((specifier.exported ?? specifier.local).name)) continue
      file.kept.add(statement).add(specifier)
      if (!source) keep(file, specifier.local.name)
      else follow(file, source, (specifier.exported ? specifier.local : specifier.imported)?.name)
    }
    if (type === 'ExportAllDeclaration') {
      file.kept.add(statement)
      follow(file, source, statement.exported ? ALL : name)
    } else if (specifiers.length === 0) {
      const names = (declaration?.declarations ?? [declaration]).flatMap((it) => it?.id?.name ?? [])
      // What has no name of its own, such as `export {}` or `declare module`, may matter to the whole file.
      if (names.length === 0 || declaration.global || isWanted(...names)) keepStatement(file, statement)
    }
  }
}

function keepStatement(file, statement) {
  if (file.kept.has(statement)) return
  file.kept.add(statement)
  if (statement.source) follow(file, statement.source)
  // Names of properties and parameters are looked up too, which can only keep too much.
  new Visitor({
    Identifier: ({ name }) => keep(file, name),
    TSImportType: ({ source }) => follow(file, source),
  }).visit({ ...file.program, body: [statement] })
}

function follow(file, { value: specifier }, name = ALL) {
  if (specifier.startsWith('.'))
    keep(open(resolve(dirname(file.path), specifier.replace(/js$/, 'd.ts'))), name)
}

/** Each statement that is kept comes with the comments before it. */
function print({ code, program, kept }) {
  const textOf = (node) => code.slice(node.start, node.end)
  const statements = program.body.map((statement, at) => {
    if (!kept.has(statement)) return ''
    const start = program.body[at - 1]?.end ?? 0
    const { specifiers = [] } = statement
    if (specifiers.every((it) => kept.has(it))) return code.slice(start, statement.end)
    const list = specifiers.filter((it) => kept.has(it)).map(textOf)
    return (
      code.slice(start, specifiers[0].start) +
      list.join(', ') +
      code.slice(specifiers.at(-1).end, statement.end)
    )
  })
  return `${statements.join('').trimStart()}\n`
}

function prune(folder) {
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    const path = resolve(folder, entry.name)
    if (entry.isDirectory()) prune(path)
    else if (files.has(path)) writeFileSync(path, print(files.get(path)))
    else if (path.endsWith('.d.ts')) rmSync(path)
  }
  if (readdirSync(folder).length === 0) rmdirSync(folder)
}

for (const subpath of subpaths) keep(open(resolve(subpath.import.types)), ALL)
prune('dist')

// Both kinds of module share one set of declarations, so a contract from one fits a client from the other.
for (const { types } of subpaths) writeFileSync(types, "export * from './index.js'\n")
