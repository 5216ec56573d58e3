import { type } from 'arktype'
import * as v from 'valibot'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { contract } from '../../index.js'
import { checkContracts } from '../../testing/index.js'

const o = z.object
const text = z.string()
const same = (it) => it
const bare = ({ id }) => ({ id })
const USER = o({ id: text, nick: text.optional() })
const TREE = USER.extend({ kids: z.array(z.lazy(() => TREE)) })
const EITHER = z.discriminatedUnion('id', [
  USER.extend({ id: z.literal('a') }),
  USER.extend({ id: z.literal('b') }),
])
const EMAIL = o({ to: z.email() })
const LONG = text.refine((it) => it.length > 3)
const prune = (it) => ({ ...bare(it), kids: it.kids.map(prune) })
const bareValues = (entries) => [...entries].map(([key, it]) => [key, bare(it)])
const frozen = () => Object.assign(o({ to: text }), { '~frozen': true })

const change = (older, newer, step) =>
  contract('c')
    .version(1, older)
    .version(2, newer, { up: same, down: same, ...step })
const within = (schema, step) => change(schema, schema, step)
const verdict = (given) => {
  const { findings, notes } = checkContracts(given)
  // Nearly every step has a note on old writes, and those have a test file of their own.
  const others = notes.filter(({ rule }) => !rule.startsWith('old-writes'))
  return [...findings, ...others].map(({ rule, path }) => (path ? `${rule} ${path}` : rule))
}

// biome-ignore format: a table
test.each([
  ['by `up`', within(USER, { up: bare }), ['field-lost nick']],
  ['by `down`', within(USER, { down: bare }), ['field-lost nick']],
  ['to a typo', within(USER, { up: (it) => ({ id: it.id, nick: it.nik }) }), ['field-lost nick']],
  ['that used to be required', change(USER.required(), USER, { up: bare, down: (it) => ({ nick: '', ...it }) }), ['field-lost nick']],
  ['in a list', within(o({ l: z.array(USER) }), { up: ({ l }) => ({ l: l.map(bare) }) }), ['field-lost l[].nick']],
  ['in a record', within(z.record(text, USER), { up: (it) => Object.fromEntries(bareValues(Object.entries(it))) }), ['field-lost [].nick']],
  ['in a Map', within(z.map(text, USER), { down: (it) => new Map(bareValues(it)) }), ['field-lost [].nick']],
  ['with all that it holds', within(o({ id: text, boss: USER.optional() }), { up: bare }), ['field-lost boss']],
  ['in one use of a shared type', within(o({ a: USER, b: USER }), { up: ({ a, b }) => ({ a: { id: a.id, nick: a.nick }, b: bare(b) }) }), ['field-lost b.nick']],
  ['in one member of a union', within(EITHER, { up: (it) => (it.id === 'a' ? it : bare(it)) }), ['field-lost nick']],
  ['below the top of a tree', within(TREE, { up: (it) => ({ ...it, kids: it.kids.map(prune) }) }), ['field-lost kids[].nick']],
  ['in a renamed object', change(o({ a: USER }), o({ b: USER }), { up: ({ a }) => ({ b: a }), down: ({ b }) => ({ a: bare(b) }) }), ['field-lost a.nick']],
  ['under its old name', change(USER, o({ id: text, alias: text.optional() }), { up: (it) => ({ ...it, alias: it.nick }), down: bare }), ['field-lost nick']],
  ['perhaps, behind a condition', within(USER, { up: (it) => ({ id: it.id, nick: new Set().has(it.id) ? it.nick : undefined }) }), ['possibly-lost nick']],
  ['not if it is hydrated', within(USER, { up: bare, hydrate: { nick: 'wait' } }), []],
  ['not if a version drops it', change(USER, o({ id: text }), { up: bare }), ['field-dropped nick']],
  ['not if another takes its place', change(USER, o({ id: text, fax: text.optional() }), { up: bare, down: bare, hydrate: { fax: 'wait' } }), ['field-dropped nick']],
  ['not if only blanks go', within(USER, { up: (it) => ({ ...it, nick: it.nick || undefined }) }), []],
  ['not if a list is reordered', within(z.array(USER), { up: (it) => it.toReversed() }), []],
  ['not if such values are declined', within(USER, { down: (it) => ('nick' in it ? undefined : bare(it)) }), ['step-declines']],
])('an optional field is lost: %s', (_, given, expected) => {
  expect(verdict(given)).toEqual(expected)
})

// biome-ignore format: a table
test.each([
  ['a format', change(o({ to: text }), EMAIL, {}), ['step-result-refused to']],
  ['a format, going down', change(EMAIL, o({ to: text }), {}), ['step-result-refused to']],
  ['a format in valibot', change(o({ to: text }), v.object({ to: v.pipe(v.string(), v.email()) }), {}), ['step-result-refused to']],
  ['a format in arktype', change(o({ to: text }), type({ to: 'string.url' }), {}), ['step-result-refused to']],
  ['a refinement in a list', change(o({ l: z.array(text) }), o({ l: z.array(LONG) }), {}), ['step-result-refused l[]']],
  ['a new refinement, with no functions', change(o({ to: text }), o({ to: LONG }), { up: undefined, down: undefined }), ['step-result-refused to']],
  ['a refinement that is gone, with no functions', change(o({ to: LONG }), o({ to: text }), { up: undefined, down: undefined }), ['step-result-refused to']],
  ['an `initial` value', change(o({}), o({ to: LONG }), { up: undefined, down: undefined, initial: { to: '' } }), ['step-result-refused to']],
  ['not a refinement that both have, with no functions', within(o({ to: LONG }), { up: undefined, down: undefined }), []],
  ['a refinement across fields', within(o({ a: z.int(), b: z.int() }).refine(({ a, b }) => a <= b), { up: ({ a, b }) => ({ a: b, b: a }) }), ['step-result-refused']],
  ['a format that a frozen version never had', change(frozen(), EMAIL, {}), ['step-result-refused to']],
  ['perhaps a refinement that freezing left out', change(frozen(), o({ to: LONG }), {}), ['possibly-refused to']],
  ['not what is declined', change(o({ to: text }), EMAIL, { up: (it) => EMAIL.safeParse(it).data }), ['step-declines']],
  ['not what the writer refuses too', within(o({ to: LONG }), {}), []],
  ['not what the writer would have changed', change(text.toLowerCase(), text.refine((it) => it === it.toLowerCase()), {}), []],
  ['not the output of a transform', within(o({ n: text.transform((it) => it.length).pipe(z.number()) }), {}), []],
  ['not the output of a transform to the same type', change(text, text.max(3).transform((it) => `${it}!`).pipe(text), {}), []],
  ['not a hydrated field', change(USER, USER.extend({ to: LONG }), { hydrate: { to: 'wait' } }), []],
  ['not under an asynchronous schema', change(text, text.refine(async () => false), {}), []],
])('the schema refuses a result: %s', (_, given, expected) => {
  expect(verdict(given)).toEqual(expected)
})

test('the value that shows a loss has the field', () => {
  const [finding] = checkContracts(within(USER, { up: bare })).findings
  expect(finding).toMatchObject({ severity: 'error', witness: { nick: expect.any(String) } })
})
