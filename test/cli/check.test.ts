import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { HEAD, project, user, V1, V2, V3 } from './project.js'

const FILE = 'src/user.contract.ts'
const FIXTURE = readFileSync(new URL('fixtures/format-1.lock', import.meta.url), 'utf8')
const STACK = /\n\s+at /

test('a contract fails until it is locked, and the lock is the fixture byte for byte', async () => {
  const app = project({ [FILE]: user(V1, V2, V3) })
  const { code, findings } = await app.json('check')
  expect(code).toBe(1)
  expect(findings.map(({ rule, file, line }) => `${rule} ${file}:${line}`)).toEqual(
    [4, 5, 6].map((line) => `version-not-locked ${FILE}:${line}`),
  )
  expect((await app.run('lock')).out).toContain('Wrote stillwarm.lock. Commit it. 2 notes.')
  expect((await app.run('check')).out).toBe('Checked 1 contract, 3 versions: no findings.\n')
  expect((await app.json('check --notes')).notes).toHaveLength(2)

  app.write(FILE, user(V2, V3))
  expect((await app.json('check')).rules).toEqual(['retirement-not-locked'])
  expect((await app.json('lock')).changes).toEqual([{ contract: 'user', version: 1, change: 'retired' }])
  expect(app.read('stillwarm.lock')).toBe(FIXTURE)
})

test('a version edited in place fails, and only --redo of the newest replaces it', async () => {
  const app = project({ [FILE]: user(V2, V3.replace("'pro'", "'pro', 'team'")), 'stillwarm.lock': FIXTURE })
  expect((await app.json('check')).findings).toMatchObject([
    { rule: 'version-edited', version: 3, path: 'tier', witness: { tier: 'team' }, line: 5 },
  ])
  expect((await app.run('lock')).code).toBe(1)
  expect(app.read('stillwarm.lock')).toBe(FIXTURE)
  expect((await app.json('lock --redo')).changes).toEqual([
    { contract: 'user', version: 3, change: 'replaced' },
  ])

  app.write(FILE, user(V2, V3).replaceAll('name: z.string()', 'name: z.string().min(1)'))
  expect(await app.json('lock --redo user')).toMatchObject({ code: 1, findings: [{ version: 2 }] })
})

test('a version cannot be deleted from the middle, nor its number used again', async () => {
  const plain = (number: number) => `${number}, z.object({ cents: z.number() })`
  const app = project({ [FILE]: user(plain(1), plain(3), plain(4)) })
  await app.run('lock')
  app.write(FILE, user(plain(1), plain(4)))
  expect((await app.json('lock')).rules).toEqual(['version-out-of-order'])
  app.write(FILE, user(plain(1), plain(2)))
  expect((await app.json('lock')).rules).toEqual(['version-out-of-order'])
})

test('a rule that .version() throws for is a finding beside the others', async () => {
  const app = project({
    [FILE]: user(V1, "2, z.object({ name: z.number(), role: z.string(), tier: z.string().default('free') })"),
    'other.contract.mjs': `${HEAD}contract('unexported').version(1, z.string().transform(Number))`,
  })
  const { code, findings } = await app.json('lock')
  expect(code).toBe(1)
  expect(findings).toMatchObject([
    { rule: 'unsupported-schema', file: 'other.contract.mjs', line: 3 },
    { rule: 'field-without-source', path: 'tier', message: expect.stringContaining('never fetched') },
    { rule: 'type-changed', path: 'name' },
    { rule: 'type-changed', path: 'name' },
  ])
  expect(findings.every(({ fix }) => fix.length > 10)).toBe(true)
})

test("a chain's prefixes are one contract, and a second chain of that name is a finding", async () => {
  const app = project({
    'a.contract.ts': `${HEAD}export const v1 = contract('user').version(${V1})\nexport const v2 = v1.version(${V2})`,
  })
  expect((await app.json('lock')).changes).toHaveLength(2)
  app.write('b.contract.ts', user('1, z.string()'))
  expect((await app.json('check')).findings).toMatchObject([
    { rule: 'duplicate-contract', file: 'b.contract.ts' },
  ])
})

test('files are found outside build output, and load with tsconfig paths', async () => {
  const app = project({
    'api/tsconfig.json': '{ // comment\n "compilerOptions": { "paths": { "@/*": ["./src/*"] } } }',
    'api/src/model.ts': "import { z } from 'zod'\nenum Role { A = 'a' }\nexport const User = z.enum(Role)",
    'api/src/build/user.contract.mts': `import { User } from '@/model.js'\n${user('1, User')}\nconsole.log('noise'); setInterval(() => {}, 1000)`,
    'api/dist/src/user.contract.js': 'throw new Error()',
    'build/user.contract.js': 'throw new Error()',
    'node_modules/x/x.contract.js': 'throw new Error()',
    'odd/shapes.ts': `${HEAD}contract('odd').version(1, z.string())`,
  })
  expect((await app.json('lock')).changes).toMatchObject([{ contract: 'user' }])
  expect((await app.json('lock --cwd odd --contracts *.ts')).changes).toMatchObject([{ contract: 'odd' }])
})

test('a lock reads the same with a BOM, CRLF, other indentation or in UTF-16', async () => {
  const app = project({ [FILE]: user(V2, V3) })
  const tabbed = `\ufeff${JSON.stringify(JSON.parse(FIXTURE), null, '\t').replaceAll('\n', '\r\n')}`
  for (const bytes of [Buffer.from(tabbed), Buffer.from(tabbed, 'utf16le')]) {
    app.write('stillwarm.lock', bytes)
    expect(await app.json('lock')).toMatchObject({ code: 0, changes: [] })
    expect(readFileSync(`${app.root}/stillwarm.lock`)).toEqual(bytes)
  }
})

test.each([
  ['stillwarm.lock', FIXTURE.replace('{\n', '{\n<<<<<<< HEAD\n'), /stillwarm.lock:2 has a merge marker/],
  ['stillwarm.lock', FIXTURE.replace(',', ''), /stillwarm.lock:3 is not valid JSON/],
  ['stillwarm.lock', FIXTURE.replace('"format": 1', '"format": 2'), /stillwarm.lock .* newer stillwarm/],
  ['stillwarm.lock', FIXTURE.replace('"pro"', '"gold"'), /stillwarm.lock .* user v3 does not match its id/],
  ['stillwarm.lock', FIXTURE.replace('"version": 3', '"version": 2'), /user v2 twice/],
  [
    FILE,
    "\nthrow new Error('No DATABASE_URL')",
    /user.contract.ts could not be loaded: .*No DATABASE_URL.*:2/,
  ],
  [FILE, 'const = 1', /user.contract.ts could not be loaded: .*Unexpected token/],
  [FILE, "import './gone.js'", /user.contract.ts could not be loaded: .*gone.js/],
  [FILE, 'process.exit(0)', /ended the process/],
  [FILE, 'export {}', /Found no contract/],
])('an unusable %s exits with 2 and the cause (%#)', async (name, content, message) => {
  const { code, err } = await project({ [FILE]: user(V2, V3), [name]: content }).run('check')
  expect(err).toMatch(message)
  expect(err).not.toMatch(STACK)
  expect(code).toBe(2)
})

test('usage errors exit with 2, in JSON if that was asked for', async () => {
  const app = project()
  expect(await app.json('check')).toMatchObject({ code: 2, error: { code: 'INPUT_INVALID' } })
  expect(await app.json('check --nope')).toMatchObject({ code: 2, error: { code: 'USAGE' } })
  expect((await app.run('')).code).toBe(2)
  expect(await app.run('--help')).toMatchObject({ code: 0, out: expect.stringContaining('publish') })
  expect((await app.run('check --help')).out).toMatch(/--against.*The search for contracts skips/s)
})

test('--against catches a rewritten history, and two branches that add one number conflict', async () => {
  const app = project({ [FILE]: user(V1) })
  const commit = async (...versions: string[]) => {
    app.write(FILE, user(...versions))
    await app.run('lock --redo')
    app.git('add', '.')
    app.git('commit', '-m', 'Change')
  }
  app.git('init', '-b', 'main')
  app.git('commit', '--allow-empty', '-m', 'Start')
  await commit(V1)
  expect((await app.run('check --against HEAD~1')).code).toBe(0)
  app.git('branch', 'feature')
  await commit(V1, V2)
  expect((await app.json('check --against feature')).notes).toMatchObject([{ version: 2 }, { version: 2 }])
  app.git('switch', 'feature')
  expect((await app.run('check --against main')).code).toBe(0)

  await commit(V1, V1.replace('1', '2'))
  expect((await app.json('check --against main')).findings).toMatchObject([
    { rule: 'history-rewritten', version: 2 },
  ])
  expect((await app.run('check --against nowhere')).code).toBe(2)
  expect(() => app.git('merge', 'main')).toThrow()
  expect((await app.run('check')).err).toMatch(/stillwarm.lock:\d+ has a merge marker/)
})

test("findings annotate their line under GitHub Actions, and a field's name stays text", async () => {
  const name = JSON.stringify('x\u001b[2J\n::error::100% ##[group]')
  const app = project({
    'api/a,b.contract.ts': user(V1, V1.replace('1', '2').replace('{', `{ ${name}: z.string(),`)),
  })
  const { out } = await app.run('lock --cwd api', { GITHUB_ACTIONS: 'true', GITHUB_WORKSPACE: app.root })
  const commands = out.split('\n').filter((line) => /^\s*::|##\[/.test(line))
  expect(commands).toHaveLength(1)
  expect(commands[0]).toMatch(
    /^::error file=api\/a%2Cb.contract.ts,line=5,title=field-without-source::.*100%25/,
  )
  expect(out).not.toContain('\u001b')
})

test('explain covers retired versions, as text, JSON and Mermaid', async () => {
  const app = project({ [FILE]: user(V3), 'stillwarm.lock': FIXTURE })
  const { out } = await app.run('explain user')
  expect(out).toMatch(/^v1 +\w{12} +retired/m)
  expect(out).toMatch(/^roles +v2 derived from role +string\[\]/m)
  expect(out).toMatch(/^tier +v3 hydrated \(background\)/m)
  expect((await app.json('explain user.roles')).fields.map(({ path }) => path)).toEqual(['roles', 'role'])
  expect((await app.run('explain user.roles --mermaid')).out).toContain('f1v1 --> f0v2')
  expect(await app.run('explain user.nope')).toMatchObject({ code: 2, err: expect.stringContaining('roles') })
})

test('diff judges two JSON Schemas, and fetches nothing', async () => {
  const schema = (more = {}) =>
    JSON.stringify({ type: 'object', properties: { a: { type: 'string' }, ...more } })
  const app = project({
    'old.json': `\ufeff${schema()}\r\n`,
    'optional.json': schema({ b: { type: 'string' } }),
    'retyped.json': schema({ a: { type: ['string', 'null'] } }),
    'remote.json': schema({ b: { $ref: 'https://example.invalid/b.json' } }),
  })
  const compatible = { verdict: 'compatible' }
  expect(await app.json('diff old.json optional.json')).toEqual({
    code: 0,
    backward: compatible,
    forward: compatible,
  })
  expect(await app.json('diff old.json retyped.json')).toEqual({
    code: 1,
    backward: compatible,
    forward: { verdict: 'breaking', witness: { a: null } },
  })
  expect(await app.run('diff old.json remote.json')).toMatchObject({
    code: 2,
    err: expect.stringMatching(/remote.json.*\$ref/),
  })
  expect(await app.run('diff old.json gone.json')).toMatchObject({
    code: 2,
    err: 'error: gone.json does not exist.\n',
  })
})
