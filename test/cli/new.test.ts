import { readdirSync } from 'node:fs'
import { expect, test } from 'vitest'
import { project } from './project.js'

const ZOD = "import { z } from 'zod'"

/** Locks `before`, edits it into `after`, runs `new`, and does as it says. */
async function evolve(
  head: string,
  before: string,
  after: string,
  { library = 'zod', extension = 'ts' } = {},
) {
  const file = `src/item.contract.${extension}`
  const source = (schema: string, chain = '.version(1, Item)', imports = '') =>
    `import { contract } from 'stillwarm'\n${imports}\n${head}\nconst Item = ${schema}\nexport const item = contract('item')\n${chain}\n`
  const app = project({ [file]: source(before) }, library ? [library] : [])
  expect(await app.json('lock')).toMatchObject({ code: 0 })
  app.write(file, source(after))
  const { frozen, draft, error } = await app.json('new item')
  expect(error).toBeUndefined()
  expect(readdirSync(`${app.root}/src`).sort()).toEqual([
    `item.contract.${extension}`,
    `item.v1.${extension}`,
  ])
  app.write(file, source(after, `.version(1, ${frozen[0].name})\n${draft}`, frozen[0].import))
  const text = app.read(frozen[0].file)
  expect(await app.typeErrors(file), text + draft).toBe('')
  return { draft, text, locked: await app.json('lock') }
}

const ADDED = { code: 0, changes: [{ version: 2, change: 'added' }] }

test('renames, lists, new members and added fields are drafted so that they pass', async () => {
  const { draft, locked } = await evolve(
    ZOD,
    `z.object({ name: z.string(), role: z.string(), state: z.enum(['a', 'b']), home: z.object({ zip: z.string() }).nullable(),
      'the lines': z.array(z.object({ tag: z.string(), qty: z.int() })), nick: z.email().optional() })`,
    `z.object({ fullName: z.string(), roles: z.array(z.string()), state: z.enum(['a', 'b', 'c']), home: z.object({ zipCode: z.string() }).nullable(),
      'the lines': z.array(z.object({ tags: z.array(z.string()), qty: z.int(), live: z.boolean() })), nickname: z.email().optional(),
      seats: z.number().default(1) })`,
  )
  expect(locked).toMatchObject(ADDED)
  expect(draft).toContain("'role' became the list 'roles'")
  expect(draft).toContain("'home.zip' was renamed to 'home.zipCode'")
  expect(draft).toContain("'the lines[].live': 'background', // TODO")
  expect(draft).toContain("seats: 'wait', // TODO")
})

test('renames inside a tagged union are drafted member by member', async () => {
  const schema = (card: string, bank: string) => `z.object({ pays: z.array(z.discriminatedUnion('by', [
    z.object({ by: z.literal('card'), ${card} }), z.object({ by: z.literal('bank'), ${bank} }), z.object({ by: z.literal('cash') })])) })`
  const { draft, locked } = await evolve(
    ZOD,
    schema('last: z.string()', 'iban: z.string()'),
    schema('lastFour: z.string()', 'ibans: z.array(z.string())'),
  )
  expect(draft).toContain("'pays[].last' was renamed to 'pays[].lastFour'")
  expect(draft).toContain("'pays[].iban' became the list 'pays[].ibans'")
  expect(locked).toMatchObject(ADDED)
})

test('a draft does not tell older code that a dropped field is absent', async () => {
  const { draft, locked } = await evolve(
    ZOD,
    'z.object({ name: z.string(), age: z.number().optional() })',
    'z.object({ fullName: z.string() })',
  )
  expect(draft).toContain(
    "// TODO: if v1 code may take 'age' to be absent, save its loads with:\n  // down: (v2)",
  )
  expect(locked).toMatchObject({ ...ADDED, notes: [{ rule: 'down-reloads' }] })
})

test('a refinement that freezing leaves out does not fail the draft', async () => {
  const schema = (name: string) => `z.object({ ${name}: z.string().refine((it) => it.length > 3) })`
  const { locked } = await evolve(ZOD, schema('name'), schema('fullName'))
  expect(locked).toMatchObject({
    ...ADDED,
    notes: [{ rule: 'possibly-refused', path: 'fullName' }, { rule: 'old-writes-lossless' }],
  })
})

test('a change with no guess loads, and check says what is left to do', async () => {
  const { draft, locked } = await evolve(
    ZOD,
    'z.object({ price: z.string() })',
    'z.object({ price: z.number() })',
  )
  expect(draft).toContain("TODO: no guess for 'price'")
  expect(locked.rules).toEqual(['reload-without-down'])
})

const RICH = {
  zod: [
    `${ZOD}\nconst Tree = z.object({ at: z.date(), get children() { return z.array(Tree) } })`,
    `z.object({ tree: Tree, big: z.bigint(), bytes: z.instanceof(Uint8Array), seen: z.set(z.uuid()), by: z.map(z.string(), z.date().nullable()),
      pair: z.tuple([z.string(), z.number().optional()]), rest: z.tuple([z.ulid()], z.boolean()), code: z.string().min(2).max(9).regex(/^a\\/b$/i),
      n: z.number().gt(0).lte(5).multipleOf(0.5), counts: z.record(z.string().min(1), z.int()), loose: z.looseObject({ a: z.unknown() }),
      pay: z.discriminatedUnion('by', [z.object({ by: z.literal('card'), at: z.iso.datetime() }), z.object({ by: z.literal(1) })]),
      "it's */ \${x}\\n": z.enum(["'", '\\u2028']), url: z.url().max(99), few: z.array(z.string()).min(1).max(3), MORE })`,
    'more: z.string()',
  ],
  valibot: [
    "import * as v from 'valibot'\ntype Tree = { at: Date; children: Tree[] }\nconst Tree: v.GenericSchema<Tree> = v.object({ at: v.date(), children: v.array(v.lazy(() => Tree)) })",
    `v.object({ tree: Tree, big: v.bigint(), bytes: v.instance(Uint8Array), seen: v.set(v.pipe(v.string(), v.uuid())), by: v.map(v.string(), v.nullable(v.date())),
      pair: v.tuple([v.string(), v.optional(v.number())]), at: v.pipe(v.string(), v.isoTimestamp()), n: v.pipe(v.number(), v.integer(), v.minValue(1)),
      counts: v.record(v.string(), v.number()), color: v.optional(v.pipe(v.string(), v.hexColor(), v.maxLength(7))), kind: v.picklist(['a', 'b']), MORE })`,
    'more: v.string()',
  ],
  arktype: [
    "import { scope, type } from 'arktype'\nconst Tree = scope({ tree: { at: 'Date', children: 'tree[]' } }).export().tree",
    `type({ tree: Tree, big: 'bigint', bytes: 'TypedArray.Uint8', seen: 'Set', mail: 'string.email', id: 'string.uuid', 'note?': '1 <= string <= 9 | null',
      pair: ['string', 'number?'], n: 'number.integer > 0', counts: { '[string]': 'number' }, kind: "'a' | 'b'", few: 'string[] >= 1', code: /^a+$/, MORE })`,
    "more: 'string'",
  ],
}

test.each(Object.entries(RICH))(
  'a frozen %s module keeps rich types and recursion',
  async (library, [head, schema, more]) => {
    const { text, locked } = await evolve(head, schema.replace('MORE', ''), schema.replace('MORE', more), {
      library,
    })
    expect(text).toContain(`from '${library}'`)
    expect(locked).toMatchObject(ADDED)
  },
)

test('a JavaScript contract gets a JavaScript module, typed in comments', async () => {
  const schema = (name: string) => `z.object({ ${name}: z.date(), '*/': z.literal('*/') })`
  const { text, locked } = await evolve(ZOD, schema('made'), schema('madeAt'), { extension: 'mjs' })
  expect(text).toContain('@typedef')
  expect(locked).toMatchObject(ADDED)
})

test('a raw JSON Schema is frozen as one', async () => {
  const schema = (most: number) =>
    `jsonSchema({ type: 'object', properties: { next: { $ref: '#' }, ids: { type: 'array', items: { enum: [1, 2, ${most}] }, uniqueItems: true } } })`
  const { locked } = await evolve("import { jsonSchema } from 'stillwarm'", schema(2), schema(3), {
    library: '',
  })
  expect(locked).toMatchObject(ADDED)
})

test('a shared enum that grows freezes every version under it', async () => {
  const source = (
    members: string,
    [v1, v2] = ['One', 'Two'],
    tail = '',
  ) => `import { contract } from 'stillwarm'\n${ZOD}
const Plan = z.enum([${members}])
const One = z.object({ plan: Plan })
const Two = One.extend({ seats: z.number() })
export const org = contract('org').version(1, ${v1}).version(2, ${v2}, { initial: { seats: 1 } })${tail}`
  const app = project({ 'org.contract.ts': source("'free'") })
  await app.run('lock')
  expect((await app.run('new org')).out).toContain('No version of org differs')
  app.write('org.contract.ts', source("'free', 'pro'"))
  const { frozen, draft } = await app.json('new org')
  expect(draft).toBe('.version(3, Two)')
  const imports = frozen.map((it) => `\n${it.import}`).join('')
  app.write('org.contract.ts', source("'free', 'pro'", ['OrgV1', 'OrgV2'], draft + imports))
  expect(await app.json('lock')).toMatchObject({
    code: 0,
    changes: [{ version: 3 }],
    notes: [{ rule: 'old-writes-lossy' }, { rule: 'new-member' }, { rule: 'old-writes-lossy' }],
  })
})

test('a rule that .version() throws for does not stop it, and a file of the same name is not overwritten', async () => {
  const source = (more: string) => `import { contract } from 'stillwarm'\n${ZOD}
contract('org').version(1, z.object({ a: z.string() })).version(2, z.object({ a: z.string(), ${more} }))`
  const app = project({ 'org.contract.ts': source('') })
  await app.run('lock')
  app.write('org.contract.ts', source('b: z.number()'))
  expect((await app.run('new org')).out).toContain(
    '.version(3, z.object({ a: z.string(), b: z.number() }), {',
  )
  app.write('org.v2.ts', 'mine')
  expect((await app.run('new org')).code).toBe(2)
  expect(app.read('org.v2.ts')).toBe('mine')
})
