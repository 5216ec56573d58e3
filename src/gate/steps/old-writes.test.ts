import { expect, test } from 'vitest'
import { z } from 'zod'
import { contract } from '../../index.js'
import { checkContracts } from '../../testing/index.js'

const o = z.object
const text = z.string()
const [NAME, TITLE, NAMES] = [o({ name: text }), o({ title: text }), o({ names: z.array(text).min(1) })]
const rename = { up: ({ name }) => ({ title: name }), down: ({ title }) => ({ name: title }) }
const toList = { up: ({ name }) => ({ names: [name] }), down: ({ names }) => ({ name: names[0] }) }
const BANNED = NAME.extend({ banned: z.boolean() })

const notesOn = (older, newer, step) => {
  const { findings, notes } = checkContracts(contract('c').version(1, older).version(2, newer, step))
  expect(findings).toEqual([])
  return notes.filter(({ rule }) => rule.startsWith('old-writes'))
}

test.each([
  ['a rename', TITLE, rename],
  [
    'a rename beside a hydrated field',
    TITLE.extend({ tier: text }),
    { ...rename, hydrate: { tier: 'wait' } },
  ],
])('trust is suggested for %s', (_, newer, step) => {
  expect(notesOn(NAME, newer, step)).toMatchObject([
    { rule: 'old-writes-lossless', fix: expect.stringContaining("oldWrites: 'trust'") },
  ])
})

test.each([
  ['a second item', NAME, NAMES, toList, (it) => it.names.length > 1],
  ['a ban', NAME, BANNED, { initial: { banned: false } }, (it) => it.banned],
  ['a trusted ban', NAME, BANNED, { initial: { banned: false }, oldWrites: 'trust' }, (it) => it.banned],
  ['a member', z.enum(['a']).catch('a'), z.enum(['a', 'b']).catch('a'), {}, (it) => it === 'b'],
])('a value that would be lost is shown: %s', (_, older, newer, step, isLost) => {
  expect(notesOn(older, newer, step)).toMatchObject([
    { rule: 'old-writes-lossy', witness: expect.toSatisfy(isLost) },
  ])
})

test.each([
  ['is trusted and loses nothing', TITLE, { ...rename, oldWrites: 'trust' }],
  ['only hydrates', BANNED, { hydrate: { banned: 'wait' } }],
  ['reloads', TITLE, { reload: true, down: rename.down }],
  ['has no way down', TITLE, { up: rename.up, down: 'reload' }],
])('nothing is said of a step that %s', (_, newer, step) => {
  expect(notesOn(NAME, newer, step)).toEqual([])
})
