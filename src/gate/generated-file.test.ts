import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { expect, it, onTestFinished } from 'vitest'
import { z } from 'zod'
import { randomShape } from '../../test/support/random-shape.js'
import { describe } from '../shape/describe.js'
import { shapeId } from '../shape/id.js'
import type { Shape } from '../shape/shape.js'
import { findGeneratedFile, readGenerated, writeGenerated } from './generated-file.js'

function folderWith(files: Record<string, string> = {}): string {
  const root = mkdtempSync(join(tmpdir(), 'stillwarm-generated-'))
  onTestFinished(() => rmSync(root, { recursive: true }))
  for (const [name, text] of Object.entries({ 'package.json': '{}', ...files })) {
    mkdirSync(dirname(join(root, name)), { recursive: true })
    writeFileSync(join(root, name), text)
  }
  return root
}

const Tree = z.object({
  size: z.number().min(-1.5),
  get children() {
    return z.array(Tree)
  },
})
const tree = describe(Tree)
const odd = describe(z.object({ "it's */ `${a}`\n\u2028": z.literal('\\"\ud800'), 1: z.date().optional() }))
const idsOf = <Key>(shapes: ReadonlyMap<Key, Shape> | undefined) =>
  new Map([...(shapes ?? [])].map(([name, shape]) => [name, shapeId(shape)]))
const types = new Map([
  ['a-b', tree],
  ['a.b', odd],
  ['__proto__', odd],
])
const versions = new Map([['user', new Map([[2, tree]])]])

it.each(['.ts', '.mjs'])('rewrites each part of a %s file, and keeps the other', (extension) => {
  const root = folderWith()
  const file = findGeneratedFile(root, root, extension)
  expect(readGenerated(file).types.size).toBe(0)
  writeGenerated(file, { types })
  writeGenerated(file, { versions })
  expect(idsOf(readGenerated(file).types)).toEqual(idsOf(types))
  writeGenerated(file, { types: new Map() })
  expect(readGenerated(file).types.size).toBe(0)
  expect(idsOf(readGenerated(file).versions.get('user'))).toEqual(idsOf(versions.get('user')))
})

it('leaves a formatted file alone while its shapes are right, and keeps its line ends', () => {
  const file = findGeneratedFile(folderWith())
  writeGenerated(file, { versions })
  const text = readFileSync(file.path, 'utf8')
  const formatted = `\ufeff${text.replaceAll("'", '"').replaceAll('  ', '\t').replaceAll('\n', '\r\n')}`
  writeFileSync(file.path, formatted)
  expect(writeGenerated(file, { versions })).toBe(false)
  expect(readFileSync(file.path, 'utf8')).toBe(formatted)
  expect(writeGenerated(file, { types })).toBe(true)
  expect(readFileSync(file.path, 'utf8')).not.toMatch(/[^\r]\n/)
})

it('reads the spellings of formatters and linters', () => {
  const text = String.raw`
    import "./classes.js"; // export const types = {}
    import { storedShape, } from "stillwarm";
    export interface Classes { "a.b": typeof import("./classes.js",).ab, é: typeof import('./e.js').é }
    export interface A
    {
      "}": ReadonlyArray<Map<string, "'>">>
    }
    export type B =
      | { a: 1 }
      | readonly A[];
    export const types = {
      1: storedShape<
        B
      >(
        { enum: ["\x41\u0042\u{1F600}\t\"\\n//", -1_000.5, 1e+21, 0XFF, .5, true], /* ] */ },
      ),
    };`
  const held = readGenerated(findGeneratedFile(folderWith({ 'stillwarm.gen.ts': text })))
  const values = describe(z.literal(['AB😀\t"\\n//', -1000.5, 1e21, 255, 0.5, true]))
  expect(idsOf(held.types)).toEqual(new Map([['1', shapeId(values)]]))
  expect(held.imports).toEqual(['./classes.js'])
  expect(Object.fromEntries(held.classes)).toEqual({
    'a.b': { module: './classes.js', name: 'ab' },
    é: { module: './e.js', name: 'é' },
  })
})

it.each(['.ts', '.mjs'])('reads back random shapes from a %s file', (extension) => {
  const root = folderWith()
  const file = findGeneratedFile(root, root, extension)
  const shapes = new Map(Array.from({ length: 150 }, (_, seed) => [`type-${seed}`, randomShape(seed, 0)]))
  writeGenerated(file, { types: shapes })
  expect(idsOf(readGenerated(file).types)).toEqual(idsOf(shapes))
})

it.each([
  ['export const mine = 1', /gen.ts:1 has code that stillwarm did not write/],
  ['export const types = {\n  a: mine(),\n}', /gen.ts:2 has code/],
  ["export const types = { a: storedShape('strung') }", /gen.ts:1 cannot be used. A stored shape is damaged/],
  ['\n<<<<<<< ours\n', /gen.ts:2 has a merge marker/],
  ['export type A =\n  | 1\n  | { a: 2 }[]\nmine()', /gen.ts:4 has code/],
  ['export interface A { a: 1 }\n[1].map(mine)', /gen.ts:2 has code/],
  ['export type A = 1; mine()', /gen.ts:1 has code/],
  ["import('./mine.js')\nimport './classes.js'", /gen.ts:1 has code/],
  ['export const types = {}.mine', /gen.ts:1 has code/],
  ['export const types = { ...mine }', /gen.ts:1 has code/],
  ['export const types = { [mine]: storedShape("string") }', /gen.ts:1 has code/],
  ['export const types = {', /gen.ts:1 cannot be parsed/],
])('does not overwrite %j', (text, message) => {
  const file = findGeneratedFile(folderWith({ 'stillwarm.gen.ts': text }))
  expect(() => writeGenerated(file, { types })).toThrow(message)
  expect(readFileSync(file.path, 'utf8')).toBe(text)
})

it('remembers where a class is exported through a rewrite of the other part', () => {
  const file = findGeneratedFile(folderWith())
  const classes = new Map([['Temporal.Instant', { module: './classes.js', name: 'instant' }]])
  const instant: Shape = { kind: 'class', name: 'Temporal.Instant' }
  writeGenerated(file, { types: new Map([['now', instant]]), classes, imports: ['./classes.js'] })
  writeGenerated(file, { versions })
  expect(readGenerated(file)).toMatchObject({ classes, imports: ['./classes.js'] })
})

it('refuses to read a merge conflict, and mends it on a write with the old versions of both sides', () => {
  const side = (number: number) => `  user: { v${number}: storedShape('string') },`
  const text = `export const versions = {\n<<<<<<< a\n${side(1)}\n||||||| b\n=======\n${side(2)}\n>>>>>>> c\n}\n`
  const file = findGeneratedFile(folderWith({ 'stillwarm.gen.ts': text }))
  expect(() => readGenerated(file)).toThrow('gen.ts:2 has a merge marker')
  expect(writeGenerated(file, { types: new Map() })).toBe(true)
  expect([...(readGenerated(file).versions.get('user')?.keys() ?? [])]).toEqual([1, 2])
})

it("finds a package's own file wherever it was moved, and otherwise puts it in src/", () => {
  const root = folderWith({
    'src/index.ts': '',
    'api/package.json': '{}',
    'api/app/cache/stillwarm.gen.ts': '',
    'api/lib/cache/stillwarm.gen.js': '',
  })
  expect(findGeneratedFile(root).name).toBe('src/stillwarm.gen.ts')
  expect(findGeneratedFile(root, join(root, 'api/app')).name).toBe('api/app/cache/stillwarm.gen.ts')
})
