import { expect, test } from 'vitest'
import { Gathering } from './gathering.js'

test('an answer that comes after its command was given up on stands in for no other', async () => {
  const gathering = new Gathering(2)
  gathering.answer(1, undefined)
  gathering.answer(1, 'late')
  await Promise.resolve()
  gathering.answer(0, 'first')
  expect(await gathering.answers).toEqual(['first', undefined])
})

test('a gathering of nothing is complete', async () => {
  expect(await new Gathering(0).answers).toEqual([])
})
