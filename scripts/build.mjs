// Bundles src/ into dist/, because Node takes longer to find and link two hundred modules than to run them.
// Nothing is minified, and a comment names the source of each part.
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { builtinModules } from 'node:module'
import { posix, relative, resolve } from 'node:path'
import { rolldown } from 'rolldown'
import { esmExternalRequirePlugin, replacePlugin } from 'rolldown/plugins'

const { exports, bin, dependencies, peerDependencies } = JSON.parse(readFileSync('package.json', 'utf8'))
const installed = Object.keys({ ...dependencies, ...peerDependencies })
// A `require` of one of these becomes an import, since `createRequire` fails once a user has bundled the result.
const external = [...builtinModules, /^node:/, ...installed.map((name) => new RegExp(`^${name}(/|$)`))]
const subpaths = Object.values(exports).filter((it) => it.import)
const sourceOf = (built) => resolve(built.replace('dist/', 'src/').replace(/js$/, 'ts'))
const nameOf = (built) => posix.relative('dist', built).replace(/\.c?js$/, '')

/**
 * The folders of the dev dependencies whose code went into the bundles. Those are the ones that install far more
 * than they run, or that Jest cannot load, and `ms`: a CommonJS import is slow in an ES module.
 */
const borrowed = new Set()

/** Lets a module find its neighbours as if it had a file of its own. Every chunk is one folder below dist/. */
const keepPlaces = {
  name: 'keep-places',
  transform: {
    filter: { code: 'import.meta.url', id: { exclude: /[\\/]node_modules[\\/]/ } },
    handler(code, id) {
      const place = relative('src', id).replaceAll('\\', '/').replace(/ts$/, 'js')
      return code.replaceAll('import.meta.url', `new URL('../${place}', import.meta.url).href`)
    },
  },
}

/** `ms` is the only CommonJS in the core, which would load a chunk of helpers for its sake. */
const msAsModule = {
  name: 'ms-as-module',
  transform: {
    filter: { id: /node_modules[\\/]ms[\\/]index\.js$/ },
    handler: (code) => code.replace('module.exports =', 'export default'),
  },
}

/** To import `node:process` would run all of its getters, and one of them opens standard input. */
function globalProcess() {
  return replacePlugin({ "require('node:process')": 'globalThis.process' }, { delimiters: ['', ''] })
}

/** One chunk for all that an entry loads, less what an earlier group took. No module is in two chunks. */
function group(name, subpath) {
  const entry = sourceOf(exports[subpath].import.default)
  return { name, test: (id) => resolve(id) === entry, includeDependenciesRecursively: true }
}

async function bundle(input, output) {
  const build = await rolldown({
    input,
    platform: 'node',
    preserveEntrySignatures: 'strict',
    treeshake: { moduleSideEffects: false },
    plugins: [keepPlaces, msAsModule, globalProcess(), esmExternalRequirePlugin({ external })],
  })
  const written = await build.write({
    dir: 'dist',
    comments: { jsdoc: false },
    // With one character beyond ASCII, Node decodes a whole file the slow way, and keeps it at two bytes a character.
    minify: { compress: false, mangle: false, codegen: { removeWhitespace: false, asciiOnly: true } },
    minifyInternalExports: false,
    codeSplitting: { groups: [group('core', '.'), group('redis', './redis')] },
    ...output,
  })
  await build.close()
  for (const id of written.output.flatMap((chunk) => chunk.moduleIds ?? []))
    borrowed.add(/^.*node_modules[\\/](@[^\\/]+[\\/])?[^\\/]+/.exec(id)?.[0])
}

function licenceOf(folder) {
  const { name, version } = JSON.parse(readFileSync(`${folder}/package.json`, 'utf8'))
  const file = readdirSync(folder).find((it) => /^licen[cs]e/i.test(it))
  return `# ${name} ${version}\n\n${readFileSync(`${folder}/${file}`, 'utf8')}`
}

rmSync('dist', { recursive: true, force: true })

const modules = [...subpaths.map((it) => it.import.default), bin.stillwarm]
await bundle(Object.fromEntries(modules.map((built) => [nameOf(built), sourceOf(built)])), {
  chunkFileNames: 'chunks/[name].js',
  paths: { ioredis: './ioredis.cjs' },
})

// Before Node imports a CommonJS module, it scans the source for the names that it exports. For ioredis that shows in
// a cold start, so the chunks import this file instead. Bundlers follow it, as they would not follow `createRequire`.
writeFileSync(
  'dist/chunks/ioredis.cjs',
  "const { Cluster, Command, Redis } = require('ioredis')\nmodule.exports = { Cluster, Command, Redis }\n",
)

// For loaders that cannot `require` an ES module, such as Jest's. Node itself never takes these.
await bundle(Object.fromEntries(subpaths.map((it) => [nameOf(it.default), sourceOf(it.import.default)])), {
  format: 'cjs',
  esModule: true,
  entryFileNames: '[name].cjs',
  chunkFileNames: 'chunks/[name].cjs',
})

writeFileSync('dist/THIRD-PARTY-LICENSES.md', [...borrowed].filter(Boolean).sort().map(licenceOf).join('\n'))

// The parts of the dashboard that tsc does not compile.
cpSync('src/ops/ui/page', 'dist/ops/ui/page', {
  recursive: true,
  filter: (path) => !/\.(ts|json)$/.test(path),
})
