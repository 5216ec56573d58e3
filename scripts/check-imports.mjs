// Keeps the layering of docs/architecture.md: imports point down, and the main entry stays light.
import { readFileSync } from 'node:fs'
import { posix } from 'node:path'
import { globSync } from 'tinyglobby'

const TOP_DOWN =
  'cli testing nestjs otel ops gate regions write-behind client registry origin store entry contract shape base'.split(
    ' ',
  )
// Inside client/: its top-level files, then `wrap` and the public types that it builds on, then the wrappers,
// then the core, then the files that all of them share.
const CLIENT_TOP_DOWN =
  'surface wrap types warm verify local failover adopt tags write read migrate load entries shared'.split(' ')
const CLIENT_FILES = {
  'cache-types.ts': 'types',
  'options.ts': 'types',
  'settings.ts': 'shared',
  'events.ts': 'shared',
  'stats.ts': 'shared',
}
const COMMANDS = /^src\/(cli|ops|gate)\//
const MAIN_MAY_NOT_LOAD =
  /^src\/(cli|testing|nestjs|otel|ops|gate|regions|write-behind|store\/(redis|postgres))\//
const MAIN_PACKAGES = ['lru-cache', 'ms']
const IMPORT = /^(?:import|export)( type)?\b[^'=;]*?\bfrom '([^']+)'|\bimport\('([^']+)'\)/gm

function importsOf(file) {
  return [...readFileSync(file, 'utf8').matchAll(IMPORT)].map(([, typeOnly, fixed, dynamic]) => {
    const name = fixed ?? dynamic
    const local = name.startsWith('.')
    const target = local ? posix.join(posix.dirname(file), name).replace(/\.js$/, '.ts') : name
    return { target, local, typeOnly: Boolean(typeOnly) }
  })
}

const rank = (file) => TOP_DOWN.indexOf(file.split('/')[1])
const problems = []
const files = globSync('src/*/**/*.ts', { ignore: ['**/*.test.ts', '**/*.test-d.ts'] })

function clientRank(file) {
  const [, folder, name, inner] = file.split('/')
  if (folder !== 'client') return undefined
  return CLIENT_TOP_DOWN.indexOf(inner ? name : (CLIENT_FILES[name] ?? 'surface'))
}

for (const file of files) {
  if (rank(file) < 0 || clientRank(file) < 0)
    problems.push(`${file} is in a folder that has no place in the order`)
  for (const { target, local } of importsOf(file)) {
    if (local && (rank(target) < rank(file) || clientRank(target) < clientRank(file))) {
      problems.push(`${file} imports upwards: ${target}`)
    }
    if (COMMANDS.test(file) && target.startsWith('src/client/') && target !== 'src/client/inspect.ts') {
      problems.push(`${file} must reach the client through src/client/inspect.ts, not ${target}`)
    }
  }
}

// Types count too, since a cycle of them is as hard to read as any other.
const acyclic = new Set()
function findCycles(file, path) {
  if (path.includes(file))
    problems.push(`these import each other: ${path.slice(path.indexOf(file)).join(', ')}`)
  else if (/^src\/(client|origin|regions)\//.test(file) && !acyclic.has(file)) {
    for (const { target, local } of importsOf(file)) if (local) findCycles(target, [...path, file])
    acyclic.add(file)
  }
}
for (const file of files) findCycles(file, [])

const loadedByMain = new Set(['src/index.ts'])
for (const file of loadedByMain) {
  for (const { target, local, typeOnly } of importsOf(file)) {
    if (typeOnly || target.startsWith('node:')) continue
    if (local ? MAIN_MAY_NOT_LOAD.test(target) : !MAIN_PACKAGES.includes(target)) {
      problems.push(`the main entry loads ${target}, through ${file}`)
    } else if (local) loadedByMain.add(target)
  }
}

for (const problem of problems) console.error(problem)
process.exitCode = problems.length > 0 ? 1 : 0
